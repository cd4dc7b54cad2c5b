//! From the bytes of a log to prefixed lines, each printed once however often the log is opened.

use std::io::{self, BufWriter, Write};

use jiff::Timestamp;

use crate::output::plain;

/// A longer line, such as a progress bar's, is printed in pieces.
const LONGEST_LINE: usize = 64 * 1024;

/// Takes a log in which each line begins with its time.
#[derive(Default)]
pub struct Lines {
    prefix: String,
    /// A terminal gets only each line's text, and a program its bytes.
    is_terminal: bool,
    keeps_times: bool,
    /// The time of the last line that was printed.
    last: Option<Timestamp>,
    is_repeating: bool,
    pending: Vec<u8>,
}

impl Lines {
    pub fn new(prefix: String, is_terminal: bool, keeps_times: bool) -> Self {
        Self { prefix, is_terminal, keeps_times, ..Self::default() }
    }

    /// Prepares for a new stream, and says from when on it is needed.
    pub fn reopen(&mut self) -> Option<Timestamp> {
        self.pending.clear();
        self.is_repeating = self.last.is_some();
        // The API takes whole seconds, and would round.
        self.last.and_then(|last| Timestamp::from_second(last.as_second()).ok())
    }

    /// An empty chunk is the end of the stream.
    pub fn take(&mut self, chunk: &[u8], to: impl Write) -> io::Result<()> {
        let (mut bytes, mut to) = (std::mem::take(&mut self.pending), BufWriter::new(to));
        bytes.extend_from_slice(chunk);
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            match piece.strip_suffix(b"\n") {
                None if !chunk.is_empty() && piece.len() < LONGEST_LINE => self.pending = piece.to_vec(),
                line => self.print(line.unwrap_or(piece), &mut to)?,
            }
        }
        to.flush()
    }

    fn print(&mut self, mut line: &[u8], to: &mut impl Write) -> io::Result<()> {
        let mut parts = line.splitn(2, |byte| *byte == b' ');
        let time = parts.next().and_then(|word| str::from_utf8(word).ok()?.parse::<Timestamp>().ok());
        self.is_repeating &= time <= self.last;
        if self.is_repeating {
            return Ok(());
        }
        self.last = self.last.max(time);
        if time.is_some() && !self.keeps_times {
            line = parts.next().unwrap_or_default();
        }
        if !self.is_terminal {
            return [self.prefix.as_bytes(), line, b"\n"].iter().try_for_each(|part| to.write_all(part));
        }
        // A progress bar ends each of its states with a carriage return.
        let text = anstream::adapter::strip_str(&String::from_utf8_lossy(line)).to_string();
        text.trim_matches('\r')
            .split('\r')
            .try_for_each(|state| writeln!(to, "{}{}", self.prefix, plain(state)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_gets_the_bytes_and_a_terminal_only_the_text() {
        let written = |is_terminal| {
            let (mut lines, mut to) = (Lines::new("> ".into(), is_terminal, false), Vec::new());
            for chunk in [&b"\x1b[31ma\x1b]0;title\x07\r"[..], b"\n\n\r1%\r2%\xff", b""] {
                lines.take(chunk, &mut to).unwrap();
            }
            to
        };
        assert_eq!(written(false), b"> \x1b[31ma\x1b]0;title\x07\r\n> \n> \r1%\r2%\xff\n");
        assert_eq!(written(true), "> a\n> \n> 1%\n> 2%\u{fffd}\n".as_bytes());
    }

    #[test]
    fn a_stream_that_is_cut_anywhere_and_reopened_repeats_and_loses_nothing() {
        let log = b"2027-01-02T03:04:05.1Z a b\n2027-01-02T03:04:05.7Z \n2027-01-02T03:04:06Z c\n";
        for cut in 1..=log.len() {
            let (mut lines, mut to) = (Lines::default(), Vec::new());
            lines.take(&log[..cut], &mut to).unwrap();
            assert!(lines.reopen().is_none_or(|since| since.subsec_nanosecond() == 0));
            lines.take(log, &mut to).unwrap();
            assert_eq!(to, b"a b\n\nc\n", "{cut}");
        }
    }
}
