//! Compiles the CUDA fixtures for the tests of the readers.

use kernelsmith_model::Kernel;
use kernelsmith_nvidia::ptx::{self, Module};

use crate::vendor::{Recording, run};

/// The PTX of `fixtures/cuda/{fixture}.cu`, with lines.
pub fn ptx_of(fixture: &str, flags: &str) -> String {
    let made = run(&format!("nvcc -ptx -lineinfo {flags} fixtures/cuda/{fixture}.cu -o OUT"), "");
    String::from_utf8(made.file).unwrap()
}

/// Reads PTX in which every file but the fixtures is the toolkit's.
pub fn module_of(ptx: &str) -> Module {
    ptx::read(ptx, &|path| !path.contains("fixtures")).unwrap()
}

/// The cubin and the log that ptxas makes of `ptx`.
pub fn assemble(ptx: &str, flags: &str) -> Recording {
    run(&format!("ptxas -v {flags} IN -o OUT"), ptx::without_lines(ptx))
}

/// The kernel with this name, not counting its template arguments and parameters.
pub fn kernel<'a>(kernels: &'a [Kernel], name: &str) -> &'a Kernel {
    let has_name = |kernel: &&Kernel| kernel.name.split(['<', '(']).next() == Some(name);
    kernels.iter().find(has_name).unwrap_or_else(|| panic!("there is no kernel `{name}`"))
}
