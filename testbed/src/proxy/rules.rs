//! Which faults strike which requests. No I/O.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::ProxiedRequest;

/// What a [`Rule`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Answers with this HTTP status and forwards nothing. A 429 carries `Retry-After: 1`.
    Status(u16),
    /// Waits this long before it forwards the request.
    Delay(Duration),
    /// Forwards the request, then breaks the stream or connection instead of replying.
    DropReply,
    /// Neither forwards the request nor ever answers it.
    Hang,
    /// Delivers each watch event this long after it happened, also on watches that are open.
    DelayEvents(Duration),
    /// Keeps back watch events until the rule is removed, also on watches that are open.
    HoldEvents,
}

type Matcher = dyn Fn(&str, &str, bool) -> bool + Send;

/// A fault, and the requests that it strikes.
///
/// ```
/// use oarlock_testbed::{Fault, Rule};
///
/// let rule = Rule::new(Fault::DropReply, |method, path, _is_watch| {
///     method == "POST" && path.ends_with("/jobs")
/// })
/// .times(1);
/// ```
#[must_use]
pub struct Rule {
    fault: Fault,
    matcher: Box<Matcher>,
    times: usize,
    chance: Option<(f64, fastrand::Rng)>,
    hits: usize,
    removed: CancellationToken,
}

impl Rule {
    /// Strikes whenever `matcher(method, path, is_watch)` holds. The path has no query.
    pub fn new(fault: Fault, matcher: impl Fn(&str, &str, bool) -> bool + Send + 'static) -> Self {
        let (matcher, removed) = (Box::new(matcher), CancellationToken::new());
        Self { fault, matcher, times: usize::MAX, chance: None, hits: 0, removed }
    }

    /// Strikes at most this many requests or, for a fault on events, this many events.
    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    /// Strikes each match with a probability from 0 to 1, in a pattern that `seed` fixes.
    pub fn probability(self, probability: f64, seed: u64) -> Self {
        Self { chance: Some((probability, fastrand::Rng::with_seed(seed))), ..self }
    }

    fn strikes(&mut self, request: &ProxiedRequest) -> bool {
        let strikes = !self.removed.is_cancelled()
            && self.hits < self.times
            && (self.matcher)(&request.method, &request.path, request.is_watch)
            && self.chance.as_mut().is_none_or(|(probability, rng)| rng.f64() < *probability);
        self.hits += usize::from(strikes);
        strikes
    }
}

/// Names a rule within the proxy that it was added to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RuleId(usize);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Request,
    Event,
}

/// Removed rules stay, so that ids are positions and hits can still be read.
#[derive(Default)]
pub(super) struct Rules(Vec<Rule>);

impl Rules {
    pub fn add(&mut self, rule: Rule) -> RuleId {
        self.0.push(rule);
        RuleId(self.0.len() - 1)
    }

    pub fn remove(&self, id: RuleId) {
        if let Some(rule) = self.0.get(id.0) {
            rule.removed.cancel();
        }
    }

    pub fn clear(&self) {
        self.0.iter().for_each(|rule| rule.removed.cancel());
    }

    pub fn hits(&self, id: RuleId) -> usize {
        self.0.get(id.0).map_or(0, |rule| rule.hits)
    }

    /// The faults that strike now, each with a token that its rule's removal cancels.
    pub fn strike(&mut self, request: &ProxiedRequest, target: Target) -> Vec<(Fault, CancellationToken)> {
        let mut faults = Vec::new();
        for rule in &mut self.0 {
            let (aims_at, settles) = match rule.fault {
                Fault::Status(_) | Fault::DropReply | Fault::Hang => (Target::Request, true),
                Fault::Delay(_) => (Target::Request, false),
                Fault::DelayEvents(_) | Fault::HoldEvents => (Target::Event, false),
            };
            if aims_at == target && rule.strikes(request) {
                faults.push((rule.fault, rule.removed.clone()));
                if settles {
                    break;
                }
            }
        }
        faults
    }
}
