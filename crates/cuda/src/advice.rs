//! Help for errors of nvcc that come from the machine or the settings, and not from the source.

use std::path::PathBuf;

use kernelsmith_backend::libraries::RDC_ADVICE;
use kernelsmith_context::{Env, variables};
use kernelsmith_model::Error;

const NO_HOST_COMPILER: &[&str] = &[
    "unsupported GNU version",
    "unsupported clang version",
    "unsupported Microsoft Visual Studio",
    "host compiler properties",
    "Cannot find compiler",
];

/// glibc 2.41 declares these functions, and glibc 2.42 `rsqrt`, otherwise than CUDA's headers did.
const NEW_IN_GLIBC: &[&str] = &["\"cospi", "\"sinpi", "\"rsqrt"];

/// What nvcc's tools say of device code that needs another file, or the device runtime.
const NEEDS_RDC: &[&str] = &["Unresolved extern function", "requires separate compilation mode"];

/// Without `rdc`, nvcc gives each file its own copy of an `extern __device__` variable, and only warns.
pub(crate) fn about_warnings(printed: &str, source: &str) -> Option<String> {
    printed
        .contains("is treated as a static definition")
        .then(|| format!("{source} gets its own copy of an `extern` device variable; {RDC_ADVICE}"))
}

pub(crate) fn add(error: Error, env: &Env) -> Error {
    let mut output = String::new();
    for diagnostic in error.diagnostics() {
        output.push_str(diagnostic.output.as_deref().unwrap_or_default());
    }
    match help(&output, &env.paths(&variables::PATH)) {
        Some(help) => error.help(help),
        None => error,
    }
}

fn help(output: &str, path: &[PathBuf]) -> Option<String> {
    if NEEDS_RDC.iter().any(|&sign| output.contains(sign)) {
        return Some(RDC_ADVICE.to_owned());
    }
    if output.contains("exception specification is incompatible")
        && NEW_IN_GLIBC.iter().any(|&function| output.contains(function))
    {
        let help = "this toolkit's headers are older than the system's glibc: install a later CUDA \
                    toolkit, or set NVCC_CCBIN to a compiler with an older glibc, such as conda-forge's `gxx`";
        return Some(help.to_owned());
    }
    if !NO_HOST_COMPILER.iter().any(|&sign| output.contains(sign)) {
        return None;
    }
    let need = "nvcc needs a host C++ compiler of a version that it supports";
    Some(match installed_gcc(output, path) {
        Some(program) => {
            format!("{need}, and one is installed: set NVCC_CCBIN={}", program.display())
        }
        None => format!("{need}: name one in NVCC_CCBIN"),
    })
}

/// The newest g++ on `path` that nvcc's complaint allows.
fn installed_gcc(output: &str, path: &[PathBuf]) -> Option<PathBuf> {
    let (_, rest) = output.split_once("gcc versions later than ")?;
    let newest: u32 = rest.split(' ').next()?.parse().ok()?;
    for version in (1..=newest.min(99)).rev() {
        for folder in path {
            let program = folder.join(format!("g++-{version}"));
            if program.is_file() {
                return Some(program);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gcc_that_is_too_new_gets_the_name_of_an_older_one_that_is_installed() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["g++-11", "g++-12", "g++-15"] {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        let output =
            "#error -- unsupported GNU version! gcc versions later than 13 are not supported!";
        assert!(help(output, &[folder.path().to_owned()]).unwrap().ends_with("/g++-12"));
        assert!(help(output, &[]).unwrap().ends_with("name one in NVCC_CCBIN"));
    }

    #[test]
    fn a_clash_with_a_newer_glibc_is_named() {
        let output = "bits/mathcalls.h(79): error: exception specification is incompatible with that of \
                      previous function \"cospi\" (declared at line 2601 of crt/math_functions.h)";
        assert!(help(output, &[]).unwrap().contains("glibc"));
        assert_eq!(help(&output.replace("cospi", "mine"), &[]), None);
    }
}
