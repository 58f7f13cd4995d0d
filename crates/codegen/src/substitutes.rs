//! Constants for the images that the crate's own settings would give, and that were not built
//! because a variable or a GPU chose the targets.

use kernelsmith_backend::Shape;
use kernelsmith_config::plan::Unit;
use kernelsmith_context::Variable;
use kernelsmith_model::{Format, Image, Interface, SortedMap, Target};

use crate::expr::Expr;
use crate::image::{self, View};
use crate::writer::Writer;
use crate::{constants, paths};

/// A module as it would be with the crate's own targets.
pub struct DeclaredModule {
    pub unit: Unit,
    /// `None` if the targets were detected.
    pub variable: Option<Variable>,
    pub images: Vec<Shape>,
    /// The name and the symbol of each kernel that the module is known to have had.
    pub kernels: SortedMap<String, String>,
    /// Their signatures, if the module has `bindings`.
    pub interface: Option<Interface>,
}

/// A constant of a declared image, which no built image has.
pub(crate) struct Substitute<'a> {
    pub(crate) name: String,
    pub(crate) format: Format,
    target: &'a Target,
    /// The built image that a driver takes in its place.
    built: Option<BuiltImage>,
    variable: Option<&'a Variable>,
}

struct BuiltImage {
    constant: String,
    format: Format,
}

impl DeclaredModule {
    pub(crate) fn substitutes(&self, built: &[Image]) -> Vec<Substitute<'_>> {
        let built_names = constants::of_images(built);
        let mut declared = Vec::new();
        for (target, format) in &self.images {
            declared.push(Image::new(target.clone(), *format, Vec::new()));
        }
        let declared_names = constants::of_images(&declared);

        let mut substitutes = Vec::new();
        for (index, &(ref target, format)) in self.images.iter().enumerate() {
            for name in &declared_names[index] {
                if built_names.iter().any(|names| names.contains(name)) {
                    continue;
                }
                let built = best_for(format, built).map(|best| BuiltImage {
                    constant: built_names[best][0].clone(),
                    format: built[best].format,
                });
                let name = name.clone();
                substitutes.push(Substitute {
                    name,
                    format,
                    target,
                    built,
                    variable: self.variable.as_ref(),
                });
            }
        }
        substitutes
    }
}

/// The built image that serves the most of the chosen targets, among those that the same driver
/// call loads as it does an image of `format`.
fn best_for(format: Format, built: &[Image]) -> Option<usize> {
    let bundle_format = match format {
        Format::Cubin | Format::Ptx => Some(Format::Fatbin),
        Format::Hsaco => Some(Format::Bundle),
        _ => None,
    };
    let bundle = built.iter().position(|image| Some(image.format) == bundle_format);
    let Some(oldest) = image::oldest(format, built) else { return bundle };
    let has_several = built.iter().filter(|image| image.format == format).count() > 1;
    // Machine code is for one GPU, but the oldest PTX runs on the later ones.
    match bundle {
        Some(bundle) if has_several && format != Format::Ptx => Some(bundle),
        _ => Some(oldest),
    }
}

impl Substitute<'_> {
    pub(crate) fn write(&self, code: &mut Writer, has_reflection: bool) {
        if let Some(built) = &self.built {
            self.write_alias(code, &self.name, "Image", &built.constant);
        } else {
            let image = Image::new(self.target.clone(), self.format, Vec::new());
            let nothing = Expr::code("&[]");
            let value = image::value(&image, &nothing, &nothing, has_reflection);
            code.item(self.doc("empty")).constant(&self.name, "Image", &value);
        }

        let Some(View { suffix, ty, empty }) = View::of(self.format) else { return };
        let name = format!("{}{suffix}", self.name);
        match &self.built {
            Some(built) if built.format == self.format => {
                self.write_alias(code, &name, ty, &format!("{}{suffix}", built.constant));
            }
            _ => code.item(self.doc("empty")).constant(&name, ty, &empty),
        }
    }

    fn write_alias(&self, code: &mut Writer, name: &str, ty: &str, original: &str) {
        code.item(self.doc(&format!("`{original}`"))).constant(name, ty, &original);
    }

    fn doc(&self, value: &str) -> String {
        match self.variable {
            Some(variable) => format!("`{variable}` replaced the targets, so this is {value}."),
            None => format!("The module is not for this machine's GPU, so this is {value}."),
        }
    }

    /// The name of the constant that has no contents, if there is one.
    fn empty_constant(&self) -> Option<String> {
        match &self.built {
            None => Some(self.name.clone()),
            Some(built) if built.format == self.format => None,
            Some(_) => Some(format!("{}{}", self.name, View::of(self.format)?.suffix)),
        }
    }
}

/// By the name of a variable, one constant of each module in which it has left any empty.
#[derive(Default)]
pub(crate) struct EmptyConstants<'a>(SortedMap<&'a str, Vec<String>>);

impl<'a> EmptyConstants<'a> {
    pub(crate) fn add(&mut self, module: &'a DeclaredModule, built: &[Image]) {
        let Some(variable) = &module.variable else { return };
        let substitutes = module.substitutes(built);
        let Some(last) = substitutes.iter().rev().find_map(Substitute::empty_constant) else {
            return;
        };
        let constant = if built.is_empty() { "*" } else { &last };
        let path = paths::of_module(module.unit.backend, &module.unit.name).join("::");
        self.0.entry(&variable.name).or_default().push(format!("`{path}::{constant}`"));
    }

    /// A warning for each variable.
    pub(crate) fn warnings(&self) -> Vec<String> {
        const SHOWN: usize = 3;
        let mut warnings = Vec::new();
        for (variable, constants) in &self.0 {
            let list = if constants.len() > SHOWN {
                let more = constants.len() - SHOWN;
                format!("{}, and in {more} more modules", constants[..SHOWN].join(", "))
            } else {
                constants.join(", ")
            };
            warnings.push(format!(
                "the targets in {variable} give no code for {list}; those constants are empty, and cannot be loaded"
            ));
        }
        warnings
    }
}
