//! Figures, and the table of them.

use std::{fmt, time::Duration};

#[derive(Clone, Debug)]
pub struct Figure {
    pub name: String,
    value: f64,
    unit: &'static str,
}

impl Figure {
    /// More is better for a unit of `/s`, and less for any other.
    pub fn new(name: impl Into<String>, value: f64, unit: &'static str) -> Self {
        Self { name: name.into(), value, unit }
    }

    pub fn time(name: impl Into<String>, time: Duration) -> Self {
        Self::new(name, time.as_secs_f64(), " s")
    }

    pub fn count(name: impl Into<String>, count: usize) -> Self {
        Self::new(name, count as f64, "")
    }
}

/// Three significant digits.
pub fn rounded(value: f64) -> String {
    let decimals = if value.fract() == 0.0 { 0.0 } else { (2.0 - value.log10().floor()).clamp(0.0, 3.0) };
    format!("{value:.*}", decimals as usize)
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", rounded(self.value), self.unit)
    }
}

#[derive(Clone, Debug)]
pub struct Row {
    pub ours: Figure,
    peer: Option<Figure>,
}

impl Row {
    /// How many times better ours is.
    pub fn ratio(&self) -> Option<f64> {
        let (ours, peer) = (self.ours.value, self.peer.as_ref()?.value);
        Some(if self.ours.unit == "/s" { ours / peer } else { peer / ours }).filter(|ratio| ratio.is_finite())
    }
}

#[derive(Default)]
pub struct Report(pub Vec<Row>);

impl Report {
    /// Returns the new rows.
    pub fn add(&mut self, ours: Vec<Figure>, peers: Vec<Figure>) -> Self {
        let row =
            |ours: Figure| Row { peer: peers.iter().find(|peer| peer.name == ours.name).cloned(), ours };
        let rows: Vec<_> = ours.into_iter().map(row).collect();
        self.0.extend(rows.clone());
        Self(rows)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "| Measure | Oarlock | Go operator | Ratio |\n|---|--:|--:|--:|")?;
        self.0.iter().try_for_each(|row| {
            let peer = row.peer.as_ref().map(ToString::to_string).unwrap_or_default();
            let ratio = row.ratio().map(|ratio| rounded(ratio) + "×").unwrap_or_default();
            writeln!(f, "| {} | {} | {peer} | {ratio} |", row.ours.name, row.ours)
        })
    }
}
