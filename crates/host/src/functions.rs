//! The `extern "C"` functions of a linked source, which only the host compiler knows.

use std::path::PathBuf;

use kernelsmith_config::plan::HostLanguage;
use kernelsmith_declarations::{Language, Questions, RegisterChecks, dwarf};
use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::text::occurrences;
use kernelsmith_model::{Error, Interface, Result, SortedSet};

use crate::HostFamily;

/// Plain DWARF 4 in the object, whatever the user's flags say, and no time spent on its code.
const DESCRIBE: [&str; 8] = [
    "-g2",
    "-gdwarf-4",
    "-gno-split-dwarf",
    "-gz=none",
    "-fno-debug-types-section",
    "-fno-lto",
    "-O0",
    "-w",
];

/// Only optimised code leaves an argument in the register where it arrives.
const ASSEMBLE: [&str; 5] = ["-S", "-g0", "-fno-lto", "-O1", "-w"];

/// The host compiler, set to compile a linked source.
pub struct HostCompile<'a> {
    pub family: HostFamily,
    pub language: HostLanguage,
    /// It lacks its output file.
    pub command: Command,
    /// The file that the command compiles, in the scratch folder. Questions are appended to it.
    pub source: PathBuf,
    /// The source with all its headers, which may be the same file.
    pub preprocessed: PathBuf,
    pub worker: &'a Worker<'a>,
}

impl HostCompile<'_> {
    /// `kernels` are the symbols of the source's kernels, which are no host functions.
    pub fn interface(&self, kernels: &SortedSet<&str>) -> Result<Interface> {
        let mut describe = DESCRIBE.to_vec();
        match self.family {
            HostFamily::Gcc if self.language == HostLanguage::C => {}
            HostFamily::Gcc => describe.push("-femit-class-debug-always"),
            HostFamily::Clang => describe.push("-fstandalone-debug"),
            HostFamily::Other => {
                let why = "only GCC and clang describe them".to_owned();
                let mut interface = Interface::default();
                interface.left_out.insert("extern \"C\" functions".to_owned(), why);
                return Ok(interface);
            }
        }
        let code = self.worker.product(&self.source)?;
        let mut questions = Questions::new(match self.language {
            HostLanguage::C => Language::HostC,
            HostLanguage::Cpp => Language::Host,
        });
        let mut declared = questions.settle(|asked| {
            let object = self.compile_with(&code, asked, &describe, "described.o")?;
            dwarf::read(&object, kernels).map_err(|why| self.worker.bad_output(why))
        })?;
        if mentions_ms_abi(&self.worker.product(&self.preprocessed)?) {
            declared.refuse_functions(
                "its source uses `ms_abi`, and the host compiler does not say for which functions",
            );
        }
        if let Some(checks) = RegisterChecks::of(&declared, &questions) {
            let assembly = self.compile_with(&code, &checks.text, &ASSEMBLE, "described.s")?;
            checks.judge(&String::from_utf8_lossy(&assembly), &mut declared);
        }
        Ok(declared.host_interface())
    }

    /// The file `output`, made of the source's `code` with `appendix` after it.
    fn compile_with(
        &self,
        code: &[u8],
        appendix: &str,
        flags: &[&str],
        output: &str,
    ) -> Result<Vec<u8>> {
        let Self { command, source, worker, .. } = self;
        let write =
            |bytes: &[u8]| std::fs::write(source, bytes).map_err(Error::io("write", source));
        write(&[code, appendix.as_bytes()].concat())?;
        let output = worker.scratch.path(output)?;
        let mut command = command.clone().args(flags);
        if self.language == HostLanguage::Cpp {
            command = command.arg("-fno-access-control");
        }
        let command = command.arg("-o").arg(&output).at_stage("declarations");
        // A question that the compiler refuses is no news for the user.
        let (ran, record) = worker.log.capture(|| worker.run(&command));
        write(code)?;
        ran?;
        worker.log.append(record);
        worker.product(&output)
    }
}

/// Also as `__ms_abi__`, and not as the end of a name such as `params_abi`.
fn mentions_ms_abi(source: &[u8]) -> bool {
    let starts_a_word = |at: usize| !source[..at].last().is_some_and(u8::is_ascii_alphanumeric);
    occurrences(source, b"ms_abi").any(starts_a_word)
}

#[test]
fn only_a_word_of_its_own_names_the_calling_convention() {
    assert!(mentions_ms_abi(b"[[gnu::ms_abi]]") && mentions_ms_abi(b"((__ms_abi__))"));
    assert!(!mentions_ms_abi(b"int params_abi;"));
}
