//! How the generated Rust modules nest.

use kernelsmith_config::plan::Unit;
use kernelsmith_model::SortedMap;

use crate::module::ModuleInput;
use crate::writer::Writer;
use crate::{paths, variants};

/// A Rust module. It can stand for both a source and a folder, as with `a.cu` and `a/b.cu`.
#[derive(Default)]
pub(crate) struct ModuleTree<'a> {
    /// The index of the module's source among all inputs.
    source: Option<usize>,
    variants: Vec<&'a Unit>,
    children: SortedMap<String, Self>,
}

impl<'a> ModuleTree<'a> {
    pub(crate) fn of(inputs: &[ModuleInput<'a>]) -> Self {
        let mut tree = Self::default();
        for (index, input) in inputs.iter().enumerate() {
            let unit = &input.product.unit;
            tree.insert(paths::of_module(unit.backend, &unit.name)).source = Some(index);
            if let Some(variant) = &unit.variant {
                tree.insert(paths::of_module(unit.backend, &variant.of)).variants.push(unit);
            }
        }
        tree
    }

    /// The module at `path`, which is added if it is new.
    fn insert(&mut self, path: Vec<String>) -> &mut Self {
        let mut module = self;
        for name in path {
            module = module.children.entry(name).or_default();
        }
        module
    }

    /// The names of the modules and enums that other sources put into the module at `path`.
    pub(crate) fn items_in(&self, path: &[String]) -> Vec<String> {
        let mut module = self;
        for name in path {
            module = &module.children[name];
        }
        let mut items = Vec::new();
        for name in module.children.keys() {
            items.push(name.clone());
        }
        items.append(&mut variants::enum_names(&module.variants));
        items
    }

    /// `bodies` has the items of each input. The children are `depth` levels below the shared types.
    pub(crate) fn write_children(&self, code: &mut Writer, bodies: &[Writer], depth: usize) {
        for (name, child) in &self.children {
            code.item(format_args!("The kernels of `{}`.", name.trim_start_matches("r#")))
                .open(format_args!("pub mod {name}"));
            if let Some(index) = child.source {
                code.append(&bodies[index]);
            }
            variants::write(code, &child.variants, &paths::to_top(depth));
            child.write_children(code, bodies, depth + 1);
            code.close();
        }
    }
}
