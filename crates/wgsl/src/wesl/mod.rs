//! WESL: imports and conditionals, linked into one WGSL text by the `wesl` crate.

mod modules;
mod places;
mod print;

use kernelsmith_backend::moved_lines::Located;
use kernelsmith_backend::{Compiled, Reads};
use kernelsmith_config::plan::SourceMap;
use kernelsmith_context::Workspace;
use kernelsmith_exec::Worker;
use kernelsmith_model::diagnostic::Excerpt;
use kernelsmith_model::{Error, ErrorCode, Location, Result};
use wesl::{
    CompileOptions, Diagnostic, EscapeMangler, Features, ImportError, ModulePath, ResolveError,
};

use self::modules::{LoadedModule, Modules};
use crate::source::WgslSource;
use crate::tokens::Tokens;

/// The name of the linked text in naga's messages, until they are moved to the author's lines.
const LINKED: &str = "<linked>";

/// Links `source` with its imports, and hands the WGSL to `compile_wgsl`.
pub(crate) fn compile(
    source: WgslSource<'_>,
    is_library: bool,
    worker: &Worker<'_>,
    compile_wgsl: &dyn Fn(WgslSource<'_>) -> Result<Compiled>,
) -> Result<Compiled> {
    let workspace = &worker.context().workspace;
    let Linked { marked, reads } = source.guard(|| link(source, is_library, workspace))??;
    let Some(marked) = marked else {
        worker.log.remark(
            "this library needs its importers' constants, so it is checked only as a part of those",
        );
        return Ok(Compiled { reads, ..Compiled::default() });
    };
    let (text, mut map) = SourceMap::extract(&marked, source.file, false, workspace);
    LINKED.clone_into(&mut map.generated);
    let compiled = compile_wgsl(WgslSource { text: &text, file: LINKED, ..source });
    let mut compiled = compiled.map_err(|error| map.relocate_error(error, workspace))?;
    map.relocate(compiled.locations_mut());
    Ok(Compiled { reads, ..compiled })
}

struct Linked {
    /// The WGSL with line marks. A library has none if it imports a constant which only its
    /// importers' variants define.
    marked: Option<String>,
    reads: Reads,
}

fn link(source: WgslSource<'_>, is_library: bool, workspace: &Workspace) -> Result<Linked> {
    let mut features = Features::default();
    for (name, value) in &source.job.unit.options.defines {
        let is_on = value != "0" && value != "false";
        features.flags.insert(name.clone(), is_on.into());
    }
    let options = CompileOptions {
        // naga validates, and knows more built-in names.
        validate: false,
        // The host may want the root's constants, and bindings that only some variants use.
        keep_root: true,
        features,
        ..CompileOptions::default()
    };
    let modules = Modules::new(source, workspace);
    let marked = match wesl::compile_sourcemap(&modules.root, &modules, &EscapeMangler, &options) {
        Ok(linked) => Some(print::marked(linked, &modules)),
        Err(why) => match Diagnostic::from(why) {
            why if is_library && is_about_constants(&why.error) => None,
            why => return Err(failure(&why, source, &modules)),
        },
    };
    Ok(Linked { marked, reads: modules.into_reads() })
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
    let mut error = Error::new(ErrorCode::CompileFailed, why.error.to_string());
    let module = why.detail.module_path.as_ref().unwrap_or(&modules.root);
    // wesl gives no place for a wrong import, so that is where the wrong name first stands.
    let wrong_name = match &*why.error {
        wesl::Error::ImportError(
            ImportError::MissingDecl(_, name) | ImportError::Private(name, _),
        ) => Some(name),
        wesl::Error::ResolveError(ResolveError::ModuleNotFound(path, _)) => {
            modules::last_name(path)
        }
        _ => None,
    };
    if let Some(name) = wrong_name {
        let mentioned = first_import(name, module, modules);
        error = error.at(mentioned.unwrap_or_else(|| Location::new(source.file, 1)), None);
    } else if let Some(module) = modules.get(module) {
        let (line, excerpt) =
            Excerpt::of_span(&module.text, why.detail.span.unwrap_or_default().range());
        error = error.at(Location::new(&module.file, line), Some(excerpt));
    }
    if is_about_constants(&why.error) {
        error = error.help("`constants` has the `defines` of the module that is being built");
    }
    error.note(format!("while compiling {}", source.job))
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
