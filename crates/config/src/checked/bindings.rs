//! The settings of the generated types and launches: `[types]`, `[families]` and `instantiate`.

use kernelsmith_model::{Result, Scalar, SortedMap, UnknownName, limits};

use crate::identifier::is_identifier;
use crate::mistakes::Mistakes;
use crate::settings::TopLevelKeys;
use crate::written::{Origin, Written};

#[derive(Clone, Debug, Default)]
pub struct BindingsConfig {
    /// The path of the user's own type for each number that Rust lacks.
    pub types: SortedMap<Scalar, String>,
    pub families: Vec<Family>,
    /// Whether shaders get code for these crates.
    pub wgpu: bool,
    pub bytemuck: bool,
}

/// Kernels whose names differ in the names of types, as `cast_{From}_{To}` describes them.
#[derive(Clone, Debug)]
pub struct Family {
    pub name: String,
    pub pattern: Written<String>,
    /// The names in braces. There is at least one.
    pub parameters: Vec<String>,
    /// The text around them, so one more than there are parameters.
    pub literals: Vec<String>,
}

impl BindingsConfig {
    /// The numbers that a user can give a type for.
    pub const MAPPABLE: [Scalar; 4] = [Scalar::F16, Scalar::Bf16, Scalar::F8E4M3, Scalar::F8E5M2];

    pub(crate) fn check(general: &TopLevelKeys, mistakes: &mut Mistakes) -> Self {
        let mut types = SortedMap::new();
        for (name, path) in general.types.as_slice() {
            if let Some((scalar, path)) = mistakes.value_of(mapped(name, path)) {
                types.insert(scalar, path);
            }
        }
        let mut families = Vec::new();
        for (name, pattern) in general.families.as_slice() {
            if let Some(family) = mistakes.value_of(Family::parse(name, pattern)) {
                families.push(family);
            }
        }
        let wgpu = general.wgpu.unwrap_or(false);
        let bytemuck = general.bytemuck.unwrap_or(false);
        Self { types, families, wgpu, bytemuck }
    }
}

/// One entry of `[types]`: the number type that is called `name`, and the path of the user's type.
fn mapped(name: &str, path: &Written<String>) -> Result<(Scalar, String)> {
    let mut names = Vec::new();
    for scalar in &BindingsConfig::MAPPABLE {
        names.push(scalar.as_str());
    }
    let scalar = match UnknownName::find("number type", name, &names) {
        Ok(at) => BindingsConfig::MAPPABLE[at],
        Err(unknown) => return Err(path.origin.unknown_name(&unknown)),
    };
    let relative = path.value.trim_start_matches("::");
    let Some(absolute) = absolute_path(relative) else {
        let error = path.origin.mistake(format!("`{relative}` is not the full path of a type"));
        return Err(error.help("write a path such as `half::f16`, or one from `crate`"));
    };
    Ok((scalar, absolute))
}

/// The generated code lies in modules of its own, so it needs a path that holds from anywhere.
fn absolute_path(path: &str) -> Option<String> {
    for part in path.split("::") {
        if !is_identifier(part) {
            return None;
        }
    }
    if path == "u8" || path == "u16" {
        return Some(format!("::core::primitive::{path}"));
    }
    match path.split_once("::")?.0 {
        "crate" => Some(path.to_owned()),
        "self" | "super" => None,
        _ => Some(format!("::{path}")),
    }
}

impl Family {
    fn parse(name: &str, pattern: &Written<String>) -> Result<Self> {
        let refuse = |why: &str| {
            let error = pattern.origin.mistake(format!("the family `{name}` {why}"));
            error.help("write it as `affine = \"affine_{T}\"` or `cast = \"cast_{From}_{To}\"`")
        };
        if !is_identifier(name) {
            return Err(refuse("needs a name that a method can have"));
        }
        let mut pieces = pattern.value.split('{');
        let mut literals = vec![pieces.next().unwrap_or_default().to_owned()];
        let mut parameters = Vec::new();
        for piece in pieces {
            let Some((parameter, literal)) = piece.split_once('}') else {
                return Err(refuse("has an open `{`"));
            };
            let is_name = is_identifier(parameter) && parameter.as_bytes()[0].is_ascii_uppercase();
            let parameter = parameter.to_owned();
            if !is_name || parameter == "Self" || parameters.contains(&parameter) {
                return Err(refuse(&format!("cannot have `{parameter}` as a type parameter")));
            }
            parameters.push(parameter);
            literals.push(literal.to_owned());
        }
        let most = limits::FAMILY_PARAMETERS;
        if parameters.is_empty() || parameters.len() > most {
            return Err(refuse(&format!("needs 1 to {most} type parameters in braces")));
        }
        Ok(Self { name: name.to_owned(), pattern: pattern.clone(), parameters, literals })
    }
}

/// An instance is put into C++ as one expression, which it must not be able to end.
pub(super) fn check_instances(
    instances: &SortedMap<String, String>,
    origin: &Origin,
) -> Result<()> {
    const HELP: &str = "write `instantiate = { scale_f32 = \"scale<float, 256>\" }`";
    let is_allowed = |c: char| c.is_alphanumeric() || " _:<>,()[]*&+-|.'".contains(c);
    let mut mistakes = Mistakes::default();
    for (name, instance) in instances.as_slice() {
        let title = if !is_identifier(name) {
            format!("`{name}` cannot be the name of a kernel")
        } else if instance.trim().is_empty() || !instance.chars().all(is_allowed) {
            format!("`{}` is not an instance of a template", instance.escape_debug())
        } else {
            continue;
        };
        mistakes.add(origin.mistake(title).help(HELP));
    }
    mistakes.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(text: &str) -> Written<String> {
        Written::in_builder(text.to_owned())
    }

    #[test]
    fn a_mapped_type_is_a_full_path_and_nothing_else() {
        let path = |text| mapped("BF16", &written(text)).ok().map(|(_, path)| path);
        assert_eq!(path("half::bf16").unwrap(), "::half::bf16");
        let in_crate = ["crate", "a", "Half"].join("::");
        assert_eq!(path(&in_crate).unwrap(), in_crate);
        assert_eq!(path("u16").unwrap(), "::core::primitive::u16");
        for text in ["", "bf16", "super::Half", "a::b; fn evil() {}", "a::b<c>", "a::"] {
            assert_eq!(path(text), None, "{text}");
        }
        let unknown = mapped("f32", &written("a::b")).unwrap_err().to_string();
        assert!(unknown.contains("unknown number type `f32`"), "{unknown}");
    }

    #[test]
    fn a_pattern_has_distinct_type_parameters() {
        let family = Family::parse("cast", &written("cast_{From}_{To}")).unwrap();
        assert_eq!(
            (family.parameters.join(" "), family.literals.join("|")),
            ("From To".into(), "cast_|_|".into())
        );
        for pattern in
            ["cast", "cast_{T", "cast_{}", "cast_{t}", "{T}_{T}", "{Self}", "{A}{B}{C}{D}{E}"]
        {
            assert!(Family::parse("cast", &written(pattern)).is_err(), "{pattern}");
        }
    }

    #[test]
    fn an_instance_cannot_leave_its_expression() {
        let check = |name: &str, text: &str| {
            check_instances(&[(name.into(), text.into())].into(), &Origin::Builder)
        };
        assert!(check("scale_f32", "ns::scale<const float*, 8 * 32, 'x'>").is_ok());
        for (name, text) in
            [("a b", "k<int>"), ("k", ""), ("k", "k<int>; }"), ("k", "k\n#x"), ("k", "k /*")]
        {
            assert!(check(name, text).is_err(), "{name} = {text}");
        }
    }
}
