//! The flags of a linked source that are for a linker. A compile would drop them without a word.

use kernelsmith_model::{Error, ErrorCode, Result};

use crate::settings::CompileOptions;

/// Options of nvcc and clang that start as `-lNAME` does.
const NOT_LIBRARIES: &[&str] = &["-lineinfo", "-link", "-lib", "-lto", "-ltoir", "-ldir"];
const FOR_HOST_COMPILER: &[&str] = &["-Xcompiler", "--compiler-options"];

const FOR_RUSTC: &str = "rustc runs the linker: use `libraries`, `library_dirs` or `whole_archive`, \
                         or print `cargo::rustc-link-arg=…` in build.rs";

/// The options that cannot reach the link that they are for, with what to do instead.
const REFUSED: &[(&[&str], &str)] = &[
    (&["-Xlinker", "--linker-options", "-Wl", "-fuse-ld", "-rdynamic", "-static"], FOR_RUSTC),
    (&["-cudart", "--cudart"], "choose the runtime with `static_runtime`"),
    (&["-cudadevrt", "--cudadevrt"], "the device runtime is linked if `rdc = true`"),
    (
        &["-shared", "--shared"],
        "for a shared library, set `crate-type = [\"cdylib\"]` in Cargo.toml",
    ),
    (&["-Xarchive", "--archive-options"], "name the archiver with its options in AR"),
];

/// Turns `-l` and `-L` into `libraries` and `library_dirs`, and refuses the flags that have no
/// setting. Those for the device link stay.
pub(super) fn move_to_settings(options: &mut CompileOptions) -> Result<()> {
    let mut rest = std::mem::take(&mut options.flags).into_iter();
    while let Some(flag) = rest.next() {
        let name = name_of(&flag);
        if let Some((_, help)) = REFUSED.iter().find(|(names, _)| names.contains(&name)) {
            return Err(refusal(&flag, help));
        }
        if let Some(list) = value(&flag, "-L", "--library-path", &mut rest) {
            for folder in list.split(',') {
                options.library_dirs.push(folder.into());
            }
        } else if !NOT_LIBRARIES.contains(&name)
            && let Some(list) = value(&flag, "-l", "--library", &mut rest)
        {
            for library in list.split(',') {
                options.libraries.push(library.to_owned());
            }
        } else {
            // What follows `-Xptxas` and the like is another tool's flag.
            let forwards = name == flag && (name.starts_with("-X") || name.ends_with("-options"));
            let forwarded = if forwards { rest.next() } else { None };
            if FOR_HOST_COMPILER.contains(&name) {
                check_host_flags(forwarded.as_deref().unwrap_or(&flag[name.len()..]))?;
            }
            options.flags.push(flag);
            options.flags.extend_from_slice(forwarded.as_slice());
        }
    }
    check_libraries(&options.libraries)
}

fn name_of(flag: &str) -> &str {
    flag.split(['=', ',']).next().unwrap_or(flag)
}

/// The value of `flag`, if that is this option: `-l x`, `-lx` or `--library=x`.
fn value(
    flag: &str,
    short: &str,
    long: &str,
    rest: &mut std::vec::IntoIter<String>,
) -> Option<String> {
    if flag == short || flag == long {
        return Some(rest.next().unwrap_or_default());
    }
    let attached =
        if name_of(flag) == long { &flag[long.len()..] } else { flag.strip_prefix(short)? };
    Some(attached.trim_start_matches('=').to_owned())
}

/// nvcc gives the host compiler `list` for its compiles, and we never have it link.
fn check_host_flags(list: &str) -> Result<()> {
    for flag in list.split(['=', ',', ' ']) {
        if flag.starts_with("-Wl") && !flag[3..].starts_with(char::is_alphabetic)
            || flag.starts_with("-l")
            || flag.starts_with("-L")
        {
            return Err(refusal(&format!("-Xcompiler {flag}"), FOR_RUSTC));
        }
    }
    Ok(())
}

fn refusal(flag: &str, help: &str) -> Error {
    let title = format!("`{flag}` is for a link, and cannot be among the flags of a linked source");
    Error::new(ErrorCode::InvalidConfig, title).help(help)
}

/// A name goes into a directive for Cargo, where `:` and `=` have meanings.
fn check_libraries(libraries: &[String]) -> Result<()> {
    for library in libraries {
        let name = library.strip_prefix("static=").or(library.strip_prefix("dylib="));
        let name = name.unwrap_or(library);
        let is_allowed = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '+' | '.');
        if name.is_empty() || name.starts_with('-') || !name.chars().all(is_allowed) {
            let title = format!("`{}` is not the name of a library", library.escape_debug());
            return Err(Error::new(ErrorCode::InvalidConfig, title).help(
                "write `cublas` for libcublas, or `static=gain`, and put its folder in `library_dirs`",
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moved(flags: &str) -> Result<CompileOptions> {
        let flags = flags.split(' ').map(String::from).collect();
        let mut options = CompileOptions { flags, ..CompileOptions::default() };
        move_to_settings(&mut options).map(|()| options)
    }

    #[test]
    fn libraries_and_their_folders_become_settings_in_every_spelling() {
        let kept = "-lineinfo -Xnvlink -lx -Xcompiler=-Wlogical-op,-fPIC -Xptxas -L";
        let all =
            format!("-La -L b --library-path=c,d -lm,z -l cuda --library e --library=f {kept}");
        let options = moved(&all).unwrap();
        assert_eq!(options.flags.join(" "), kept);
        assert_eq!(options.libraries, ["m", "z", "cuda", "e", "f"]);
        assert_eq!(options.library_dirs, ["a", "b", "c", "d"].map(std::path::PathBuf::from));
    }

    #[test]
    fn a_flag_that_cannot_reach_its_link_is_refused_with_what_to_use() {
        for (flags, advice) in [
            ("-Xlinker --whole-archive", "`whole_archive`"),
            ("-Wl,-rpath,/opt", "rustc-link-arg"),
            ("-Xcompiler -Wl,-z,now", "rustc-link-arg"),
            ("-Xcompiler=-fopenmp,-lgomp", "`libraries`"),
            ("--cudart=shared", "`static_runtime`"),
            ("-l:libx.a", "not the name of a library"),
            ("-l", "not the name of a library"),
        ] {
            let error = moved(flags).unwrap_err().to_string();
            assert!(error.contains(advice), "{error}");
        }
    }
}
