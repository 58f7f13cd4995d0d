//! Inlines a source's includes, for a driver that compiles text at run time and has no files.
//!
//! Conditionals are left to the driver, since only it knows its macros. So a file is inlined at
//! every `#include`, under guards that emulate `#pragma once`, unless it is certain to be there
//! already.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use kernelsmith_backend::c::flags;
use kernelsmith_backend::{Artifact, Compiled, Reads};
use kernelsmith_config::plan::Unit;
use kernelsmith_context::{Workspace, files};
use kernelsmith_exec::{Stage, Worker};
use kernelsmith_inspect::c_text::{Comments, directive, has_guard, opened_comment};
use kernelsmith_model::text::{self, without_bom};
use kernelsmith_model::{
    Digest, Error, ErrorCode, Format, Image, Location, Result, SortedSet, Target, limits,
};

/// clang's own limit on nested includes.
const MAX_DEPTH: usize = 200;

/// The job of the `source` target. Only a compiler could list the kernels.
pub fn compile(unit: &Unit, format: Format, worker: &Worker<'_>) -> Result<Compiled> {
    let FlattenedSource { text, reads } = flatten(unit, &worker.context().workspace)?;
    worker.log.dump(|| Ok(Stage::whole(format.extension(), text.clone())))?;
    let image = Image { kernels_unknown: true, ..Image::new(Target::Source, format, Vec::new()) };
    Ok(Compiled {
        artifacts: vec![Artifact { image, bytes: text.into() }],
        reads,
        ..Compiled::default()
    })
}

struct FlattenedSource {
    /// The unit's defines, and then its source.
    text: String,
    reads: Reads,
}

fn flatten(unit: &Unit, workspace: &Workspace) -> Result<FlattenedSource> {
    let options = &unit.options;
    let folders = options
        .include
        .iter()
        .cloned()
        .chain(flags::include_dirs(&options.flags).into_iter().map(PathBuf::from));
    let mut flattener = Flattener {
        workspace,
        folders: folders.collect(),
        text: String::new(),
        read: SortedSet::new(),
        missing: Vec::new(),
        open: Vec::new(),
        certain: SortedSet::new(),
    };
    let from_flags = flags::values(&options.flags, &["-D"])
        .into_iter()
        .map(|it| it.split_once('=').unwrap_or((it, "1")));
    for (name, value) in
        options.defines.iter().map(|(name, value)| (&**name, &**value)).chain(from_flags)
    {
        flattener.push(format_args!("#define {name} {value}"));
    }
    for name in flags::values(&options.flags, &["-U"]) {
        flattener.push(format_args!("#undef {name}"));
    }
    for name in flags::values(&options.flags, &["-include"]) {
        // It is looked for in the working directory first, as if a file there included it.
        let found = flattener.find(&format!("\"{name}\""), "flags".as_ref(), false)?;
        found.iter().try_for_each(|file| flattener.file(file, false))?;
    }
    flattener.file(&workspace.argument(&unit.source), false)?;
    let Flattener { text, read, missing, .. } = flattener;
    Ok(FlattenedSource {
        text,
        reads: Reads { missing, ..Reads::of_files(read.into_iter().collect()) },
    })
}

struct Flattener<'a> {
    workspace: &'a Workspace,
    folders: Vec<PathBuf>,
    text: String,
    read: SortedSet<PathBuf>,
    /// The headers that were not found, and are left to the driver.
    missing: Vec<String>,
    /// The names of the files that are being inlined, outermost first.
    open: Vec<String>,
    /// The guarded files that have been inlined unconditionally.
    certain: SortedSet<String>,
}

impl Flattener<'_> {
    fn file(&mut self, path: &Path, is_conditional: bool) -> Result<()> {
        self.read.insert(path.to_owned());
        let name = self.workspace.tidy(path);
        if self.certain.contains(&name) {
            return Ok(());
        }
        let text = text::lossy(files::read(&self.workspace.root.join(path), limits::SOURCE_BYTES)?);
        let lines: Vec<_> = without_bom(&text).lines().collect();
        let mut comments = Comments::default();
        let code: Vec<_> = lines.iter().map(|line| comments.strip(line)).collect();
        let is_once = code.iter().any(|line| directive(line) == ("pragma", "once"));
        let has_guard = has_guard(&code);
        if (is_once || has_guard) && self.open.contains(&name) {
            return Ok(());
        }
        if (is_once || has_guard) && !is_conditional {
            self.certain.insert(name.clone());
        }
        self.check_limits(&name, &text)?;

        if is_once {
            let guard = format!("KERNELSMITH_ONCE_{:.16}", Digest::of_bytes(name.as_bytes()));
            self.push(format_args!("#ifndef {guard}\n#define {guard}"));
        }
        self.open.push(name.clone());
        self.push(format_args!("#line 1 {name:?}"));
        let mut conditions = 0_usize;
        for ((line, code), number) in lines.iter().zip(&code).zip(1..) {
            let (word, rest) = directive(code);
            conditions = match word {
                "if" | "ifdef" | "ifndef" => conditions + 1,
                "endif" => conditions.saturating_sub(1),
                _ => conditions,
            };
            let is_conditional = is_conditional || conditions > usize::from(has_guard);
            let at = || Location::new(&name, number);
            match word {
                "include" => {
                    match self.find(rest, path, is_conditional).map_err(|e| e.at(at(), None))? {
                        Some(found) => {
                            self.file(&found, is_conditional)?;
                            self.push(format_args!(
                                "#line {number} {name:?}\n{}",
                                opened_comment(line)
                            ));
                        }
                        None => self.push(line),
                    }
                }
                "embed" => {
                    let data = self.embedded(rest, path).map_err(|e| e.at(at(), None))?;
                    self.push(format_args!("{data}{}", opened_comment(line)));
                }
                "include_next" | "import" => return Err(cannot_inline(code.trim()).at(at(), None)),
                _ if code.contains("__has_include") || code.contains("__has_embed") => {
                    let decided =
                        self.with_probes_decided(code, path).map_err(|e| e.at(at(), None))?;
                    self.push(if decided == *code {
                        (*line).to_owned()
                    } else {
                        decided + opened_comment(line)
                    });
                }
                "pragma" if rest == "once" => self.push(opened_comment(line)),
                // A `#line` inside a skipped conditional group has no effect, so repeat it after
                // the group.
                "else" | "elif" | "endif"
                    if !line.ends_with('\\') && opened_comment(line).is_empty() =>
                {
                    self.push(format_args!("{line}\n#line {} {name:?}", number + 1));
                }
                _ => self.push(line),
            }
        }
        self.open.pop();
        if is_once {
            self.push("#endif");
        }
        Ok(())
    }

    /// The file that an `#include` names, or `None` if it is left to the driver.
    fn find(
        &mut self,
        written: &str,
        includer: &Path,
        is_conditional: bool,
    ) -> Result<Option<PathBuf>> {
        let quoted = written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let Some(name) = quoted.or_else(|| written.strip_prefix('<')?.strip_suffix('>')) else {
            return Err(cannot_inline(&format!("#include {written}")));
        };
        let beside = includer.parent().filter(|_| quoted.is_some());
        let mut candidates = beside
            .into_iter()
            .chain(self.folders.iter().map(PathBuf::as_path))
            .map(|folder| folder.join(name));
        match candidates.find(|path| self.workspace.root.join(path).is_file()) {
            None if quoted.is_some() && !is_conditional => {
                let error = Error::new(
                    ErrorCode::BadSource,
                    format!("cannot find the included file {name}"),
                );
                Err(error.help("add its folder to `include`"))
            }
            found => {
                self.missing.extend(found.is_none().then(|| name.to_owned()));
                Ok(found)
            }
        }
    }

    /// The bytes of the file that an `#embed` names, as a list of numbers.
    fn embedded(&mut self, written: &str, includer: &Path) -> Result<String> {
        let file = self.find(written, includer, false).ok().flatten();
        let file = file.ok_or_else(|| cannot_inline(&format!("#embed {written}")))?;
        // A byte takes up to four characters.
        let bytes = files::read(&self.workspace.root.join(&file), limits::SOURCE_BYTES / 4)?;
        self.read.insert(file);
        Ok(bytes.iter().map(u8::to_string).collect::<Vec<_>>().join(","))
    }

    /// `code` with `1` for each `__has_include` of a file that is inlined, which the driver would not
    /// find. A probe for a file that is not here is left to the driver.
    fn with_probes_decided(&mut self, code: &str, includer: &Path) -> Result<String> {
        let mut decided = String::new();
        let mut rest = code;
        while let Some(start) =
            rest.find("__has_include").into_iter().chain(rest.find("__has_embed")).min()
        {
            let (before, probe) = rest.split_at(start);
            let (operator, after) = probe.split_at(
                probe.find(|c: char| !c.is_ascii_alphabetic() && c != '_').unwrap_or(probe.len()),
            );
            let operand = after.trim_start().strip_prefix('(').and_then(|it| it.split_once(')'));
            let is_found = match operand.filter(|_| directive(before) != ("define", "")) {
                Some((name, _)) if operator != "__has_include_next" => self
                    .find(name.trim(), includer, true)
                    .map_err(|_| cannot_inline(&format!("{operator}({name})")))?
                    .is_some(),
                _ => false,
            };
            decided.extend([before, if is_found { "1" } else { operator }]);
            rest = operand.filter(|_| is_found).map_or(after, |(_, rest)| rest);
        }
        Ok(decided + rest)
    }

    fn check_limits(&self, name: &str, text: &str) -> Result<()> {
        let (code, problem) = if text.contains('\0') {
            (ErrorCode::BadSource, "holds a NUL".to_owned())
        } else if self.open.len() >= MAX_DEPTH {
            (
                ErrorCode::LimitExceeded,
                format!("is included {MAX_DEPTH} files deep; does it lack a guard?"),
            )
        } else if self.text.len() as u64 > limits::SOURCE_BYTES {
            (
                ErrorCode::LimitExceeded,
                format!("takes the source beyond {} MiB", limits::SOURCE_BYTES >> 20),
            )
        } else {
            return Ok(());
        };
        Err(Error::new(code, format!("{name} {problem}")))
    }

    fn push(&mut self, line: impl std::fmt::Display) {
        writeln!(self.text, "{line}").expect("a string takes any text");
    }
}

/// The driver that compiles the text has none of the crate's files.
fn cannot_inline(what: &str) -> Error {
    Error::new(ErrorCode::BadSource, format!("`{what}` cannot be put in place"))
        .help("name one existing file in quotes, with nothing after it, or choose between files with `#if`")
}
