//! Prints comparisons as the rows of a Markdown table.

use std::fmt;

use crate::Result;
use crate::arena::Timed;

const ROUNDS: usize = 3;

pub struct Comparison {
    case: &'static str,
    ours: Timed,
    other: &'static str,
    theirs: Timed,
}

impl Comparison {
    pub fn new(case: &'static str, ours: &Timed, other: &'static str, theirs: &Timed) -> Self {
        Self { case, ours: ours.clone(), other, theirs: theirs.clone() }
    }

    pub fn print(&self) {
        println!("| {self} |");
    }

    fn ratio(&self) -> f64 {
        self.ours.seconds / self.theirs.seconds
    }

    /// A small ratio is easier to read as its inverse.
    fn is_far_ahead(&self) -> bool {
        self.ratio() < 0.25
    }

    /// Spells `ratio` the same way up as this comparison's own.
    fn times(&self, ratio: f64) -> String {
        if self.is_far_ahead() {
            format!("{:.1}×", ratio.recip())
        } else {
            format!("{ratio:.2}×")
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { case, ours, other, theirs } = self;
        let faster = if self.is_far_ahead() { " faster" } else { "" };
        write!(f, "{case} | {ours} | {other}, {theirs} | {}{faster}", self.times(self.ratio()))
    }
}

/// Prints the round with the middle ratio, and the range of all.
pub fn print_middle(mut rounds: Vec<Comparison>) {
    rounds.sort_by(|a, b| a.ratio().total_cmp(&b.ratio()));
    let middle = &rounds[rounds.len() / 2];
    let [best, worst] = [0, rounds.len() - 1].map(|at| middle.times(rounds[at].ratio()));
    println!("| {middle} ({best} to {worst}) |");
}

/// Prints the middle of each of the comparisons that `round` makes. A round times all sides, since
/// a machine's speed drifts by more than the margins between them. Each round goes to standard error.
pub fn in_rounds(round: impl Fn() -> Result<Vec<Comparison>>) -> Result {
    let mut rows: Vec<Vec<Comparison>> = Vec::new();
    for _ in 0..ROUNDS {
        let comparisons = round()?;
        comparisons.iter().for_each(|comparison| eprintln!("{comparison}"));
        rows.resize_with(comparisons.len(), Vec::new);
        rows.iter_mut().zip(comparisons).for_each(|(row, comparison)| row.push(comparison));
    }
    rows.into_iter().for_each(print_middle);
    Ok(())
}
