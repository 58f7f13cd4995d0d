//! The settings of the generated types and launches: `[types]`, `[derives]`, `[families]` and `instantiate`.

use kernelsmith_model::{Result, Scalar, SortedMap, limits};

use crate::glob::Globs;
use crate::identifier::is_identifier;
use crate::mistakes::Mistakes;
use crate::settings::TopLevelKeys;
use crate::written::{Origin, Written};

#[derive(Clone, Debug, Default)]
pub struct BindingsConfig {
    /// The path of the user's own type for each number that Rust lacks.
    pub types: SortedMap<Scalar, String>,
    /// The same for structs, unions and enums, by their names in the source.
    pub named_types: SortedMap<String, Written<String>>,
    /// Which structs derive what, beside the usual traits.
    derives: Vec<(Globs, Vec<String>)>,
    pub families: Vec<Family>,
    /// Whether shaders get code for these crates.
    pub wgpu: bool,
    pub bytemuck: bool,
}

/// Kernels whose names differ in types and operations, as `cast_{From}_{To}` or `{op}_{T}` describes them.
#[derive(Clone, Debug)]
pub struct Family {
    pub name: String,
    pub pattern: Written<String>,
    /// The names in braces that stand for types.
    pub parameters: Vec<String>,
    /// Those that stand for operations.
    pub operations: Vec<String>,
    /// What each pair of braces matches. There is at least one.
    pub holes: Vec<Hole>,
    /// The text around them, so one more than there are holes.
    pub literals: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Hole {
    Type,
    /// One of these words, or any if there are none.
    Operation(Vec<String>),
}

impl BindingsConfig {
    /// The numbers that a user can give a type for.
    pub const MAPPABLE: [Scalar; 4] = [Scalar::F16, Scalar::Bf16, Scalar::F8E4M3, Scalar::F8E5M2];

    pub(crate) fn check(general: &TopLevelKeys, mistakes: &mut Mistakes) -> Self {
        let mut types = SortedMap::new();
        let mut named_types = SortedMap::new();
        for (name, path) in general.types.as_slice() {
            let Some(path) = mistakes.value_of(mapped(name, path)) else { continue };
            let is_named = |scalar: &&Scalar| scalar.as_str().eq_ignore_ascii_case(name);
            if let Some(&scalar) = Self::MAPPABLE.iter().find(is_named) {
                types.insert(scalar, path.value);
            } else {
                named_types.insert(name.clone(), path);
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
        let derives = check_derives(general, mistakes);
        Self { types, named_types, derives, families, wgpu, bytemuck }
    }

    /// What the struct with this name is to derive beside the usual traits, each once.
    pub fn derives_of(&self, name: &str) -> Vec<&str> {
        let mut all = Vec::new();
        for (structs, derives) in &self.derives {
            for derive in derives {
                if structs.matches(name) && !all.contains(&derive.as_str()) {
                    all.push(derive.as_str());
                }
            }
        }
        all
    }
}

fn check_derives(general: &TopLevelKeys, mistakes: &mut Mistakes) -> Vec<(Globs, Vec<String>)> {
    const USUAL: &[&str] = &["Clone", "Copy", "Debug", "Default", "PartialEq"];
    let mut checked = Vec::new();
    for (glob, written) in general.derives.as_slice() {
        let Some(first) = written.first() else { continue };
        let mut derives = Vec::new();
        for Written { value, origin } in written {
            match absolute_path(value) {
                _ if USUAL.contains(&value.as_str()) => {}
                _ if is_identifier(value) => derives.push(value.clone()),
                Some(path) => derives.push(path),
                None => {
                    let error =
                        origin.mistake(format!("`{value}` is not the name of a derive macro"));
                    mistakes.add(error.help("write one such as `Hash` or `serde::Serialize`"));
                }
            }
        }
        let structs = Globs::on_names(&[first.with(glob.clone())]);
        checked.push((mistakes.value_of(structs).unwrap_or_default(), derives));
    }
    checked
}

/// The user's type for what the source calls `name`.
fn mapped(name: &str, path: &Written<String>) -> Result<Written<String>> {
    if Scalar::named(name).is_some_and(|scalar| !BindingsConfig::MAPPABLE.contains(&scalar)) {
        return Err(path
            .origin
            .mistake(format!("`{name}` is Rust's own, and takes no other type")));
    }
    let Some((absolute, "")) = absolute_type(&path.value, 0) else {
        let error = path.origin.mistake(format!("`{}` is not the full path of a type", path.value));
        return Err(error.help("write a path such as `half::f16`, or one from `crate`"));
    };
    Ok(path.with(absolute))
}

/// The type that `text` starts with, and what follows it. It may be an array, or have arguments.
fn absolute_type(text: &str, depth: usize) -> Option<(String, &str)> {
    const MOST_LEVELS: usize = 8;
    let text = text.trim_start();
    if depth > MOST_LEVELS {
        return None;
    }
    if let Some(inner) = text.strip_prefix('[') {
        let (element, rest) = absolute_type(inner, depth + 1)?;
        let (length, rest) = rest.strip_prefix(';')?.split_once(']')?;
        let length: u64 = length.trim().parse().ok()?;
        return Some((format!("[{element}; {length}]"), rest.trim_start()));
    }
    let (path, mut rest) = text.split_at(text.find(['<', '>', ',', ';']).unwrap_or(text.len()));
    let path = path.trim_end();
    let is_constant = depth > 0 && path.parse::<u64>().is_ok();
    let mut absolute = if is_constant { path.to_owned() } else { absolute_path(path)? };
    if rest.starts_with('<') {
        while !rest.starts_with('>') {
            let (argument, after) = absolute_type(rest.strip_prefix(['<', ','])?, depth + 1)?;
            absolute.push_str(&rest[..1]);
            absolute.push_str(&argument);
            rest = after;
        }
        absolute.push('>');
        rest = rest[1..].trim_start();
    }
    Some((absolute, rest))
}

/// The generated code lies in modules of its own, so it needs a path that holds from anywhere.
fn absolute_path(path: &str) -> Option<String> {
    let path = path.trim_start_matches("::");
    for part in path.split("::") {
        if !is_identifier(part) {
            return None;
        }
    }
    if let Some(scalar) = Scalar::named(path) {
        let is_primitive = scalar != Scalar::Char && !BindingsConfig::MAPPABLE.contains(&scalar);
        return is_primitive.then(|| format!("::core::primitive::{path}"));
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
            error.help("write it as `affine = \"affine_{T}\"`, `cast = \"cast_{From}_{To}\"` or `binary = \"{op:add|mul}_{T}\"`")
        };
        if !is_identifier(name) {
            return Err(refuse("needs a name that a method can have"));
        }
        let mut pieces = pattern.value.split('{');
        let mut literals = vec![pieces.next().unwrap_or_default().to_owned()];
        let mut parameters = Vec::new();
        let mut operations = Vec::new();
        let mut holes = Vec::new();
        for piece in pieces {
            let Some((inside, literal)) = piece.split_once('}') else {
                return Err(refuse("has an open `{`"));
            };
            let refused = || refuse(&format!("cannot have `{inside}` in braces"));
            let (parameter, hole) = Hole::parse(inside).ok_or_else(refused)?;
            let names = if hole == Hole::Type { &mut parameters } else { &mut operations };
            if names.contains(&parameter) {
                return Err(refused());
            }
            names.push(parameter);
            holes.push(hole);
            literals.push(literal.to_owned());
        }
        let most = limits::FAMILY_PARAMETERS;
        if holes.is_empty() || holes.len() > most {
            return Err(refuse(&format!("needs 1 to {most} types and operations in braces")));
        }
        let pattern = pattern.clone();
        Ok(Self { name: name.to_owned(), pattern, parameters, operations, holes, literals })
    }
}

impl Hole {
    /// `T` is a type. `op` is any operation, and `op: add|mul` one of those. Also returns the name.
    fn parse(text: &str) -> Option<(String, Self)> {
        let (name, list) =
            text.split_once(':').map_or((text, None), |(name, list)| (name, Some(list)));
        if !is_identifier(name) || name == "Self" {
            return None;
        }
        if name.starts_with(|first: char| first.is_ascii_uppercase()) {
            return list.is_none().then(|| (name.to_owned(), Self::Type));
        }
        let mut words = Vec::new();
        if let Some(list) = list {
            for word in list.split('|') {
                let word = word.trim();
                if word.is_empty() || !is_identifier(&format!("a{word}")) {
                    return None;
                }
                words.push(word.to_owned());
            }
        }
        Some((name.to_owned(), Self::Operation(words)))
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
        let path = |text| mapped("BF16", &written(text)).ok().map(|path| path.value);
        assert_eq!(path("half::bf16").unwrap(), "::half::bf16");
        let in_crate = ["crate", "a", "Half"].join("::");
        assert_eq!(path(&in_crate).unwrap(), in_crate);
        assert_eq!(path("u16").unwrap(), "::core::primitive::u16");
        assert_eq!(
            path("a::b<[u8; 4], c::d<2>>").unwrap(),
            "::a::b<[::core::primitive::u8; 4],::c::d<2>>"
        );
        for text in [
            "",
            "a::b<",
            "a::b<u8> x",
            "[u8; N]",
            "bf16",
            "super::Half",
            "a::b; fn evil() {}",
            "a::b<c>",
            "a::",
        ] {
            assert_eq!(path(text), None, "{text}");
        }
        let unknown = mapped("f32", &written("a::b")).unwrap_err().to_string();
        assert!(unknown.contains("`f32` is Rust's own"), "{unknown}");
    }

    #[test]
    fn a_pattern_has_distinct_type_parameters() {
        let family = Family::parse("cast", &written("cast_{From}_{To}")).unwrap();
        assert_eq!(
            (family.parameters.join(" "), family.literals.join("|")),
            ("From To".into(), "cast_|_|".into())
        );
        let family = Family::parse("binary", &written("{op: add | mul}_{T}")).unwrap();
        assert_eq!(family.holes, [Hole::Operation(vec!["add".into(), "mul".into()]), Hole::Type]);
        for pattern in [
            "cast",
            "cast_{T",
            "cast_{}",
            "{T:f32}",
            "{op:}",
            "{op:a|}",
            "{op}{op}",
            "{T}_{T}",
            "{Self}",
            "{A}{B}{C}{D}{E}",
        ] {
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
