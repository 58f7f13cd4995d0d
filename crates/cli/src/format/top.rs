//! How many rows a table shows.

use std::str::FromStr;

/// A table of more rows than this is cut by default.
const LONG: usize = 2000;
const SHOWN_OF_LONG: usize = 100;

/// The value of `--top`.
#[derive(Clone, Copy, Default)]
pub(crate) enum Top {
    /// All rows, unless there are thousands.
    #[default]
    Auto,
    Rows(usize),
}

impl Top {
    /// How many of `total` rows are shown.
    pub(crate) fn of(self, total: usize) -> usize {
        match self {
            Self::Auto if total > LONG => SHOWN_OF_LONG,
            Self::Auto => total,
            Self::Rows(most) => most.min(total),
        }
    }

    /// What follows a count of `total` things, of which some may not be shown.
    pub(crate) fn remark(self, total: usize) -> String {
        match self {
            _ if self.of(total) == total => String::new(),
            Self::Auto => format!(" ({SHOWN_OF_LONG} shown; --top all shows all)"),
            Self::Rows(most) => format!(" ({most} shown)"),
        }
    }
}

impl FromStr for Top {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Auto),
            "all" => Ok(Self::Rows(usize::MAX)),
            _ => text.parse().map(Self::Rows).map_err(|_| "give a number, `all` or `auto`"),
        }
    }
}
