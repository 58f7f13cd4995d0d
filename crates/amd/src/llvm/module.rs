//! A module's functions, types and debug information, as text.

use std::collections::HashMap;
use std::ops::Range;

use kernelsmith_model::{Location, text};

use super::syntax::{self, field, inside, words};
use super::types::Types;

/// How many calls an instruction can be inlined through.
const MAX_INLINING: usize = 256;

#[derive(Default)]
pub(super) struct Module<'a> {
    /// Trimmed.
    pub lines: Vec<&'a str>,
    pub functions: Vec<Function<'a>>,
    by_name: HashMap<&'a str, usize>,
    pub types: Types<'a>,
    /// A function that is no kernel has a barrier, so a call through a pointer may reach one.
    pub has_waiting_callee: bool,
    /// By names such as `!12`.
    metadata: HashMap<&'a str, &'a str>,
}

pub(super) struct Function<'a> {
    pub parameters: Vec<&'a str>,
    /// Indices of [`Module::lines`].
    pub body: Range<usize>,
}

impl<'a> Module<'a> {
    pub(super) fn read(ir: &'a str) -> Self {
        let mut module = Self::default();
        let mut is_callee = false;
        for (at, line) in ir.lines().enumerate() {
            module.lines.push(line.trim_ascii());
            if let Some(header) = line.strip_prefix("define ") {
                let Some((_, name, parameters)) = syntax::call(&words(header)) else { continue };
                is_callee = !header.contains("_kernel ") && !name.contains("__clang_ocl_kern_imp_");
                module.by_name.insert(symbol(name), module.functions.len());
                module.functions.push(Function { parameters, body: at + 1..at + 1 });
            } else if line.starts_with('}') {
                if let Some(function) = module.functions.last_mut() {
                    function.body.end = at;
                }
            } else if is_callee && line.contains("call void @llvm.amdgcn.s.barrier") {
                module.has_waiting_callee = true;
            } else if line.starts_with('%') {
                module.types.named.extend(line.trim_ascii_end().split_once(" = type "));
            } else if line.starts_with('!') {
                module.metadata.extend(line.trim_ascii_end().split_once(" = "));
            }
        }
        module
    }

    /// By its symbol, or by its name with the `@`.
    pub(super) fn function(&self, name: &str) -> Option<usize> {
        self.by_name.get(symbol(name)).copied()
    }

    /// The functions of this module that one calls by name.
    pub(super) fn callees(&self, caller: usize) -> Vec<usize> {
        let mut callees = Vec::new();
        for line in &self.lines[self.functions[caller].body.clone()] {
            if let Some((_, call)) = line.split_once("call ")
                && let Some((_, name, _)) =
                    syntax::call(&words(call.split(", !").next().unwrap_or(call)))
            {
                callees.extend(self.function(name));
            }
        }
        callees
    }

    /// The innermost source line outside the toolkit of the instruction on a line of the IR.
    pub(super) fn location(
        &self,
        line: usize,
        is_toolkit: &dyn Fn(&str) -> bool,
    ) -> Option<Location> {
        let mut place = *self.metadata.get(syntax::debug_place(self.lines.get(line)?)?)?;
        for _ in 0..MAX_INLINING {
            if let Some(location) = self.place(place)
                && !is_toolkit(&location.file)
            {
                return Some(location);
            }
            place = self.node(place, "inlinedAt")?;
        }
        None
    }

    /// Line 0 marks code that was merged from several lines. It is given the line of their block.
    fn place(&self, place: &str) -> Option<Location> {
        let scope = self.node(place, "scope")?;
        let line_of = |node| field(node, "line")?.parse().ok().filter(|&line: &u32| line > 0);
        let file = self.node(scope, "file")?;
        let name = unescape(inside(field(file, "filename")?));
        let folder = unescape(inside(field(file, "directory")?));
        let path =
            if folder == "." { name.into() } else { std::path::Path::new(&folder).join(name) };
        Some(Location::new(path.to_string_lossy(), line_of(place).or_else(|| line_of(scope))?))
    }

    fn node(&self, from: &str, name: &str) -> Option<&'a str> {
        self.metadata.get(field(from, name)?).copied()
    }
}

fn symbol(name: &str) -> &str {
    name.trim_start_matches('@').trim_matches('"')
}

/// LLVM writes a byte as `\5C`, and a backslash also as two.
fn unescape(string: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = string;
    while let Some((before, after)) = rest.split_once('\\') {
        bytes.extend_from_slice(before.as_bytes());
        let byte = after.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.unwrap_or(b'\\'));
        rest = after.get(1 + usize::from(byte.is_some())..).unwrap_or_default();
    }
    bytes.extend_from_slice(rest.as_bytes());
    text::lossy(bytes)
}
