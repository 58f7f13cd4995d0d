//! What a backend implements, and the helpers that several backends use.
//!
//! A backend finds its compiler, turns a job into commands, and reads what they print. It knows
//! neither the policy nor the cache's location.

mod backends;
pub mod c;
mod driver;
pub mod import;
pub mod installation;
pub mod libraries;
pub mod messages;
mod meter;
pub mod moved_lines;
pub mod portable;
mod probe;
mod product;
mod reads;
pub mod targets;
mod toolchain;
mod wrapper;

pub use backends::Backends;
pub use driver::{Driver, Prediction, Shape, one_each};
pub use installation::Installation;
pub(crate) use meter::FindMeter;
pub use meter::{Meter, Specimen};
pub use probe::{Lookup, Probe};
pub use product::Product;
pub use reads::Reads;
pub use toolchain::{
    Artifact, Compiled, FunctionCost, Job, Linkage, Object, Outline, Outliner, Relocatable, Spills,
    Surveyor, Toolchain, one_job_each,
};
