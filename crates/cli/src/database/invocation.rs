//! One command of a compiler, taken apart so that it can run from another folder and write elsewhere.

use std::hash::Hash;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use kernelsmith::Backend;

use super::{real, words};

/// Programs that run the compiler which follows them.
const LAUNCHERS: &[&str] = &["ccache", "sccache", "distcc", "icecc", "buildcache"];

/// What an option is to us, and how it takes its value.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It chooses a phase or has a file written, and kernelsmith does that itself.
    Phase,
    /// As `Phase`, with a value.
    Output,
    Language,
    Targets,
    /// Its value is a folder, or for nvcc a list of folders.
    Folders,
    /// Its value is a file in the command's folder, or else one that the compiler searches for.
    File,
    /// Its value is a list of flags for the host's compiler.
    HostFlags,
    /// Its value is for another tool, whatever that looks like.
    Forwarded,
}

#[rustfmt::skip]
const OPTIONS: &[(Role, &[&str])] = &[
    (Role::Phase, &[
        "-c", "--compile", "-dw", "--device-w", "-ptx", "--ptx", "-cubin", "--cubin", "-fatbin",
        "--fatbin", "--genco", "-MD", "-MMD", "-MP", "--generate-dependencies-with-compile",
        "--generate-nonsystem-dependencies-with-compile", "--generate-dependency-targets", "-keep",
        "--keep", "-save-temps", "--save-temps", "-ftime-trace", "--offload-compress",
        "--offload-new-driver",
    ]),
    (Role::Output, &[
        "-o", "--output-file", "-odir", "--output-directory", "-MF", "--dependency-output", "-MT",
        "--dependency-target-name", "-MQ", "-MJ", "-keep-dir", "--keep-dir", "-time", "--time",
        "-fdevice-time-trace", "--fdevice-time-trace", "--serialize-diagnostics",
    ]),
    (Role::Language, &["-x", "--x"]),
    (Role::Targets, &[
        "-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code",
        "--offload-arch", "--amdgpu-target", "--cuda-gpu-arch",
    ]),
    (Role::Folders, &[
        "-I", "--include-path", "-isystem", "--system-include", "-iquote", "-idirafter", "-B",
        "-isysroot", "--sysroot", "--rocm-path", "--hip-path", "--rocm-device-lib-path",
        "--gcc-toolchain",
    ]),
    (Role::File, &["-include", "--pre-include", "-imacros", "-ccbin", "--compiler-bindir"]),
    (Role::HostFlags, &["-Xcompiler", "--compiler-options"]),
    (Role::Forwarded, &[
        "-Xptxas", "--ptxas-options", "-Xcicc", "-Xcudafe", "-Xfatbin", "-Xnvlink", "-Xlinker",
        "-Xclang", "-mllvm", "-D", "-U",
    ]),
];
/// These also take a value with nothing between.
const JOINED: &[&str] =
    &["-I", "-isystem", "-iquote", "-idirafter", "-B", "-x", "-MF", "-MT", "-MQ", "-MJ"];

pub(super) struct Invocation {
    pub(super) backend: Backend,
    pub(super) compiler: PathBuf,
    pub(super) file: PathBuf,
    /// The object that it makes, as the command spells it.
    pub(super) output: String,
    /// Each as `option=value`.
    pub(super) target_flags: Vec<String>,
    /// All other arguments that can change the code.
    pub(super) flags: Vec<String>,
}

impl Invocation {
    /// `None` unless `command`, which runs in `folder`, compiles `file` as CUDA or HIP.
    pub(super) fn read(command: &[String], folder: &Path, file: &Path) -> Result<Option<Self>> {
        let start = command.iter().position(|word| !LAUNCHERS.contains(&&*stem(Path::new(word))));
        let (program, arguments) =
            command[start.unwrap_or_default()..].split_first().context("its command is empty")?;
        let compiler = Path::new(program);
        // The response file of a C++ module is not there before the build.
        let Some(backend) = backend_of(compiler, &Arguments::read(arguments, folder, file), file)
        else {
            return Ok(None);
        };
        let arguments = words::with_response_files(arguments, folder)?;
        let Arguments { mut flags, target_flags, output, .. } =
            Arguments::read(&arguments, folder, file);
        if backend == Backend::Hip && !is_hipcc(compiler) {
            // That is clang's default, and kernelsmith's is hipcc's. A later level replaces it.
            flags.insert(0, "-O0".to_owned());
        }
        let is_on_path = compiler.components().count() == 1;
        let compiler = if is_on_path { compiler.to_owned() } else { folder.join(compiler) };
        Ok(Some(Self { backend, compiler, file: file.to_owned(), output, target_flags, flags }))
    }

    /// Is equal for invocations that compile the same code.
    pub(super) fn effect(&self) -> impl Hash + Eq + use<> {
        (self.file.clone(), self.compiler.clone(), self.flags.clone(), self.target_flags.clone())
    }
}

pub(super) fn is_nvcc(compiler: &Path) -> bool {
    stem(compiler).contains("nvcc")
}

fn is_hipcc(compiler: &Path) -> bool {
    stem(compiler).starts_with("hipcc")
}

fn stem(program: &Path) -> String {
    program.file_stem().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

fn backend_of(compiler: &Path, arguments: &Arguments, file: &Path) -> Option<Backend> {
    let extension = file.extension().unwrap_or_default().to_string_lossy();
    match (arguments.language.as_deref(), &*extension) {
        (None, "cu" | "cpp" | "cc" | "cxx") if is_hipcc(compiler) => Some(Backend::Hip),
        (Some("hip"), _) | (None, "hip") => Some(Backend::Hip),
        (Some("cu" | "cuda"), _) | (None, "cu") => Some(Backend::Cuda),
        _ => None,
    }
}

/// The arguments of a command, by what they are for.
#[derive(Default)]
struct Arguments {
    flags: Vec<String>,
    target_flags: Vec<String>,
    language: Option<String>,
    output: String,
}

impl Arguments {
    fn read(words: &[String], folder: &Path, source: &Path) -> Self {
        let is_source = |word: &str| !word.starts_with('-') && real(&folder.join(word)) == source;
        let mut read = Self::default();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let Some((role, name, attached)) = option_in(word) else {
                if matches!(&**word, "-dc" | "--device-c") {
                    read.flags.push("-rdc=true".to_owned());
                } else if word != "--" && !is_source(word) {
                    read.flags.push(word.clone());
                }
                continue;
            };
            if role != Role::Phase {
                let value = attached.or_else(|| words.next().map(String::as_str));
                read.add(role, name, value.unwrap_or_default(), folder);
            }
        }
        read
    }

    fn add(&mut self, role: Role, name: &str, value: &str, folder: &Path) {
        let absolute = |path: &str| folder.join(path).to_string_lossy().into_owned();
        let value = match role {
            Role::Output if matches!(name, "-o" | "--output-file") => {
                return value.clone_into(&mut self.output);
            }
            Role::Phase | Role::Output => return,
            Role::Language => return self.language = Some(value.to_owned()),
            Role::Targets => return self.target_flags.push(format!("{name}={value}")),
            Role::Folders if folder.join(value).is_dir() => absolute(value),
            Role::Folders => value.split(',').map(absolute).collect::<Vec<_>>().join(","),
            Role::File if folder.join(value).exists() => absolute(value),
            Role::File | Role::Forwarded => value.to_owned(),
            Role::HostFlags => match host_flags(value, folder) {
                kept if kept.is_empty() => return,
                kept => kept,
            },
        };
        if name.starts_with("--") {
            self.flags.push(format!("{name}={value}"));
        } else {
            self.flags.extend([name.to_owned(), value]);
        }
    }
}

/// The role and the name of the option that `word` is, with the value that is attached to it.
fn option_in(word: &str) -> Option<(Role, &'static str, Option<&str>)> {
    for &(role, names) in OPTIONS {
        for &name in names {
            let Some(rest) = word.strip_prefix(name) else { continue };
            if rest.is_empty() {
                return Some((role, name, None));
            }
            if rest.starts_with('=') || JOINED.contains(&name) {
                return Some((role, name, Some(rest.strip_prefix('=').unwrap_or(rest))));
            }
        }
    }
    // Other options begin with `-o` too, such as `-opt-info`.
    let output = word.strip_prefix("-o")?;
    let extension = Path::new(output).extension()?;
    (extension == "o" || extension == "obj").then_some((Role::Output, "-o", Some(output)))
}

/// nvcc's `list` of flags for the host's compiler, with absolute paths and without outputs.
fn host_flags(list: &str, folder: &Path) -> String {
    let words: Vec<_> =
        list.split([',', ' ']).filter(|word| !word.is_empty()).map(str::to_owned).collect();
    let is_msvc_output =
        |word: &String| matches!(word.get(..3), Some("-Fd" | "/Fd" | "-Fo" | "/Fo"));
    let names_a_file = |word: &String| {
        let role = option_in(word).map(|(role, ..)| role);
        is_msvc_output(word) || matches!(role, Some(Role::Output | Role::Folders | Role::File))
    };
    // nvcc's rules for quotes in a list are its own, so a list stays as it is where it can.
    if list.contains(['"', '\\']) && !words.iter().any(is_msvc_output)
        || !words.iter().any(names_a_file)
    {
        return list.to_owned();
    }
    let mut flags = Arguments::read(&words, folder, Path::new("")).flags;
    flags.retain(|word| !is_msvc_output(word));
    flags.join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(command: &str, file: &str) -> Option<Invocation> {
        let folder = Path::new("/no/build");
        Invocation::read(&words::split(command).unwrap(), folder, &folder.join(file)).unwrap()
    }

    #[test]
    fn a_command_loses_its_outputs_and_targets_and_gets_absolute_paths() {
        let command = "ccache ../bin/nvcc -Ia,b -isystem=c -I /d -D -o -Xptxas -c -dc -arch sm_90 \
                       -Xcompiler=-Wall,-Ie,-MF,x.d -Xcompiler -Fdk.pdb -Xcompiler=-MD -include cstdio \
                       -MD -MT k.o -MF k.d --keep -o k.o -x cu -c k.cpp -O3";
        let invocation = read(command, "k.cpp").unwrap();
        assert_eq!(
            invocation.flags.join(" "),
            "-I /no/build/a,/no/build/b -isystem /no/build/c -I /d -D -o -Xptxas -c -rdc=true \
             -Xcompiler -Wall,-I,/no/build/e -Xcompiler -MD -include cstdio -O3"
        );
        assert_eq!(invocation.target_flags, ["-arch=sm_90"]);
        assert_eq!(invocation.compiler, Path::new("/no/build/../bin/nvcc"));
        assert_eq!(invocation.output, "k.o");
    }

    #[test]
    fn outputs_that_are_joined_to_their_options_are_lost_too() {
        let invocation = read("hipcc -MD -MFk.d -MTk.o -oout/k.o -c k.hip -O2", "k.hip").unwrap();
        assert_eq!(invocation.flags, ["-O2"]);
        assert_eq!(invocation.output, "out/k.o");
    }

    #[test]
    fn the_language_comes_from_the_flag_then_from_the_file_and_the_compiler() {
        for (command, file, backend) in [
            ("nvcc -c", "k.cu", Some(Backend::Cuda)),
            ("nvcc -c", "k.cpp", None),
            ("nvcc -x c++ -c", "k.cu", None),
            ("clang++ -xhip -c", "k.cu", Some(Backend::Hip)),
            ("hipcc -c", "k.cpp", Some(Backend::Hip)),
            ("hipcc -c", "k.c", None),
            ("c++ @not-yet.modmap -c", "k.cpp", None),
        ] {
            assert_eq!(read(command, file).map(|it| it.backend), backend, "{command} {file}");
        }
    }
}
