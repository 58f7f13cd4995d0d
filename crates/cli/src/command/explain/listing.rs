//! Finds the source lines of spills in a dump's listing: SASS, or AMD's assembly.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use kernelsmith::Backend;
use kernelsmith::report::Kernel;
use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::protocol::Trial;

use super::SourceLine;
use crate::project::ReportRoots;

/// The spill stores and loads on each source line.
type SpillCounts = BTreeMap<SourceLine, [u32; 2]>;

/// A trial that dumps the unchanged module with line information. AMD's dumped assembly always has
/// it.
pub(super) fn trial(backend: Backend, dump: &Path) -> Trial {
    let flags = if backend == Backend::Cuda { vec!["-lineinfo".to_owned()] } else { Vec::new() };
    Trial { name: "listing".to_owned(), flags, prelude: None, dump_dir: Some(dump.to_owned()) }
}

/// `None` if the dump has no listing.
pub(super) fn spills(dump: &Path, kernel: &Kernel, roots: &ReportRoots) -> Option<SpillCounts> {
    walkdir::WalkDir::new(dump).into_iter().flatten().find_map(|file| {
        let name = file.file_name().to_str()?;
        let read = match name.strip_prefix("module")?.rsplit('.').next()? {
            "sass" => in_sass,
            "s" => in_assembly,
            _ => return None,
        };
        let listing = fs::read(file.path()).ok()?;
        let own = |file: &str| {
            let path = roots.root.join(file);
            let relative = path.strip_prefix(&roots.root).ok()?.components();
            Some(relative.as_path().to_str()?.to_owned())
        };
        Some(read(&String::from_utf8_lossy(&listing), kernel, &own))
    })
}

/// Gives a file's path relative to the crate's root, or `None` for a file outside the crate.
type PathInCrate<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Symbols of anonymous namespaces differ between compiles, and their demangled names do not.
fn demangled(symbol: &str) -> String {
    demangle(symbol.split('$').next().unwrap_or(symbol))
}

fn is_part_of(kernel: &Kernel, symbol: &str) -> bool {
    let name = demangled(symbol);
    symbol == kernel.symbol
        || name == demangled(&kernel.symbol)
        || kernel.spilling_callees.contains(&name)
}

/// A kernel's section holds its callees too. Each instruction follows its chain of inlined source
/// lines, innermost first. SASS does not distinguish a spill from other use of the stack.
fn in_sass(sass: &str, kernel: &Kernel, own: PathInCrate<'_>) -> SpillCounts {
    let mut counts = SpillCounts::new();
    let mut is_inside = false;
    let mut chain = Vec::<(&str, u32)>::new();
    let mut is_chain_used = false;
    for line in sass.lines().map(str::trim) {
        if let Some(section) = line.strip_prefix(".section\t") {
            let symbol =
                section.trim().strip_prefix(".text.").and_then(|rest| rest.split(',').next());
            is_inside = symbol.is_some_and(|symbol| is_part_of(kernel, symbol));
            chain.clear();
        } else if let Some((file, rest)) =
            line.strip_prefix("//## File \"").and_then(|rest| rest.split_once("\", line "))
        {
            if std::mem::take(&mut is_chain_used) {
                chain.clear();
            }
            if let Some(Ok(number)) = rest.split(' ').next().map(str::parse) {
                chain.push((file, number));
            }
        } else if is_inside && let Some((_, instruction)) = line.split_once("*/") {
            is_chain_used = true;
            let opcode = instruction.split_whitespace().find(|word| !word.starts_with('@'));
            let column = match opcode.and_then(|opcode| opcode.split('.').next()) {
                Some("STL") => 0,
                Some("LDL") => 1,
                _ => continue,
            };
            let innermost = chain.iter().find_map(|&(file, line)| Some((own(file)?, line)));
            if let Some(at) =
                innermost.or(chain.first().map(|&(file, line)| (file.to_owned(), line)))
            {
                counts.entry(at).or_default()[column] += 1;
            }
        }
    }
    counts
}

/// clang marks each spill and reload in a comment. One that has no line, or a line in the toolkit,
/// is attributed to the last preceding line of the user's code.
fn in_assembly(assembly: &str, kernel: &Kernel, own: PathInCrate<'_>) -> SpillCounts {
    let mut counts = SpillCounts::new();
    let mut files = HashMap::new();
    let mut is_inside = false;
    let mut at = None;
    for line in assembly.lines() {
        let mut words = line.split_whitespace();
        match (words.next(), words.next()) {
            (Some(".file"), Some(number)) => {
                let path: std::path::PathBuf = line.split('"').skip(1).step_by(2).collect();
                let path = path.to_string_lossy();
                files.insert(number, (own(&path), path.into_owned()));
            }
            (Some(".type"), Some(declared)) => {
                is_inside = declared
                    .strip_suffix(",@function")
                    .is_some_and(|symbol| is_part_of(kernel, symbol));
                at = None;
            }
            (Some(".loc"), Some(number)) => {
                let line = words.next().and_then(|word| word.parse().ok()).filter(|line| *line > 0);
                match (files.get(number), line) {
                    (Some((Some(file), _)), Some(line)) => at = Some((file.clone(), line)),
                    // A kernel outside the crate has no user's line, so its own file's lines are
                    // used.
                    (Some((None, file)), Some(line))
                        if at.as_ref().is_none_or(|(last, _)| last == file) =>
                    {
                        at = Some((file.clone(), line));
                    }
                    _ => {}
                }
            }
            _ if is_inside => {
                let comment = line.split_once(';').map_or("", |(_, comment)| comment.trim_end());
                let column =
                    ["Spill", "Reload"].iter().position(|ending| comment.ends_with(ending));
                if let Some((at, column)) = at.as_ref().zip(column) {
                    counts.entry(at.clone()).or_default()[column] += 1;
                }
            }
            _ => {}
        }
    }
    counts
}
