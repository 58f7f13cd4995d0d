//! A table of rows and columns, independent of the output format.

use std::fmt::Display;

use anstyle::Style;
use kernelsmith::Level;
use kernelsmith::report::{BlockSizeSource, Occupancy};

use crate::terminal::{self, BAD, WARNING};

#[derive(Default)]
pub(crate) struct Table {
    pub(super) columns: Vec<Column>,
    pub(super) rows: Vec<Vec<Cell>>,
}

pub(super) struct Column {
    pub(super) title: Cell,
    pub(super) is_numeric: bool,
}

pub(crate) struct Cell {
    /// One printable line.
    pub(super) text: String,
    pub(super) style: Style,
}

impl Table {
    pub(crate) fn new(titles: &[&str]) -> Self {
        Self::default().words(titles)
    }

    /// Adds left-aligned columns.
    pub(crate) fn words(self, titles: &[&str]) -> Self {
        self.columns(titles, false)
    }

    /// Adds right-aligned columns.
    pub(crate) fn numbers(self, titles: &[&str]) -> Self {
        self.columns(titles, true)
    }

    fn columns(mut self, titles: &[&str], is_numeric: bool) -> Self {
        let titles = titles.iter().map(|title| Cell::new(title).styled(terminal::HEADING));
        self.columns.extend(titles.map(|title| Column { title, is_numeric }));
        self
    }

    pub(crate) fn push(&mut self, row: impl IntoIterator<Item = Cell>) {
        self.rows.push(row.into_iter().collect());
    }
}

impl Cell {
    pub(crate) fn new(text: impl Display) -> Self {
        Self { text: terminal::printable(text), style: Style::new() }
    }

    pub(crate) fn figure(value: Option<u32>) -> Self {
        value.map_or_else(|| Self::new("-"), Self::new)
    }

    pub(crate) fn occupancy(occupancy: Option<Occupancy>) -> Self {
        let Some(Occupancy { percent, block_size, block_size_source, .. }) = occupancy else {
            return Self::figure(None);
        };
        let mark = if block_size_source == BlockSizeSource::BestCase { "*" } else { "" };
        Self::new(format_args!("{percent}% @ {block_size}{mark}"))
    }

    pub(crate) fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    pub(super) fn at(self, level: Option<Level>) -> Self {
        self.styled(level.map_or_else(Style::new, style_of))
    }
}

pub(super) fn style_of(level: Level) -> Style {
    if level == Level::Deny { BAD } else { WARNING }
}
