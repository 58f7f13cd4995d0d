//! Scripts that stand in for a compiler, and add flags from variables of their own.
//!
//! Those variables are in the keys of jobs, and rerun the build script. A compiler that can be asked about
//! itself shows what any other kind of wrapper adds.

use std::ffi::OsString;
use std::path::Path;

use kernelsmith_context::{Env, Role, Variable, files};
use kernelsmith_model::text;

/// A larger program is no script.
pub(crate) const MOST_BYTES: u64 = 256 << 10;

/// The shell's own variables, and those that differ between an editor and a terminal.
const UNWATCHED: &[&str] =
    &["PATH", "LD_LIBRARY_PATH", "PWD", "OLDPWD", "SHLVL", "PPID", "TERM", "TMPDIR"];

/// The values of the variables that `program` expands, if it is a script. Cargo is told of each.
pub(crate) fn inputs(program: &Path, env: &Env) -> Vec<Option<OsString>> {
    let bytes = files::read(program, MOST_BYTES).unwrap_or_default();
    if !bytes.starts_with(b"#!") {
        return Vec::new();
    }
    let value =
        |name: &str| env.get(&Variable { name: name.to_owned().into(), role: Role::Compiler });
    variables(&text::lossy(bytes)).into_iter().map(value).collect()
}

/// By convention, only the variables of the environment are in capitals.
fn variables(script: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for after_sign in script.split('$').skip(1) {
        let rest = after_sign.trim_start_matches('{');
        let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len());
        let name = &rest[..end];
        // Nix's wrappers copy `NIX_CFLAGS_COMPILE` to a name that ends in the target's, in lower case.
        let lower_case = name.find(|c: char| c.is_ascii_lowercase()).unwrap_or(name.len());
        let name = name[..lower_case].trim_end_matches('_');
        let is_whole = lower_case == end || rest[..lower_case].ends_with('_');
        if is_whole
            && name.starts_with(|c: char| c.is_ascii_uppercase())
            && !UNWATCHED.contains(&name)
        {
            names.push(name);
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variables_of_the_environment_are_told_from_a_script_s_own() {
        let script = "exec $real \"$@\" $EXTRA ${MY_FLAGS:-} $PATH $1 $Mixed $NIX_CFLAGS_COMPILE_x86_64_linux";
        assert_eq!(variables(script), ["EXTRA", "MY_FLAGS", "NIX_CFLAGS_COMPILE"]);
    }
}
