//! Durations in Go's syntax, such as `90s` and `1h30m`.

use std::{fmt, time::Duration};

use crate::{problem::Quoted, quantity::Decimal};

const SECOND: u64 = 1_000_000_000;
const UNITS: [(&str, u64); 9] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3600 * SECOND),
    ("d", 24 * 3600 * SECOND),
];

/// Reads what Go reads, and also spaces around the parts and `d` for 24 hours. Refuses a negative one.
pub fn parse(text: &str) -> Result<Duration, String> {
    let wrong = |why: &str| format!("{} {why}", Quoted(text));
    let malformed = || wrong("is not a duration such as \"90s\", \"5m\" or \"1h30m\"");
    let mut rest = text.trim();
    if rest.starts_with('-') {
        return Err(wrong("is negative"));
    }
    rest = rest.strip_prefix('+').unwrap_or(rest);
    if rest == "0" {
        return Ok(Duration::ZERO);
    }
    let mut nanos: i128 = 0;
    loop {
        let (number, after) = Decimal::take(rest).ok_or_else(malformed)?;
        let after = after.trim_start();
        let (unit, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        if unit.is_empty() && after.is_empty() {
            return Err(wrong("needs a unit, such as s, m or h"));
        }
        let (_, size) = UNITS.iter().find(|(name, _)| *name == unit).ok_or_else(malformed)?;
        nanos = nanos.saturating_add(number.scaled(i128::from(*size), 0));
        rest = after.trim_start();
        if rest.is_empty() {
            let nanos = i64::try_from(nanos).map_err(|_| wrong("is too long"))?;
            return Ok(Duration::from_nanos(nanos.unsigned_abs()));
        }
    }
}

/// Shows a duration as [`parse`] reads it.
pub struct Shown(pub Duration);

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seconds, nanos) = (self.0.as_secs(), u64::from(self.0.subsec_nanos()));
        let (millis, nanos) = (nanos / 1_000_000, nanos % 1_000_000);
        let parts = [
            (seconds / 3600, "h"),
            (seconds / 60 % 60, "m"),
            (seconds % 60, "s"),
            (millis, "ms"),
            (nanos, "ns"),
        ];
        let mut shown = parts.iter().filter(|(count, unit)| *count > 0 || (self.0.is_zero() && *unit == "s"));
        shown.try_for_each(|(count, unit)| write!(f, "{count}{unit}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ordinary_spellings() {
        let cases = [
            ("0", 0),
            ("90s", 90_000),
            (" 1h 30m\n", 5_400_000),
            ("1.5m", 90_000),
            (".5 s", 500),
            ("+7d", 604_800_000),
        ];
        for (text, millis) in cases {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        let cases = [
            ("60", "needs a unit"),
            ("1h30", "needs a unit"),
            ("-5s", "is negative"),
            ("3000000h", "is too long"),
            ("99999999999999999999999999999999999999999999h", "is too long"),
            ("", "is not a duration"),
            ("5M", "is not a duration"),
            ("1,5m", "is not a duration"),
            ("1 000s", "is not a duration"),
            (".s", "is not a duration"),
        ];
        for (text, why) in cases {
            assert!(parse(text).is_err_and(|error| error.contains(why)), "{text}: {:?}", parse(text));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn what_is_shown_reads_back(nanos in 0..=i64::MAX.unsigned_abs()) {
            let duration = Duration::from_nanos(nanos);
            prop_assert_eq!(parse(&Shown(duration).to_string()), Ok(duration));
        }

        #[test]
        fn any_text_is_read_stably_or_refused(text in "[-+ .0-9nuµmshdé]{0,30}") {
            if let Ok(duration) = parse(&text) {
                prop_assert_eq!(parse(&Shown(duration).to_string()), Ok(duration));
            }
        }
    }
}
