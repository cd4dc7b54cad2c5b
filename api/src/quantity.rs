//! Resource quantities, such as `500m` and `8Gi`, in exact arithmetic.

use std::{fmt, ops, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_json::Value;

use crate::problem::Quoted;

const NANO: i128 = 1_000_000_000;
/// Kubernetes caps a quantity here too.
const LARGEST: i128 = i64::MAX as i128 * NANO;

/// An amount of each of some resources.
pub type Amounts = std::collections::BTreeMap<String, Quantity>;

/// Adds `more` to `total`, `times` over.
pub fn add(total: &mut Amounts, more: &Amounts, times: i64) {
    for (resource, amount) in more {
        let held = total.entry(resource.clone()).or_default();
        *held = *held + *amount * times;
    }
}

/// An amount, rounded up to a billionth. `1` equals `1000m`. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(i128);

impl Quantity {
    /// None of a resource.
    pub const ZERO: Self = Self(0);
    /// One whole unit.
    pub const ONE: Self = Self(NANO);

    /// Reads a JSON string or number.
    pub fn from_json(value: &Value) -> Result<Self, String> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }

    /// Rounded up to a thousandth, as the API server stores the resources of a pod.
    pub fn rounded_to_milli(self) -> Self {
        let rounded = self.0.unsigned_abs().next_multiple_of(1_000_000).cast_signed();
        Self::capped(rounded * self.0.signum())
    }

    fn capped(nanos: i128) -> Self {
        Self(nanos.clamp(-LARGEST, LARGEST))
    }
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || format!("{} is not a quantity such as \"500m\", \"2\" or \"8Gi\"", Quoted(text));
        let signed = text.trim();
        let (number, suffix) =
            Decimal::take(signed.strip_prefix(['+', '-']).unwrap_or(signed)).ok_or_else(malformed)?;
        let place = |suffixes: &[&str]| {
            (0..).zip(suffixes).find(|(_, known)| **known == suffix).map(|(place, _)| place)
        };
        let (factor, exponent) =
            if let Some(place) = place(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
                (1, 3 * place)
            } else if let Some(place) = place(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
                (1 << (10 * (place + 1)), 9)
            } else {
                let exponent: i32 =
                    suffix.strip_prefix(['e', 'E']).and_then(|e| e.parse().ok()).ok_or_else(malformed)?;
                (1, i64::from(exponent) + 9)
            };
        let nanos = number.scaled(factor, exponent);
        Ok(Self::capped(if signed.starts_with('-') { -nanos } else { nanos }))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units =
            [(NANO << 40, "Ti"), (NANO << 30, "Gi"), (NANO << 20, "Mi"), (NANO, ""), (1_000_000, "m")];
        match units.iter().find(|(size, _)| self.0 % size == 0) {
            _ if self.0 == 0 => f.write_str("0"),
            Some((size, suffix)) => write!(f, "{}{suffix}", self.0 / size),
            None => write!(f, "{}n", self.0),
        }
    }
}

impl ops::Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::capped(self.0 + other.0)
    }
}

impl ops::Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::capped(self.0 - other.0)
    }
}

impl ops::Mul<i64> for Quantity {
    type Output = Self;

    fn mul(self, count: i64) -> Self {
        Self::capped(self.0.saturating_mul(count.into()))
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(&Value::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

/// An unsigned decimal number: `digits` × 10^`exponent`.
pub(crate) struct Decimal {
    digits: i128,
    exponent: i64,
}

impl Decimal {
    /// Splits a leading number, such as `12`, `1.5` or `.5`, from the rest.
    pub fn take(text: &str) -> Option<(Self, &str)> {
        /// Room for any capped quantity in billionths; further digits cannot matter.
        const FULL: i128 = 10_i128.pow(30);
        let (number, rest) =
            text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.len() + fraction.len() == 0 || fraction.contains('.') {
            return None;
        }
        let fraction = fraction.trim_end_matches('0');
        let mut decimal = Self { digits: 0, exponent: -i64::try_from(fraction.len()).ok()? };
        for digit in whole.bytes().chain(fraction.bytes()) {
            if decimal.digits < FULL {
                decimal.digits = decimal.digits * 10 + i128::from(digit - b'0');
            } else {
                decimal.exponent += 1;
            }
        }
        Some((decimal, rest))
    }

    /// The number × `factor` × 10^`exponent`, rounded up; `i128::MAX` if that is larger.
    pub fn scaled(mut self, factor: i128, exponent: i64) -> i128 {
        // Gives up the last digits of a long fraction rather than overflow on the way.
        while self.digits.checked_mul(factor).is_none() {
            self = Self { digits: (self.digits + 9) / 10, exponent: self.exponent + 1 };
        }
        let (product, exponent) = (self.digits * factor, self.exponent + exponent);
        let power = 10_i128.saturating_pow(u32::try_from(exponent.unsigned_abs()).unwrap_or(u32::MAX));
        if exponent >= 0 {
            product.saturating_mul(power)
        } else {
            product / power + i128::from(product % power != 0)
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn spellings_of_one_amount_are_equal() {
        let cases = [
            ("1000m", "1"),
            ("0.5", "500m"),
            ("+.5Gi", "512Mi"),
            ("1e3", "1000"),
            ("1E-3", "1m"),
            ("2k", "2000"),
            ("1E", "1000000000000000000"),
            ("-1.5", "-1500m"),
            ("0.1n", "1n"),
            ("1e-2147483648", "1n"),
            ("0e2147483647", "0"),
            ("1e2147483647", "9223372036854775807"),
            ("1.000000000000000000000000000000000000000000000Ei", "1048576Ti"),
        ];
        for (text, shown) in cases {
            assert_eq!(text.parse::<Quantity>().unwrap().to_string(), shown, "{text}");
        }
    }

    #[test]
    fn mistakes_are_refused() {
        for text in ["", "8GB", "8 Gi", "1K", "1.2.3", "1e", "Gi", "--1", "1,5", "null"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn any_text_is_read_stably_or_refused(text in "[-+]?[0-9]{0,45}\\.?[0-9]{0,45}([numkMGTPEé]i?|[eE]-?[0-9]{1,11})?") {
            if let Ok(amount) = text.parse::<Quantity>() {
                prop_assert_eq!(amount.to_string().parse(), Ok(amount));
                prop_assert_eq!(amount * 2, amount + amount);
                prop_assert!(amount.rounded_to_milli().0.abs() >= amount.0.abs());
            }
        }
    }
}
