//! The `extern "C"` functions of a linked source, which only the host compiler knows.

use std::collections::BTreeSet;
use std::path::Path;

use super::host::HostFamily;
use crate::error::{Error, Result};
use crate::exec::{Command, Worker};
use crate::inspect::declarations::{Language, Questions, RegisterChecks, dwarf};
use crate::model::{Interface, Kernel};

/// Plain DWARF 4 in the object, whatever the user's flags say, and no time spent on its code.
const DESCRIBE: [&str; 9] = [
    "-g2",
    "-gdwarf-4",
    "-gno-split-dwarf",
    "-gz=none",
    "-fno-debug-types-section",
    "-fno-lto",
    "-fno-access-control",
    "-O0",
    "-w",
];

/// Only optimised code leaves an argument in the register where it arrives.
const ASSEMBLE: [&str; 6] = ["-S", "-g0", "-fno-lto", "-fno-access-control", "-O1", "-w"];

/// `compile` is the host compiler's command for the object, without its output file.
pub(super) fn interface<'a>(
    family: HostFamily,
    compile: &Command,
    kernels: impl Iterator<Item = &'a Kernel>,
    worker: &Worker<'_>,
) -> Result<Interface> {
    let whole_types = match family {
        HostFamily::Gcc => "-femit-class-debug-always",
        HostFamily::Clang => "-fstandalone-debug",
        HostFamily::Other => {
            let why = "only GCC and clang describe them".to_owned();
            let left_out = [("extern \"C\" functions".to_owned(), why)].into();
            return Ok(Interface { left_out, ..Interface::default() });
        }
    };
    let words = compile.words();
    let Some(source) = words.iter().find(|word| word.ends_with(".cudafe1.cpp")) else {
        return Err(worker.bad_output("nvcc does not compile the host's code from a .cudafe1.cpp"));
    };
    let host_code = HostCode { source: source.as_ref(), compile, worker };

    let kernels: BTreeSet<_> = kernels.map(|kernel| kernel.symbol.as_str()).collect();
    let describe = [&DESCRIBE[..], &[whole_types]].concat();
    let mut questions = Questions::new(Language::Host);
    let mut declared = questions.settle(|asked| {
        let object = host_code.compile_with(asked, &describe, "described.o")?;
        dwarf::read(&object, &kernels).map_err(|why| worker.bad_output(why))
    })?;
    if let Some(checks) = RegisterChecks::of(&declared, &questions) {
        let assembly = host_code.compile_with(&checks.text, &ASSEMBLE, "described.s")?;
        checks.judge(&String::from_utf8_lossy(&assembly), &mut declared);
    }
    Ok(declared.host_interface())
}

struct HostCode<'a> {
    /// What nvcc wrote for the host compiler, in the scratch folder.
    source: &'a Path,
    compile: &'a Command,
    worker: &'a Worker<'a>,
}

impl HostCode<'_> {
    /// The file `output`, made of the host's code with `appendix` after it.
    fn compile_with(&self, appendix: &str, flags: &[&str], output: &str) -> Result<Vec<u8>> {
        let Self { source, compile, worker } = *self;
        let write =
            |bytes: &[u8]| std::fs::write(source, bytes).map_err(Error::io("write", source));
        let original = worker.product(source)?;
        write(&[&original, appendix.as_bytes()].concat())?;
        let output = worker.scratch.path(output)?;
        let command = compile.clone().args(flags).arg("-o").arg(&output).at_stage("declarations");
        // A question that the compiler refuses is no news for the user.
        let (ran, record) = worker.log.capture(|| worker.run(&command));
        write(&original)?;
        ran?;
        worker.log.append(record);
        worker.product(&output)
    }
}
