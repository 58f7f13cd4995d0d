//! A build's outputs: Cargo's directives, messages, the report and dumps.

pub mod archive;
pub mod cargo;
mod console;
mod dump;
pub mod findings;
mod outputs;
pub mod verbose;
pub mod watch;

pub use console::Console;
pub use dump::Dump;
pub use outputs::Outputs;
