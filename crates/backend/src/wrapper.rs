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
    let mut values = Vec::new();
    for name in variables(&text::lossy(bytes)) {
        values.push(env.get(&Variable { name: name.to_owned().into(), role: Role::Compiler }));
    }
    values
}

/// By convention, only the variables of the environment are in capitals.
fn variables(script: &str) -> Vec<&str> {
    let mut names = Vec::new();
    let mut rest = script;
    while let Some((_, after_sign)) = rest.split_once('$') {
        rest = after_sign.trim_start_matches('{');
        let is_in_name = |byte: u8| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_');
        let length = rest.bytes().position(|byte| !is_in_name(byte)).unwrap_or(rest.len());
        let (capitals, after) = rest.split_at(length);
        // Nix's wrappers copy `NIX_CFLAGS_COMPILE` to a name that ends in the target's, in lower case.
        let is_whole = !matches!(after.as_bytes(), [b'a'..=b'z', ..]) || capitals.ends_with('_');
        let name = capitals.trim_end_matches('_');
        if is_whole && matches!(name.as_bytes(), [b'A'..=b'Z', ..]) && !UNWATCHED.contains(&name) {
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
