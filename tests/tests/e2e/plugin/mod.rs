//! `kubectl appwrapper`, run through kubectl. Its logs are tested on a real node, and its queueing in `kueue`.

mod files;
mod live;
