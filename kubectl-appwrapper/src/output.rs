//! Writing for people and for programs.

use std::{
    fmt::Display,
    io::{self, Write},
};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use clap::ValueEnum;
use jiff::Timestamp;
use serde::Serialize;

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    /// One document, which may follow others in a stream.
    pub fn print(self, value: &impl Serialize) -> Result<()> {
        let text = match self {
            Self::Json => serde_json::to_string_pretty(value)? + "\n",
            Self::Yaml => {
                // kubectl cannot read a block that begins with a tab.
                let has_tabs = serde_json::to_string(value)?.contains(r"\t");
                let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX, prefer_block_scalars: !has_tabs };
                format!("---\n{}", serde_saphyr::to_string_with_options(value, options)?)
            }
        };
        Ok(io::stdout().write_all(text.as_bytes())?)
    }
}

/// To standard output, with colours only if that is a terminal and `NO_COLOR` is unset.
pub fn print(text: &str) -> Result<()> {
    Ok(anstream::stdout().write_all(text.as_bytes())?)
}

/// A line on standard error.
pub fn note(line: impl Display) {
    // With nobody to read it, there is nobody to tell either.
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// Others' text as one line that cannot command a terminal or change the direction of what follows.
pub fn plain(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' => line.push(character),
            '\0'..='\x1f' | '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                line.extend(character.escape_default());
            }
            _ => line.push(character),
        }
    }
    line
}

/// The phase of a wrapper or the state of a pod, in its colour.
pub fn painted(state: &str) -> String {
    let colour = match state {
        "Running" | "Succeeded" | "Completed" | "Created" => AnsiColor::Green,
        "Failed" | "Error" | "OOMKilled" | "Evicted" | "CrashLoopBackOff" => AnsiColor::Red,
        _ => AnsiColor::Yellow,
    };
    let style = Style::new().fg_color(Some(colour.into()));
    format!("{style}{}{style:#}", plain(state))
}

/// Columns that only ever widen, so that later rows line up with those already printed.
#[derive(Default)]
pub struct Table {
    widths: Vec<usize>,
}

impl Table {
    /// Each cell has been through [`plain`] or [`painted`].
    pub fn lines(&mut self, rows: &[Vec<String>]) -> String {
        let width = |cell: &str| anstream::adapter::strip_str(cell).map(|part| part.chars().count()).sum();
        for row in rows {
            self.widths.resize(self.widths.len().max(row.len()), 0);
            self.widths.iter_mut().zip(row).for_each(|(widest, cell)| *widest = (*widest).max(width(cell)));
        }
        let line = |row: &Vec<String>| {
            let padded =
                |(cell, widest): (&String, &usize)| cell.clone() + &" ".repeat(widest + 3 - width(cell));
            row.iter().zip(&self.widths).map(padded).collect::<String>().trim_end().to_owned() + "\n"
        };
        rows.iter().map(line).collect()
    }
}

/// The time between two moments in its two largest units, such as `3d4h` or `59s`.
pub fn span(from: Timestamp, to: Timestamp) -> String {
    let seconds = to.duration_since(from).as_secs().max(0);
    let parts =
        [(seconds / 86_400, "d"), (seconds / 3600 % 24, "h"), (seconds / 60 % 60, "m"), (seconds % 60, "s")];
    let largest = parts.into_iter().skip_while(|&(count, unit)| count == 0 && unit != "s").take(2);
    let shown = largest.enumerate().filter(|&(place, (count, _))| place == 0 || count > 0);
    shown.map(|(_, (count, unit))| format!("{count}{unit}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_command_a_terminal() {
        assert_eq!(plain("a\x1b[2J\r\n\u{9b}\u{202e}é\t"), "a\\u{1b}[2J\\r\\n\\u{9b}\\u{202e}é\t");
    }

    #[test]
    fn a_span_has_two_units_at_most() {
        for (seconds, shown) in [(-5, "0s"), (59, "59s"), (60, "1m"), (3725, "1h2m"), (86_459, "1d")] {
            assert_eq!(span(Timestamp::UNIX_EPOCH, Timestamp::from_second(seconds).unwrap()), shown);
        }
    }

    #[test]
    fn colours_take_no_room_in_a_table() {
        let rows = [vec![painted("Failed"), "a".into()], vec!["x".into(), "b".into()]];
        let lines = Table::default().lines(&rows);
        assert_eq!(anstream::adapter::strip_str(&lines).to_string(), "Failed   a\nx        b\n");
    }
}
