//! The CUDA backend, and through it the parts of a build that all backends share.

mod cargo;
pub(crate) mod corpus;
mod figures;
mod gpu;
mod link;
mod older;
mod package;
mod platforms;
mod rebuilds;
mod shards;
mod symbols;
mod targets;
mod toolkit;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kernelsmith::Report;
use kernelsmith::report::Format;

use crate::support::{Project, output_of, tool};

/// The smallest kernel that does something. `VALUE` shows in its PTX.
pub(crate) const FILL: &str = "#ifndef VALUE\n#define VALUE 1111\n#endif\n\
                               extern \"C\" __global__ void fill(int* out) { out[threadIdx.x] = VALUE; }\n";

/// A script named `nvcc`. For the arguments that `pattern` matches it does `instead`, in which
/// `$real` is the real one and `$out` the file after `-o`. For all others it is the real one.
pub(crate) fn nvcc_except(project: &Project, pattern: &str, instead: &str) -> PathBuf {
    let find_out = "for word; do [ \"$last\" = -o ] && out=$word; last=$word; done";
    let cases =
        format!("case \" $* \" in\n{pattern}) {instead} ;;\n*) exec \"$real\" \"$@\" ;;\nesac");
    project.script("bin/nvcc", &format!("real='{}'\n{find_out}\n{cases}", tool("nvcc").display()))
}

/// The real nvcc, behind a script that notes which phases it is asked for.
pub(crate) struct Spy {
    pub(crate) nvcc: PathBuf,
    log: PathBuf,
}

impl Spy {
    pub(crate) fn on(project: &Project) -> Self {
        let log = project.home.join("nvcc.log");
        let note = format!("echo \"$*\" >> '{}'; exec \"$real\" \"$@\"", log.display());
        Self { nvcc: nvcc_except(project, "*' -o '*", &note), log }
    }

    /// How often the preprocessor, the front end and ptxas have run since the last call.
    pub(crate) fn runs(&self) -> [usize; 3] {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        fs::write(&self.log, "").unwrap();
        [" -E ", " -ptx ", " -cubin "].map(|phase| log.matches(phase).count())
    }
}

/// The machine code of a cubin, a fatbin or an object, as `cuobjdump` prints it.
pub(crate) fn sass(file: &Path) -> String {
    output_of(Command::new(tool("cuobjdump")).arg("-sass").arg(file))
}

/// The PTX of the first module, after a build in this process.
pub(crate) fn ptx(project: &Project, report: &Report) -> String {
    String::from_utf8(project.image(report, Format::Ptx)).unwrap()
}
