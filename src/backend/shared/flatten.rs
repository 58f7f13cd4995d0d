//! Inlines a source's includes, for a driver that compiles text at run time and has no files.
//!
//! Conditionals are left to the driver, since only it knows its macros. So a file is inlined at
//! every `#include`, under guards that emulate `#pragma once`, unless it is certain to be there
//! already.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::flags;
use crate::backend::{Artifact, Compiled};
use crate::config::Workspace;
use crate::error::{Error, Result};
use crate::exec::{Digest, Stage, Worker};
use crate::model::{ErrorCode, Format, Image, Location, Target};
use crate::plan::Unit;
use crate::{files, limits};

/// clang's own limit on nested includes.
const MAX_DEPTH: usize = 200;

/// The job of the `source` target. Only a compiler could list the kernels.
pub(crate) fn compile(unit: &Unit, format: Format, worker: &Worker<'_>) -> Result<Compiled> {
    let FlattenedSource { text, read } = flatten(unit, &worker.context().workspace)?;
    worker.log.dump(|| Ok(Stage::whole(format.extension(), text.clone())))?;
    let image = Image { kernels_unknown: true, ..Image::new(Target::Source, format, Vec::new()) };
    Ok(Compiled {
        artifacts: vec![Artifact { image, bytes: text.into() }],
        read,
        ..Compiled::default()
    })
}

struct FlattenedSource {
    /// The unit's defines, and then its source.
    text: String,
    read: Vec<PathBuf>,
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
        read: BTreeSet::new(),
        open: Vec::new(),
        certain: BTreeSet::new(),
    };
    let from_flags = flags::values(&options.flags, &["-D"])
        .into_iter()
        .map(|it| it.split_once('=').unwrap_or((it, "1")));
    for (name, value) in
        options.defines.iter().map(|(name, value)| (&**name, &**value)).chain(from_flags)
    {
        flattener.push(format_args!("#define {name} {value}"));
    }
    flattener.file(&workspace.argument(&unit.source), false)?;
    Ok(FlattenedSource { text: flattener.text, read: flattener.read.into_iter().collect() })
}

struct Flattener<'a> {
    workspace: &'a Workspace,
    folders: Vec<PathBuf>,
    text: String,
    read: BTreeSet<PathBuf>,
    /// The names of the files that are being inlined, outermost first.
    open: Vec<String>,
    /// The guarded files that have been inlined unconditionally.
    certain: BTreeSet<String>,
}

impl Flattener<'_> {
    fn file(&mut self, path: &Path, is_conditional: bool) -> Result<()> {
        self.read.insert(path.to_owned());
        let name = self.workspace.tidy(path);
        if self.certain.contains(&name) {
            return Ok(());
        }
        let text = files::text(files::read(&self.workspace.root.join(path), limits::SOURCE_BYTES)?);
        let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
        let mut comments = Comments::default();
        let code: Vec<_> = lines.iter().map(|line| comments.strip(line)).collect();
        let (is_once, has_guard) =
            (code.iter().any(|line| directive(line) == ("pragma", "once")), has_guard(&code));
        if (is_once || has_guard) && self.open.contains(&name) {
            return Ok(());
        }
        if (is_once || has_guard) && !is_conditional {
            self.certain.insert(name.clone());
        }
        self.check_limits(&name, &text)?;

        if is_once {
            let guard = format!("KERNELSMITH_ONCE_{}", &Digest::of(&name).to_string()[..16]);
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
        &self,
        written: &str,
        includer: &Path,
        is_conditional: bool,
    ) -> Result<Option<PathBuf>> {
        let quoted = written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let Some(name) = quoted.or_else(|| written.strip_prefix('<')?.strip_suffix('>')) else {
            let error = Error::new(
                ErrorCode::BadSource,
                format!("`#include {written}` cannot be put in place"),
            );
            return Err(error.help("name the file itself, or choose between files with `#if`"));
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
            found => Ok(found),
        }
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

/// `("include", "<a.h>")` for `# include <a.h>`. Both are empty if the line is not a directive.
fn directive(code: &str) -> (&str, &str) {
    let text = code.trim().strip_prefix('#').unwrap_or_default().trim_start();
    let (word, rest) =
        text.split_at(text.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(text.len()));
    (word, rest.trim_start())
}

/// Whether all of a file is inside `#ifndef X`, `#define X` and their `#endif`.
fn has_guard(code: &[String]) -> bool {
    let mut lines = code.iter().filter(|line| !line.trim().is_empty()).map(|line| directive(line));
    let (Some(("ifndef", tested)), Some(("define", defined))) = (lines.next(), lines.next()) else {
        return false;
    };
    let mut depth = 1;
    let end = lines.find(|(word, _)| {
        depth += i64::from(word.starts_with("if")) - i64::from(*word == "endif");
        depth == 0 || depth == 1 && word.starts_with("el")
    });
    defined.split_whitespace().next() == Some(tested)
        && end.is_some_and(|it| it.0 == "endif")
        && lines.next().is_none()
}

/// What a replaced directive must keep of `line`, so that a comment which it opens still closes.
fn opened_comment(line: &str) -> &'static str {
    let mut comments = Comments::default();
    comments.strip(line);
    if comments.is_open { " /*" } else { "" }
}

/// Strips C comments, line by line.
#[derive(Default)]
pub(crate) struct Comments {
    is_open: bool,
}

impl Comments {
    pub(crate) fn strip(&mut self, line: &str) -> String {
        let (mut code, mut quote) = (String::new(), None);
        let mut rest = line.chars().peekable();
        while let Some(c) = rest.next() {
            match (c, rest.peek()) {
                ('*', Some('/')) if self.is_open => self.is_open = rest.next().is_none(),
                _ if self.is_open => {}
                ('\\', _) => code.extend([c].into_iter().chain(rest.next())),
                ('/', Some('/')) if quote.is_none() => break,
                ('/', Some('*')) if quote.is_none() => {
                    self.is_open = rest.next().is_some();
                    code.push(' ');
                }
                ('"' | '\'', _) if quote.is_none_or(|open| open == c) => {
                    quote = quote.xor(Some(c));
                    code.push(c);
                }
                _ => code.push(c),
            }
        }
        code
    }
}
