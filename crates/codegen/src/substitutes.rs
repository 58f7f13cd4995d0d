//! Constants for the images that the crate's own settings would give, and that were not built
//! because a variable replaced the targets.

use kernelsmith_backend::Shape;
use kernelsmith_config::plan::Unit;
use kernelsmith_context::Variable;
use kernelsmith_model::{Format, Image, Interface, SortedMap, SortedSet, Target};

use crate::expr::{Expr, ToExpr, structure};
use crate::writer::Writer;
use crate::{constants, image};

/// A module as it would be without `variable`.
pub struct DeclaredModule {
    pub unit: Unit,
    pub variable: Variable,
    pub images: Vec<Shape>,
    /// The name and the symbol of each kernel that the module is known to have had.
    pub kernels: SortedMap<String, String>,
    /// Their signatures, if the module has `bindings`.
    pub interface: Option<Interface>,
}

/// A constant of a declared image, which no built image has.
pub(crate) struct Substitute<'a> {
    pub name: String,
    pub shape: &'a Shape,
    /// The constant of the built image that a driver takes in its place, and that image's format.
    built: Option<(String, Format)>,
    variable: &'a Variable,
}

impl DeclaredModule {
    pub(crate) fn substitutes(&self, built: &[Image]) -> Vec<Substitute<'_>> {
        let built_names = constants::of_images(built);
        let taken: SortedSet<_> = built_names.iter().flatten().collect();
        let declared = self.images.iter().cloned();
        let declared: Vec<_> =
            declared.map(|(it, format)| Image::new(it, format, vec![])).collect();
        let named = self.images.iter().zip(constants::of_images(&declared));
        let missing = named.flat_map(|(shape, names)| names.into_iter().map(move |it| (shape, it)));
        let substitute = |(shape, name): (_, String)| {
            let &(_, format) = shape;
            let built =
                best_for(format, built).map(|at| (built_names[at][0].clone(), built[at].format));
            Substitute { name, shape, built, variable: &self.variable }
        };
        missing.filter(|(_, name)| !taken.contains(name)).map(substitute).collect()
    }
}

/// The built image that serves the most of the chosen targets, among those that the same driver
/// call loads as it does an image of `format`.
fn best_for(format: Format, built: &[Image]) -> Option<usize> {
    let bundle = match format {
        Format::Cubin | Format::Ptx => Some(Format::Fatbin),
        Format::Hsaco => Some(Format::Bundle),
        _ => None,
    };
    let bundle = built.iter().position(|image| Some(image.format) == bundle);
    let same: Vec<_> = (0..built.len()).filter(|&at| built[at].format == format).collect();
    let oldest = same
        .iter()
        .copied()
        .reduce(|oldest, at| if built[at].target < built[oldest].target { at } else { oldest });
    // Machine code is for one GPU, but the oldest PTX runs on the later ones.
    if same.len() > 1 && format != Format::Ptx { bundle.or(oldest) } else { oldest.or(bundle) }
}

impl Substitute<'_> {
    pub(crate) fn write(&self, code: &mut Writer) {
        let Self { name, shape: (target, format), variable, .. } = self;
        let doc = |what: &str| format!("`{variable}` replaced the targets, so this is {what}.");
        match &self.built {
            Some((built, _)) => {
                code.item(doc(&format!("`{built}`"))).constant(name, "Image", built);
            }
            None => code.item(doc("empty")).constant(name, "Image", empty_image(target, *format)),
        }
        let Some((suffix, ty)) = image::view_type(*format) else { return };
        let (what, value) = match &self.built {
            Some((built, other)) if other == format => {
                (format!("`{built}{suffix}`"), format!("{built}{suffix}"))
            }
            _ => ("empty".to_owned(), if format.is_text() { "\"\"" } else { "&[]" }.to_owned()),
        };
        code.item(doc(&what)).constant(format_args!("{name}{suffix}"), ty, value);
    }

    /// The name of the constant that has no contents, if there is one.
    pub(crate) fn empty_constant(&self) -> Option<String> {
        let name = &self.name;
        let format = self.shape.1;
        match &self.built {
            None => Some(name.clone()),
            Some((_, other)) if *other == format => None,
            Some(_) => image::view_type(format).map(|(suffix, _)| format!("{name}{suffix}")),
        }
    }
}

fn empty_image(target: &Target, format: Format) -> Expr {
    let target = target.to_string();
    let nothing = Expr::code("&[]");
    structure!(Image { target, format, bytes: nothing, kernels: nothing, spirv: None::<Expr> })
}

/// A warning for each variable that has left constants empty.
pub(crate) fn warnings<'a>(
    modules: impl Iterator<Item = (&'a DeclaredModule, &'a [Image])>,
) -> Vec<String> {
    const SHOWN: usize = 3;
    let mut empty = SortedMap::<_, Vec<_>>::new();
    for (module @ DeclaredModule { unit, variable, .. }, built) in modules {
        let path = crate::path_of(unit.backend, &unit.name).join("::");
        let substitutes = module.substitutes(built);
        let mut names = substitutes.iter().filter_map(Substitute::empty_constant);
        let name = names.next_back().map(|it| if built.is_empty() { "*".to_owned() } else { it });
        empty.entry(&variable.name).or_default().extend(name.map(|it| format!("`{path}::{it}`")));
    }
    let warning = |(variable, names): (_, Vec<String>)| {
        let more = names.len().checked_sub(SHOWN).filter(|more| *more > 0);
        let more = more.map(|more| format!(", and in {more} more modules")).unwrap_or_default();
        let names = names[..names.len().min(SHOWN)].join(", ");
        format!(
            "the targets in {variable} give no code for {names}{more}; those constants are empty, and cannot be loaded"
        )
    };
    empty.into_iter().filter(|(_, names)| !names.is_empty()).map(warning).collect()
}
