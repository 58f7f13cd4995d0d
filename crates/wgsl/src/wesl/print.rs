//! Prints a linked module with the author's names and line marks.
//!
//! wesl prints a syntax tree with no map, but the tree has its spans. So each declaration is printed
//! and parsed again, and the two trees, which have one shape, pair each printed place with its source.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use kernelsmith_config::plan::MappedText;
use kernelsmith_model::{SortedSet, sorted};
use wesl::syntax::{GlobalDeclaration, GlobalDeclarationNode, Ident, TranslationUnit};
use wesl::{CompileResult, SourceMap};

use super::modules::{LoadedModule, Modules, short_path};
use super::{kept, places};
use crate::tokens::Tokens;

/// A declaration, and the module that it was written in.
struct Placed<'a> {
    declaration: &'a GlobalDeclarationNode,
    module: Rc<LoadedModule>,
    /// The module's path, to sort by.
    module_path: String,
}

/// An item to which wesl has given a name such as `package_lights_Light`.
struct Imported<'a> {
    mangled: Ident,
    own_name: &'a str,
}

pub(super) struct Printed {
    /// The WGSL with line marks.
    pub(super) marked: String,
    /// The own name of each item that could not get it back, by its name in the text.
    pub(super) own_names: HashMap<String, String>,
}

pub(super) fn marked(
    CompileResult { syntax, sourcemap, .. }: CompileResult,
    modules: &Modules<'_>,
) -> Printed {
    let loaded = modules.loaded();
    let mut text = MappedText::new();
    let Some(root) = loaded.first() else {
        return Printed { marked: String::from(text) + "\n", own_names: HashMap::new() };
    };
    let mut declarations = Vec::new();
    let mut imported = Vec::new();
    for declaration in &syntax.global_declarations {
        if kept::is_assertion(declaration) {
            continue;
        }
        let mut module = None;
        if let Some(name) = name_of(declaration) {
            let origin = sourcemap.get_decl(&name.name());
            if let Some((path, own_name)) = origin {
                imported.push(Imported { mangled: name, own_name });
                module = modules.canonical(path);
            }
        } else {
            // A `const_assert` has no name to tell its module by.
            module =
                loaded.iter().find(|module| is_assertion_at(declaration, &module.text)).cloned();
        }
        let module = module.unwrap_or_else(|| Rc::clone(root));
        let module_path = short_path(&module.path).to_string();
        declarations.push(Placed { declaration, module, module_path });
    }
    let own_names = restore_names(&syntax, imported);
    // wesl's order depends on addresses in memory.
    sorted::sort_by(&mut declarations, |a, b| {
        let by_module = a.module_path.cmp(&b.module_path);
        by_module.then(a.declaration.span().start.cmp(&b.declaration.span().start))
    });
    // A file that is reached through several packages is linked as often.
    declarations.dedup_by(|a, b| {
        a.module_path == b.module_path
            && a.declaration.span() == b.declaration.span()
            && a.declaration.to_string() == b.declaration.to_string()
    });

    let mut directives = SortedSet::new();
    for directive in &syntax.global_directives {
        directives.insert(directive.to_string());
    }
    for directive in &directives {
        text.push(directive, &root.file, 1);
    }
    for placed in declarations {
        push_declaration(&mut text, placed.declaration, &placed.module);
    }
    Printed { marked: String::from(text) + "\n", own_names }
}

pub(super) fn name_of(declaration: &GlobalDeclaration) -> Option<Ident> {
    match declaration {
        GlobalDeclaration::Declaration(variable) => Some(variable.ident.clone()),
        GlobalDeclaration::TypeAlias(alias) => Some(alias.ident.clone()),
        GlobalDeclaration::Struct(record) => Some(record.ident.clone()),
        GlobalDeclaration::Function(function) => Some(function.ident.clone()),
        GlobalDeclaration::Void | GlobalDeclaration::ConstAssert(_) => None,
    }
}

fn is_assertion_at(declaration: &GlobalDeclarationNode, text: &str) -> bool {
    let Some(written) = text.get(declaration.span().range()) else { return false };
    written.contains("const_assert") && written.ends_with(';')
}

/// Gives each imported item its own name back, in place of `package_lights_Light`, if nothing else
/// in the module has that name. The host sees those names in types, bindings and overrides.
/// Returns the own names of the others.
fn restore_names(syntax: &TranslationUnit, imported: Vec<Imported<'_>>) -> HashMap<String, String> {
    // A member's name is in a scope of its own.
    let mut without_members = syntax.clone();
    for declaration in &mut without_members.global_declarations {
        if let GlobalDeclaration::Struct(record) = declaration.node_mut() {
            for member in &mut record.members {
                member.ident = Ident::new("_".to_owned());
            }
        }
    }
    let printed = without_members.to_string();
    let mut taken = HashSet::new();
    for pair in Tokens::of(&printed).pairs() {
        if pair[0].text != "." {
            taken.insert(pair[1].text);
        }
    }
    let mut claimed = HashMap::new();
    for item in &imported {
        let mangled = item.mangled.to_string();
        if claimed.insert(item.own_name, mangled.clone()).is_some_and(|other| other != mangled) {
            taken.insert(item.own_name);
        }
    }
    let mut own_names = HashMap::new();
    for Imported { mut mangled, own_name } in imported {
        if taken.contains(own_name) {
            own_names.insert(mangled.to_string(), own_name.to_owned());
        } else {
            mangled.rename(own_name.to_owned());
        }
    }
    own_names
}

/// Starts a new line wherever the source does, so that each line has one place.
fn push_declaration(
    text: &mut MappedText,
    declaration: &GlobalDeclarationNode,
    module: &LoadedModule,
) {
    let printed = declaration.to_string();
    let written_places = places::of(declaration, &module.text);
    let mut printed_places = places::of_printed(&printed);
    if printed_places.len() != written_places.len() {
        printed_places.clear();
    }

    let mut line_ends = Vec::new();
    for (at, _) in module.text.match_indices('\n') {
        line_ends.push(at);
    }
    let line_of =
        |at| u32::try_from(line_ends.partition_point(|end| *end < at) + 1).unwrap_or(u32::MAX);
    let span = declaration.span().range();
    let mut start = 0;
    let mut line = line_of(span.start);
    for (&at, &written_at) in printed_places.iter().zip(&written_places) {
        let next_line = line_of(written_at);
        if span.contains(&written_at) && next_line != line && at >= start {
            // The indentation before a place goes with it.
            let end = printed[..at].trim_end_matches(' ').len().max(start);
            push_lines(text, &printed[start..end], module, line);
            start = end;
            line = next_line;
        }
    }
    push_lines(text, printed[start..].trim_end_matches(' '), module, line);
}

/// All of `printed` comes from one `line` of `module`.
fn push_lines(text: &mut MappedText, printed: &str, module: &LoadedModule, line: u32) {
    for piece in printed.lines() {
        if !piece.trim().is_empty() {
            text.push(piece, &module.file, line);
        }
    }
}
