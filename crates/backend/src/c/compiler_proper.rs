//! The command that GCC's or clang's driver gives to the compiler proper, `cc1plus` or `clang -cc1`.
//! It shows every option that counts, wherever it came from.

use std::path::Path;

use super::flags;

/// The options that name a folder of headers. A preprocessed text shows all of their effect.
pub const HEADER_FOLDERS: &[&str] = &[
    "-I",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-iprefix",
    "-isysroot",
    "-resource-dir",
    "-internal-isystem",
    "-internal-externc-isystem",
    "-c-isystem",
    "-cxx-isystem",
];

/// The options that name a library of bitcode, which counts by its contents.
pub const LIBRARIES: &[&str] = &["-mlink-builtin-bitcode"];

/// Parts of the options whose values follow from the working directory, the input's path or chance.
const OF_THIS_RUN: [&str; 3] = ["-compilation-dir=", "-cuid=", "-unique-prefix="];

/// The options of `command` that hold on any machine with this compiler. Its files are in `scratch`.
pub fn options(command: &[String], scratch: &Path) -> String {
    let arguments = command.get(1..).unwrap_or_default();
    let mut covered = HEADER_FOLDERS.to_vec();
    covered.extend_from_slice(LIBRARIES);
    let scratch = scratch.to_string_lossy();
    let mut options = flags::without_options(arguments, &covered);
    options.retain(|word| {
        !word.contains(&*scratch) && !OF_THIS_RUN.iter().any(|&part| word.contains(part))
    });
    options.join(" ")
}
