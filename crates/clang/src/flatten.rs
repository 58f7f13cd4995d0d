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
    let mut folders = options.include.clone();
    for folder in flags::include_dirs(&options.flags) {
        folders.push(PathBuf::from(folder));
    }
    let mut flattener = Flattener {
        workspace,
        folders,
        text: String::new(),
        read: SortedSet::new(),
        missing: Vec::new(),
        open: Vec::new(),
        certain: SortedSet::new(),
    };
    for (name, value) in &options.defines {
        flattener.push(&format!("#define {name} {value}"));
    }
    for definition in flags::values(&options.flags, &["-D"]) {
        let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
        flattener.push(&format!("#define {name} {value}"));
    }
    for name in flags::values(&options.flags, &["-U"]) {
        flattener.push(&format!("#undef {name}"));
    }
    for name in flags::values(&options.flags, &["-include"]) {
        // It is looked for in the working directory first, as if a file there included it.
        if let Some(file) = flattener.find(&format!("\"{name}\""), Path::new("flags"), false)? {
            flattener.file(&file, false)?;
        }
    }
    flattener.file(&workspace.argument(&unit.source), false)?;
    let Flattener { text, read, missing, .. } = flattener;
    Ok(FlattenedSource { text, reads: Reads { missing, ..Reads::of_files(read.into_vec()) } })
}

/// A line of a file that is being inlined.
struct Line<'a> {
    path: &'a Path,
    /// The file's name in messages.
    file: &'a str,
    number: u32,
    text: &'a str,
    /// The text without its comments.
    code: &'a str,
    /// The driver may skip it.
    is_conditional: bool,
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
        let mut lines = Vec::new();
        let mut code = Vec::new();
        let mut comments = Comments::default();
        for line in without_bom(&text).lines() {
            lines.push(line);
            code.push(comments.strip(line));
        }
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
            self.push(&format!("#ifndef {guard}\n#define {guard}"));
        }
        self.open.push(name.clone());
        self.push(&format!("#line 1 {name:?}"));
        let mut open_conditionals = 0_usize;
        for (index, &text) in lines.iter().enumerate() {
            let number = u32::try_from(index + 1).unwrap_or(u32::MAX);
            let code = &code[index];
            match directive(code) {
                ("if" | "ifdef" | "ifndef", _) => open_conditionals += 1,
                ("endif", _) => open_conditionals = open_conditionals.saturating_sub(1),
                _ => {}
            }
            let is_conditional = is_conditional || open_conditionals > usize::from(has_guard);
            self.line(&Line { path, file: &name, number, text, code, is_conditional })?;
        }
        self.open.pop();
        if is_once {
            self.push("#endif");
        }
        Ok(())
    }

    fn line(&mut self, line: &Line<'_>) -> Result<()> {
        let &Line { path, file, number, text, code, is_conditional } = line;
        let here = |error: Error| error.at(Location::new(file, number), None);
        match directive(code) {
            ("include", written) => match self.find(written, path, is_conditional).map_err(here)? {
                Some(found) => {
                    self.file(&found, is_conditional)?;
                    self.push(&format!("#line {number} {file:?}\n{}", opened_comment(text)));
                }
                None => self.push(text),
            },
            ("embed", written) => {
                let data = self.embedded(written, path).map_err(here)?;
                self.push(&(data + opened_comment(text)));
            }
            ("include_next" | "import", _) => return Err(here(cannot_inline(code.trim()))),
            _ if first_probe(code).is_some() => {
                let decided = self.with_probes_decided(code, path).map_err(here)?;
                if decided == code {
                    self.push(text);
                } else {
                    self.push(&(decided + opened_comment(text)));
                }
            }
            ("pragma", "once") => self.push(opened_comment(text)),
            // A `#line` inside a skipped conditional group has no effect, so repeat it after
            // the group.
            ("else" | "elif" | "endif", _)
                if !text.ends_with('\\') && opened_comment(text).is_empty() =>
            {
                self.push(&format!("{text}\n#line {} {file:?}", number + 1));
            }
            _ => self.push(text),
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
        let mut folders = Vec::new();
        if quoted.is_some()
            && let Some(beside) = includer.parent()
        {
            folders.push(beside);
        }
        for folder in &self.folders {
            folders.push(folder);
        }
        for folder in &folders {
            let path = folder.join(name);
            if self.workspace.root.join(&path).is_file() {
                return Ok(Some(path));
            }
        }
        if quoted.is_some() && !is_conditional {
            let title = format!("cannot find the included file {name}");
            return Err(Error::new(ErrorCode::BadSource, title).help("add its folder to `include`"));
        }
        self.missing.push(name.to_owned());
        Ok(None)
    }

    /// The bytes of the file that an `#embed` names, as a list of numbers.
    fn embedded(&mut self, written: &str, includer: &Path) -> Result<String> {
        let Ok(Some(file)) = self.find(written, includer, false) else {
            return Err(cannot_inline(&format!("#embed {written}")));
        };
        // A byte takes up to four characters.
        let bytes = files::read(&self.workspace.root.join(&file), limits::SOURCE_BYTES / 4)?;
        self.read.insert(file);
        let mut numbers = String::new();
        for byte in &bytes {
            write!(numbers, "{byte},").ok();
        }
        numbers.pop();
        Ok(numbers)
    }

    /// `code` with `1` for each `__has_include` of a file that is inlined, which the driver would not
    /// find. A probe for a file that is not here is left to the driver.
    fn with_probes_decided(&mut self, code: &str, includer: &Path) -> Result<String> {
        let mut decided = String::new();
        let mut rest = code;
        while let Some(start) = first_probe(rest) {
            let (before, probe) = rest.split_at(start);
            let length = probe.find(|c: char| !c.is_ascii_alphabetic() && c != '_');
            let (operator, after) = probe.split_at(length.unwrap_or(probe.len()));
            decided.push_str(before);
            if operator != "__has_include_next"
                && directive(before) != ("define", "")
                && let Some(operand) = after.trim_start().strip_prefix('(')
                && let Some((name, after_operand)) = operand.split_once(')')
                && self.is_here(operator, name, includer)?
            {
                decided.push('1');
                rest = after_operand;
            } else {
                decided.push_str(operator);
                rest = after;
            }
        }
        Ok(decided + rest)
    }

    /// Whether the file that the probe `operator(name)` asks for can be inlined.
    fn is_here(&mut self, operator: &str, name: &str, includer: &Path) -> Result<bool> {
        match self.find(name.trim(), includer, true) {
            Ok(found) => Ok(found.is_some()),
            Err(_) => Err(cannot_inline(&format!("{operator}({name})"))),
        }
    }

    fn check_limits(&self, name: &str, text: &str) -> Result<()> {
        if text.contains('\0') {
            return Err(Error::new(ErrorCode::BadSource, format!("{name} holds a NUL")));
        }
        if self.open.len() >= MAX_DEPTH {
            let title = format!("{name} is included {MAX_DEPTH} files deep; does it lack a guard?");
            return Err(Error::new(ErrorCode::LimitExceeded, title));
        }
        if self.text.len() as u64 > limits::SOURCE_BYTES {
            let title =
                format!("{name} takes the source beyond {} MiB", limits::SOURCE_BYTES >> 20);
            return Err(Error::new(ErrorCode::LimitExceeded, title));
        }
        Ok(())
    }

    fn push(&mut self, line: &str) {
        self.text.push_str(line);
        self.text.push('\n');
    }
}

/// Where the first `__has_include` or `__has_embed` of `code` starts.
fn first_probe(code: &str) -> Option<usize> {
    match (code.find("__has_include"), code.find("__has_embed")) {
        (Some(include), Some(embed)) => Some(include.min(embed)),
        (include, embed) => include.or(embed),
    }
}

/// The driver that compiles the text has none of the crate's files.
fn cannot_inline(what: &str) -> Error {
    Error::new(ErrorCode::BadSource, format!("`{what}` cannot be put in place"))
        .help("name one existing file in quotes, with nothing after it, or choose between files with `#if`")
}
