//! Standard error, with some lines at its end that are redrawn.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use anstream::{AutoStream, ColorChoice};

/// How often the lines are repeated in a log, where they cannot be redrawn.
const LOG_INTERVAL: Duration = Duration::from_secs(10);
/// A terminal cannot redraw what has scrolled out of it.
const MOST_LINES: usize = 18;

pub(super) struct Screen {
    /// How many lines are drawn. `None` if this is not a terminal.
    drawn: Option<usize>,
    next_log: Option<Instant>,
}

impl Screen {
    pub(super) fn new() -> Self {
        let can_redraw = io::stderr().is_terminal() && takes_escapes();
        Self { drawn: can_redraw.then_some(0), next_log: None }
    }

    pub(super) const fn has_colour(&self) -> bool {
        self.drawn.is_some()
    }

    /// Prints a line that stays.
    pub(super) fn print(&mut self, line: &str) {
        self.draw(&[]);
        writeln!(anstream::stderr(), "{line}").ok();
    }

    /// Shows `lines` in place of the last ones.
    pub(super) fn show(&mut self, lines: &[String]) {
        let now = Instant::now();
        if self.drawn.is_some() {
            self.draw(&lines[..lines.len().min(MOST_LINES)]);
        } else if !lines.is_empty() && now >= *self.next_log.get_or_insert(now + LOG_INTERVAL / 10)
        {
            self.next_log = Some(now + LOG_INTERVAL);
            self.print(&lines.join("\n"));
        }
    }

    /// Wrapping is off meanwhile, so that each line takes one row of a terminal of any width.
    fn draw(&mut self, lines: &[String]) {
        let Some(drawn) = &mut self.drawn else { return };
        let erase = "\x1b[A\x1b[2K".repeat(std::mem::replace(drawn, lines.len()));
        let text: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
        anstream::stderr().write_all(format!("{erase}\x1b[?7l{text}\x1b[?7h").as_bytes()).ok();
    }
}

/// Not so under `NO_COLOR` or `TERM=dumb`, where escape sequences are stripped.
fn takes_escapes() -> bool {
    AutoStream::choice(&io::stderr()) != ColorChoice::Never
}
