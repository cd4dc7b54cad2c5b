//! Oarlock's resource types and the pure rules on them.
