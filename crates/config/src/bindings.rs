//! The settings of the generated types and launches: `[types]`, `[families]` and `instantiate`.

use kernelsmith_model::{Error, Result, Scalar, SortedMap, UnknownName};

use crate::{Origin, Written, is_identifier};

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

    pub fn check(
        types: &SortedMap<String, Written<String>>,
        families: &SortedMap<String, Written<String>>,
    ) -> Result<Self> {
        let (types, families) = Error::both(
            Error::gather(types.iter().map(|(name, path)| mapped(name, path))),
            Error::gather(families.iter().map(|(name, pattern)| Family::parse(name, pattern))),
        )?;
        Ok(Self { types: types.into_iter().collect(), families, ..Self::default() })
    }
}

/// The path is absolute, since the generated code lies in modules of its own.
fn mapped(
    name: &str,
    Written { value: path, origin }: &Written<String>,
) -> Result<(Scalar, String)> {
    let at = UnknownName::find("number type", name, &BindingsConfig::MAPPABLE.map(Scalar::as_str))
        .map_err(|unknown| origin.mistake(unknown.problem()).help(unknown.help()))?;
    let relative = path.trim_start_matches("::");
    let path = match relative.split("::").collect::<Vec<_>>()[..] {
        ref parts if !parts.iter().copied().all(is_identifier) => None,
        ["u8" | "u16"] => Some(format!("::core::primitive::{relative}")),
        ["crate", _, ..] => Some(relative.to_owned()),
        [_] | ["self" | "super", ..] => None,
        _ => Some(format!("::{relative}")),
    };
    let refusal = || {
        let error = origin.mistake(format!("`{relative}` is not the full path of a type"));
        error.help("write a path such as `half::f16`, or one from `crate`")
    };
    Ok((BindingsConfig::MAPPABLE[at], path.ok_or_else(refusal)?))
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
        let mut literals = Vec::from_iter(pieces.next().map(str::to_owned));
        let mut parameters = Vec::new();
        for piece in pieces {
            let (parameter, literal) =
                piece.split_once('}').ok_or_else(|| refuse("has an open `{`"))?;
            let is_name = is_identifier(parameter) && parameter.starts_with(char::is_uppercase);
            if !is_name || parameter == "Self" || parameters.iter().any(|it| it == parameter) {
                return Err(refuse(&format!("cannot have `{parameter}` as a type parameter")));
            }
            parameters.push(parameter.to_owned());
            literals.push(literal.to_owned());
        }
        if !(1..=kernelsmith_model::limits::FAMILY_PARAMETERS).contains(&parameters.len()) {
            let most = kernelsmith_model::limits::FAMILY_PARAMETERS;
            return Err(refuse(&format!("needs 1 to {most} type parameters in braces")));
        }
        Ok(Self { name: name.to_owned(), pattern: pattern.clone(), parameters, literals })
    }
}

/// An instance is put into C++ as one expression, which it must not be able to end.
pub(crate) fn check_instances(
    instances: &SortedMap<String, String>,
    origin: &Origin,
) -> Result<()> {
    Error::all(instances.iter().filter_map(|(name, instance)| {
        let is_allowed = |it: char| it.is_alphanumeric() || " _:<>,()[]*&+-|.'".contains(it);
        let title = if !is_identifier(name) {
            format!("`{name}` cannot be the name of a kernel")
        } else if instance.trim().is_empty() || !instance.chars().all(is_allowed) {
            format!("`{}` is not an instance of a template", instance.escape_debug())
        } else {
            return None;
        };
        Some(
            origin
                .mistake(title)
                .help("write `instantiate = { scale_f32 = \"scale<float, 256>\" }`"),
        )
    }))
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
