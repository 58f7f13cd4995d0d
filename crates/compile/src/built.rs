//! What the stage hands to the next ones.

use kernelsmith_backend::{Linkage, Product};
use kernelsmith_config::plan::LeftOut;
use kernelsmith_exec::Transcript;
use kernelsmith_model::protocol::Timings;
use kernelsmith_model::sets::Layouts;
use kernelsmith_model::{Backend, Compiler, Interface, Jobs, SortedMap};

/// The result of a plan. After an error it has the modules that did compile.
#[derive(Default)]
pub struct Built {
    /// By backend, then by name.
    pub products: Vec<Product>,
    /// What is measured and linted, and neither embedded nor linked. Several may have one name.
    pub foreign: Vec<Product>,
    pub left_out: Vec<LeftOut>,
    /// What the modules with `bindings` that are for none of the targets declare for others.
    pub unbuilt_interfaces: Vec<((Backend, String), Interface)>,
    /// Empty until all modules are there.
    pub layouts: Layouts,
    pub compilers: Vec<Compiler>,
    /// The optional backends whose sources are left out.
    pub without_compiler: Vec<Backend>,
    pub linkages: SortedMap<Backend, Linkage>,
    pub jobs: Jobs,
    /// The commands of each job and what they printed, failed ones included.
    pub transcripts: Vec<Transcript>,
    /// `None` if no job ran a command.
    pub timings: Option<Timings>,
}
