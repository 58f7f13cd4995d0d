//! From a plan to modules with figures: finds the compilers, and runs the jobs that are not cached.

mod batch;
mod built;
mod compilation;
mod database;
mod dependencies;
pub mod export;
mod import;
mod inputs;
mod job;
mod link;
mod objects;
mod parts;
mod schedule;
pub mod stub;
mod survey;
#[cfg(test)]
mod tests;
mod tools;

pub use built::Built;
pub use compilation::Compilation;
pub use dependencies::remove_checkouts;
pub use import::with_foreign;
pub use tools::Tools;
