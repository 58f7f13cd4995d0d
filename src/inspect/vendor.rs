//! Runs the vendors' own tools, which tests of the readers take their input and answers from.

use std::io::Write;
use std::process::Command;

/// What a tool left.
pub(crate) struct Made {
    /// The file that `OUT` stood for.
    pub(crate) file: Vec<u8>,
    /// Its standard output, and then its standard error.
    pub(crate) log: String,
}

/// Runs a command line in the crate's root. The word `IN` stands for a file that holds `input`,
/// and `OUT` for one to write.
pub(crate) fn run(line: &str, input: impl AsRef<[u8]>) -> Made {
    let mut source = tempfile::NamedTempFile::new().unwrap();
    source.write_all(input.as_ref()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out");
    let mut words = line.split_whitespace().map(|word| match word {
        "IN" => source.path().as_os_str(),
        "OUT" => out.as_os_str(),
        _ => word.as_ref(),
    });
    let mut command = Command::new(words.next().unwrap());
    command.args(words).current_dir(env!("CARGO_MANIFEST_DIR")).env("HIP_PLATFORM", "amd");
    let ran = command.output().unwrap_or_else(|error| panic!("{line}: {error}; see scripts/test"));
    let log = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    assert!(ran.status.success(), "{line}\n{log}");
    Made { file: std::fs::read(out).unwrap_or_default(), log }
}
