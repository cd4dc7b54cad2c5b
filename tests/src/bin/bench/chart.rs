//! The ratios to the peer, as bars on a logarithmic scale.

use crate::report::{Report, rounded};

const LABELS: f64 = 340.0;
const DECADE: f64 = 100.0;
const DECADES: i32 = 4;
const ROW: usize = 24;
const TOP: usize = 56;

pub fn svg(report: &Report) -> String {
    let bars: Vec<_> = report.0.iter().filter_map(|row| Some((&row.ours.name, row.ratio()?))).collect();
    let (width, bottom) = (LABELS + DECADE * f64::from(DECADES) + 60.0, TOP + ROW * bars.len());
    let mut parts = vec![
        format!(r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{}" font-family="sans-serif" font-size="12">"#, bottom + 12),
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
        r#"<text x="12" y="22" font-size="14" font-weight="bold">Times better than the Go operator (log scale)</text>"#.to_owned(),
    ];
    for decade in 0..=DECADES {
        let x = LABELS + DECADE * f64::from(decade);
        parts.push(format!(r##"<path d="M{x} {TOP}V{bottom}" stroke="#ccc"/>"##));
        parts.push(format!(
            r#"<text x="{x}" y="{}" text-anchor="middle">{}×</text>"#,
            TOP - 8,
            10_f64.powi(decade)
        ));
    }
    for (place, (name, ratio)) in bars.iter().enumerate() {
        let (y, length) = (TOP + ROW * place + 4, DECADE * ratio.log10().clamp(0.0, DECADES.into()));
        parts.push(format!(r#"<text x="{}" y="{}" text-anchor="end">{name}</text>"#, LABELS - 8.0, y + 12));
        parts.push(format!(
            r##"<rect x="{LABELS}" y="{y}" width="{length:.1}" height="16" fill="#2a6f97"/>"##
        ));
        parts.push(format!(
            r#"<text x="{:.1}" y="{}">{}×</text>"#,
            LABELS + length + 6.0,
            y + 12,
            rounded(*ratio)
        ));
    }
    parts.join("\n") + "\n</svg>\n"
}
