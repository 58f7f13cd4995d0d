//! The macro that declares [`Kernel`](crate::Kernel) and [`Figure`] from one table, and what the
//! table says about each figure.

use crate::Figure;

/// Declares `Kernel` with a field for each `stored` figure, and `Figure` with a variant for each
/// figure. The report, the baseline, `diff`, the tables and the generated code all follow from it.
macro_rules! kernel_with_figures {
    (
        $(#[$kernel_meta:meta])*
        pub struct Kernel { $($(#[$field_meta:meta])* pub $other:ident: $type:ty $(=> $kind:ident)?,)* }

        $(#[$figure_meta:meta])*
        pub enum Figure {$(
            #[doc = $doc:literal]
            $variant:ident = $name:literal $(stored $field:ident)? $(computed $compute:ident)?
                => $usage:expr,
        )*}
    ) => {
        $(#[$kernel_meta])*
        pub struct Kernel {
            $($(#[$field_meta])* pub $other: $type,)*
            $($(#[doc = $doc] pub $field: Option<u32>,)?)*
        }

        $crate::impl_stored!(Kernel { $($other $(: $kind)?,)* $($($field,)?)* });

        $crate::named_enum! {
            $(#[$figure_meta])*
            #[non_exhaustive]
            pub enum Figure as "figure" { $(#[doc = $doc] $variant = $name,)* }
        }

        impl Kernel {
            /// The value of `figure`, if the target gives it.
            pub fn figure(&self, figure: Figure) -> Option<u32> {
                match figure {
                    $(Figure::$variant => $(self.$field)? $(self.$compute())?,)*
                }
            }

            /// The field of `figure`. `None` for a figure that is computed from other fields.
            pub fn figure_mut(&mut self, figure: Figure) -> Option<&mut Option<u32>> {
                match figure {
                    $($(Figure::$variant => Some(&mut self.$field),)?)*
                    _ => None,
                }
            }
        }

        impl Figure {
            /// One sentence on what the figure counts.
            pub const fn doc(self) -> &'static str {
                match self {
                    $(Self::$variant => $doc.trim_ascii(),)*
                }
            }

            pub const fn usage(self) -> $crate::figure::Usage {
                match self {
                    $(Self::$variant => $usage,)*
                }
            }
        }
    };
}
pub(crate) use kernel_with_figures;

/// Where a figure appears, beyond the report.
#[derive(Clone, Copy)]
pub struct Usage {
    is_tracked: bool,
    is_better_higher: bool,
    unit: Option<&'static str>,
    column: Option<&'static str>,
}

/// The figure appears only in the report.
pub(crate) const REPORTED: Usage =
    Usage { is_tracked: false, is_better_higher: false, unit: None, column: None };
/// The figure also appears in the baseline and in `diff`.
pub(crate) const TRACKED: Usage = Usage { is_tracked: true, ..REPORTED };

impl Usage {
    pub(crate) const fn better_higher(self) -> Self {
        Self { is_better_higher: true, ..self }
    }

    /// Shows the figure in the generated code, and in verbose output with this unit.
    pub const fn shown(self, unit: &'static str) -> Self {
        Self { unit: Some(unit), ..self }
    }

    /// Shows the figure in the tables of `cargo kernelsmith`, under this title.
    pub const fn column(self, title: &'static str) -> Self {
        Self { column: Some(title), ..self }
    }
}

impl Figure {
    /// How much worse `now` is than `before`, or 0. Higher is worse, except for occupancy.
    pub const fn worsening(self, before: u32, now: u32) -> u32 {
        if self.usage().is_better_higher {
            before.saturating_sub(now)
        } else {
            now.saturating_sub(before)
        }
    }

    /// The figures that a baseline records, and that `regression` and `diff` compare.
    pub fn tracked() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|figure| figure.usage().is_tracked)
    }

    /// The figures that a table of kernels shows, each with the title of its column.
    pub fn columns() -> impl Iterator<Item = (Self, &'static str)> {
        Self::ALL.iter().filter_map(|&figure| Some((figure, figure.usage().column?)))
    }

    /// The figures of verbose output and of the generated code, each with its unit.
    #[doc(hidden)]
    pub fn shown() -> impl Iterator<Item = (Self, &'static str)> {
        Self::ALL.iter().filter_map(|&figure| Some((figure, figure.usage().unit?)))
    }
}
