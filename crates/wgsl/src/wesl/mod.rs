//! WESL: imports and conditionals, linked into one WGSL text by the `wesl` crate.

mod conditions;
mod kept;
mod modules;
mod outlines;
mod places;
mod print;

use std::collections::HashMap;

use kernelsmith_backend::moved_lines::Located;
use kernelsmith_backend::{Compiled, Reads};
use kernelsmith_config::plan::SourceMap;
use kernelsmith_context::Workspace;
use kernelsmith_exec::Worker;
use kernelsmith_model::diagnostic::Excerpt;
use kernelsmith_model::{Error, ErrorCode, Interface, Location, Result};
use wesl::{
    CompileOptions, CompileResult, Diagnostic, Features, ImportError, ModulePath, ResolveError,
};

use self::kept::Kept;
use self::modules::{LoadedModule, Modules};
use self::outlines::Outlines;
use self::print::Printed;
use crate::source::WgslSource;
use crate::tokens::Tokens;

/// As in Cargo.toml.
pub(crate) const VERSION: &str = "0.4.0";

/// The name of the linked text in naga's messages, until they are moved to the author's lines.
const LINKED: &str = "<linked>";

/// Links `source` with its imports, and hands the WGSL to `compile_wgsl`.
pub(crate) fn compile(
    source: WgslSource<'_>,
    has_entry_point: bool,
    worker: &Worker<'_>,
    compile_wgsl: &dyn Fn(WgslSource<'_>) -> Result<Compiled>,
) -> Result<Compiled> {
    let workspace = &worker.context().workspace;
    let Linked { printed, imports_entry_point, reads } =
        source.guard(|| link(source, workspace))?;
    let mut compiled = printed.and_then(|Printed { marked, own_names }| {
        let (text, mut map) = SourceMap::extract(&marked, source.file, false, workspace);
        LINKED.clone_into(&mut map.generated);
        let compiled = compile_wgsl(WgslSource { text: &text, file: LINKED, ..source });
        let mut compiled = compiled.map_err(|error| map.relocate_error(error, workspace))?;
        map.relocate(compiled.locations_mut());
        if let Some(interface) = &mut compiled.interface {
            restore_resource_names(interface, &own_names);
        }
        Ok(compiled)
    });
    if !has_entry_point && !imports_entry_point {
        compiled = as_library(compiled, worker);
    }
    Ok(Compiled { reads, ..compiled? })
}

/// The host binds a resource by its number. So it can know it by its own name, as in the other shaders
/// that import it, even where a local variable has that name too.
fn restore_resource_names(interface: &mut Interface, own_names: &HashMap<String, String>) {
    let own_name_of = |name: &String| own_names.get(name).unwrap_or(name).clone();
    let all: Vec<_> = interface.resources.keys().chain(interface.blocks.keys()).cloned().collect();
    for (mangled, own) in own_names {
        let is_ambiguous = all.iter().any(|other| other != mangled && own_name_of(other) == *own);
        if is_ambiguous {
            continue;
        }
        let Some(binding) = interface.resources.remove(mangled) else { continue };
        interface.resources.insert(own.clone(), binding);
        if let Some(ty) = interface.blocks.remove(mangled) {
            interface.blocks.insert(own.clone(), ty);
        }
        for entry in interface.entry_points.values_mut() {
            if let Some(name) = entry.resources.iter_mut().find(|name| *name == mangled) {
                name.clone_from(own);
            }
        }
    }
}

/// A library need only hold under the defines and directives of its users, so it may fail alone.
pub(crate) fn as_library(compiled: Result<Compiled>, worker: &Worker<'_>) -> Result<Compiled> {
    match compiled {
        // An unknown attribute may be a misspelt stage, in what is meant as a shader.
        Err(why)
            if why.code() == ErrorCode::CompileFailed
                && !why.title().starts_with("unknown attribute") =>
        {
            worker.log.remark(format!(
                "this library is checked only as a part of its users; alone, it gives: {}",
                why.title()
            ));
            Ok(Compiled { reads: Reads::of_files(Vec::new()), ..Compiled::default() })
        }
        other => other,
    }
}

struct Linked {
    printed: Result<Printed>,
    imports_entry_point: bool,
    reads: Reads,
}

fn link(source: WgslSource<'_>, workspace: &Workspace) -> Linked {
    let modules = Modules::new(source, workspace);
    let mut outlines = Outlines::new(&modules);
    let root = outlines.of(&modules.root);
    let mut kept = Vec::new();
    if let Some(root) = &root {
        kept = kept::imported_entry_points(root, &mut outlines);
    }
    let imports_entry_point = !kept.is_empty();

    let printed = link_keeping(kept.clone(), source, &modules).map(|used| {
        let mut rest = Vec::new();
        if let Some(root) = &root
            && source.job.unit.options.has_bindings()
        {
            rest = kept::rest_of_groups(root, &used, &mut outlines);
        }
        let printed = print::marked(used, &modules);
        if rest.is_empty() {
            return printed;
        }
        kept.append(&mut rest);
        // The type of an unused resource may need a constant that this shader does not define.
        match link_keeping(kept, source, &modules) {
            Ok(whole) => print::marked(whole, &modules),
            Err(_) => printed,
        }
    });
    Linked { printed, imports_entry_point, reads: modules.into_reads() }
}

fn link_keeping(
    kept: Vec<Kept>,
    source: WgslSource<'_>,
    modules: &Modules<'_>,
) -> Result<CompileResult> {
    let mut features = Features::default();
    for (name, value) in modules.defines() {
        features.flags.insert(name.clone(), conditions::is_on(value).into());
    }
    let options = CompileOptions {
        // naga validates, and knows more built-in names.
        validate: false,
        // The host may want the root's constants, and bindings that only some variants use.
        keep_root: true,
        features,
        ..CompileOptions::default()
    };
    modules.start_link(kept);
    wesl::compile_sourcemap(&modules.root, modules, modules, &options)
        .map_err(|why| failure(&Diagnostic::from(why), source, modules))
}

fn is_about_constants(why: &wesl::Error) -> bool {
    match why {
        wesl::Error::ImportError(ImportError::MissingDecl(module, _)) => {
            modules::is_constants(module)
        }
        _ => false,
    }
}

fn failure(why: &Diagnostic<wesl::Error>, source: WgslSource<'_>, modules: &Modules<'_>) -> Error {
    let title = match &*why.error {
        // Without its offsets, which mean nothing to the reader.
        wesl::Error::ParseError(syntax) => syntax.error.to_string(),
        other => other.to_string(),
    };
    let mut error = Error::new(ErrorCode::CompileFailed, title);
    let module = why.detail.module_path.as_ref().unwrap_or(&modules.root);
    // wesl gives no place for a wrong import, so that is where the wrong name first stands.
    let wrong_name = match &*why.error {
        wesl::Error::ImportError(
            ImportError::MissingDecl(_, name) | ImportError::Private(name, _),
        ) => Some(name.clone()),
        wesl::Error::ResolveError(ResolveError::ModuleNotFound(path, _)) => {
            modules::last_name(path)
        }
        _ => None,
    };
    if let Some(name) = wrong_name {
        let mentioned = first_import(&name, module, modules);
        error = error.at(mentioned.unwrap_or_else(|| Location::new(source.file, 1)), None);
    } else if let Some(module) = modules.get(module) {
        let (line, excerpt) =
            Excerpt::of_span(&module.text, why.detail.span.unwrap_or_default().range());
        error = error.at(Location::new(&module.file, line), Some(excerpt));
        if matches!(*why.error, wesl::Error::ParseError(_)) {
            error = error.help(version_advice(module.as_ref(), line));
        }
    }
    if is_about_constants(&why.error) {
        error = error.help("`constants` has the `defines` of the module that is being built");
    }
    error.note(format!("while compiling {}", source.job))
}

/// For a syntax error at `line`, which a later wesl may not find.
fn version_advice(module: &LoadedModule, line: u32) -> String {
    match Tokens::of(&module.text).visibility() {
        Some(keyword) if keyword.line == line => format!(
            "`{}` before a declaration is of wesl 0.6, and kernelsmith has wesl {VERSION}; leave it \
             out, and write `@publish import` for `public import`",
            keyword.text
        ),
        _ => format!("kernelsmith has wesl {VERSION}, which lacks the syntax of later versions"),
    }
}

/// Where `name` is first imported. The module that is `lacking` it may use it too, so that comes last.
fn first_import(name: &str, lacking: &ModulePath, modules: &Modules<'_>) -> Option<Location> {
    let mut in_lacking = None;
    for module in modules.loaded() {
        let Some(location) = import_in(&module, name) else { continue };
        if module.path != *lacking {
            return Some(location);
        }
        in_lacking.get_or_insert(location);
    }
    in_lacking
}

/// Where `name` first stands in a path.
fn import_in(module: &LoadedModule, name: &str) -> Option<Location> {
    for pair in Tokens::of(&module.text).pairs() {
        if matches!(pair[0].text, ":" | "{" | "," | "import") && pair[1].text == name {
            return Some(Location::new(&module.file, pair[1].line));
        }
    }
    None
}
