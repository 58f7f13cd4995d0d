//! What a shader keeps though its code does not use it: the entry points that it imports, and the
//! rest of each bind group. wesl would drop them.

use std::collections::HashSet;
use std::rc::Rc;

use kernelsmith_model::sorted;
use wesl::syntax::GlobalDeclaration;
use wesl::{CompileResult, SourceMap};

use super::outlines::{Outline, Outlines};
use super::print::name_of;

/// Marks the assertion that we add to a module, so that wesl counts its arguments as used.
const MARK: &str = "kernelsmith_keeps";

/// A name in the scope of a file.
#[derive(Clone)]
pub(super) struct Kept {
    file: String,
    name: String,
}

/// What to append to `file`.
pub(super) fn assertions(kept: &[Kept], file: &str) -> String {
    let mut text = String::new();
    for item in kept {
        if item.file == file {
            text.extend(["\nconst_assert ", MARK, "(", &item.name, ");"]);
        }
    }
    text
}

/// Whether `declaration` is one of the [`assertions`].
pub(super) fn is_assertion(declaration: &GlobalDeclaration) -> bool {
    declaration.is_const_assert() && declaration.to_string().contains(MARK)
}

pub(super) fn imported_entry_points(root: &Rc<Outline>, outlines: &mut Outlines<'_>) -> Vec<Kept> {
    let mut kept = Vec::new();
    for import in &root.imports {
        let item = outlines.find(Rc::clone(root), &import.local_name);
        if item.is_some_and(|item| item.is_entry_point()) {
            kept.push(Kept { file: root.file.clone(), name: import.local_name.clone() });
        }
    }
    kept
}

/// If `linked` has a resource, or `root` imports it, the others that its file declares in its group.
/// So shaders that share a group see all of it. A slot that is taken is not given again.
pub(super) fn rest_of_groups(
    root: &Rc<Outline>,
    linked: &CompileResult,
    outlines: &mut Outlines<'_>,
) -> Vec<Kept> {
    let mut kept = Vec::new();
    let mut taken = HashSet::new();
    let mut groups = Vec::new();
    let mut names = Vec::new();
    for declaration in &linked.syntax.global_declarations {
        let GlobalDeclaration::Declaration(variable) = declaration.node() else { continue };
        let name = variable.ident.to_string();
        match linked.sourcemap.get_decl(&name) {
            Some((path, own_name)) => {
                names.extend(outlines.of(path).map(|outline| (outline, own_name.to_owned())));
            }
            None => names.push((Rc::clone(root), name)),
        }
    }
    let used = names.len();
    for import in &root.imports {
        names.push((Rc::clone(root), import.local_name.clone()));
    }
    for (at, (outline, name)) in names.into_iter().enumerate() {
        let Some(item) = outlines.find(outline, &name) else { continue };
        let Some(slot) = outlines.slot(&item.outline, item.declaration()) else { continue };
        if taken.insert(slot) && at >= used {
            kept.push(Kept { file: root.file.clone(), name });
        }
        groups.push((item.outline, slot.group));
    }

    // wesl's order depends on addresses in memory.
    sorted::sort_by_key(&mut groups, |(outline, group)| (outline.file.clone(), *group));
    groups.dedup_by_key(|(outline, group)| (outline.file.clone(), *group));
    for (outline, group) in groups {
        for declaration in &outline.declarations {
            if let Some(slot) = outlines.slot(&outline, declaration)
                && slot.group == group
                && taken.insert(slot)
                && let Some(name) = name_of(declaration)
            {
                kept.push(Kept { file: outline.file.clone(), name: name.to_string() });
            }
        }
    }
    kept
}
