//! The signatures and types that have changed, in modules that have `bindings` on both sides.

use kernelsmith::Backend;
use kernelsmith::interface::{Difference, Interface};
use kernelsmith_lint::match_kernels;
use kernelsmith_model::{SortedMap, shorten};

use crate::format::table::{Cell, Table};

/// By backend and module.
pub(super) type Interfaces = SortedMap<(Backend, String), Interface>;

/// The module, the name, and how it was declared before and after.
type Row = [String; 4];

pub(super) fn changes(before: &Interfaces, after: &Interfaces) -> Vec<Row> {
    let mut rows = Vec::new();
    for (key @ (_, module), now) in after {
        let Some(mut then) = before.get(key).cloned() else { continue };
        // A C++ kernel's name has its types, and arguments that swap names are a change too.
        let kernels = std::mem::take(&mut then.kernels);
        let old_names: Vec<&str> = kernels.keys().map(String::as_str).collect();
        let new_names: Vec<&str> = now.kernels.keys().map(String::as_str).collect();
        for (&name, at) in new_names.iter().zip(match_kernels(&old_names, &new_names)) {
            let Some(at) = at else { continue };
            let old = &kernels[old_names[at]];
            let new = &now.kernels[name];
            if old != new {
                rows.push([
                    module.clone(),
                    shorten(name).into_owned(),
                    Interface::signature(old),
                    Interface::signature(new),
                ]);
            }
        }
        for Difference { name, before, after } in then.differences(now) {
            rows.push([module.clone(), shorten(&name).into_owned(), before, after]);
        }
    }
    rows
}

pub(super) fn table(rows: &[Row]) -> Table {
    let mut table = Table::new(&["module", "declaration", "before", "after"]);
    for row in rows {
        table.push(row.iter().map(Cell::new));
    }
    table
}
