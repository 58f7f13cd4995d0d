//! The signatures and types that have changed, in modules that have `bindings` on both sides.

use kernelsmith::Backend;
use kernelsmith::interface::Interface;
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
        let [old, new] =
            [&kernels, &now.kernels].map(|it| it.keys().map(String::as_str).collect::<Vec<_>>());
        for (name, at) in new.iter().zip(match_kernels(&old, &new)) {
            let pair = at.map(|at| [&kernels[old[at]], &now.kernels[*name]]);
            if let Some(pair) = pair.filter(|[a, b]| a != b) {
                let [a, b] = pair.map(|it| Interface::signature(it));
                rows.push([module.clone(), shorten(name).into_owned(), a, b]);
            }
        }
        let others = then.differences(now).into_iter();
        rows.extend(
            others.map(|it| [module.clone(), shorten(&it.name).into_owned(), it.before, it.after]),
        );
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
