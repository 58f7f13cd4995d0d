//! How two interfaces of one module differ.

use crate::{
    Argument, Binding, Definition, DeviceVariable, HostFunction, Interface, Layout, SortedMap,
    Type, sorted,
};

/// Something that two interfaces declare in different ways.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// The name of the kernel, variable, function or type.
    pub name: String,
    /// The signature, or the first field or enumerator that differs, in the one interface.
    pub before: String,
    /// The same in the other interface.
    pub after: String,
}

impl Interface {
    /// What both interfaces have, with other types. An argument's name is no part of its type.
    pub fn differences(&self, after: &Self) -> Vec<Difference> {
        let mut found = Vec::new();
        compare(&self.types, &after.types, &mut found);
        // A struct's size changes that of the structs around it, so the causes come first.
        let order: SortedMap<&str, usize> = self.inside_out().into_iter().zip(0..).collect();
        sorted::sort_by_key(&mut found, |difference| order.get(difference.name.as_str()).copied());

        compare(&self.kernels, &after.kernels, &mut found);
        compare(&self.variables, &after.variables, &mut found);
        compare(&self.functions, &after.functions, &mut found);
        compare(&self.blocks, &after.blocks, &mut found);
        compare(&self.resources, &after.resources, &mut found);
        found
    }
}

fn compare<T: Declared>(
    before: &SortedMap<String, T>,
    after: &SortedMap<String, T>,
    found: &mut Vec<Difference>,
) {
    for (name, old) in before {
        if let Some(new) = after.get(name)
            && let Some((before, after)) = old.contrast(new)
        {
            found.push(Difference { name: name.clone(), before, after });
        }
    }
}

/// Something that an interface declares.
trait Declared {
    /// If the two differ, how each is to be shown.
    fn contrast(&self, other: &Self) -> Option<(String, String)>;
}

impl Declared for Vec<Argument> {
    fn contrast(&self, other: &Self) -> Option<(String, String)> {
        if have_same_types(self, other) {
            return None;
        }
        Some((Interface::signature(self), Interface::signature(other)))
    }
}

impl Declared for Type {
    fn contrast(&self, other: &Self) -> Option<(String, String)> {
        if self == other { None } else { Some((self.to_string(), other.to_string())) }
    }
}

impl Declared for DeviceVariable {
    fn contrast(&self, other: &Self) -> Option<(String, String)> {
        self.ty.contrast(&other.ty)
    }
}

impl Declared for HostFunction {
    fn contrast(&self, other: &Self) -> Option<(String, String)> {
        if self.returns == other.returns && have_same_types(&self.arguments, &other.arguments) {
            return None;
        }
        Some((describe_function(self), describe_function(other)))
    }
}

impl Declared for Binding {
    fn contrast(&self, other: &Self) -> Option<(String, String)> {
        let own = describe_binding(self);
        let other = describe_binding(other);
        if own == other { None } else { Some((own, other)) }
    }
}

/// Shows the first field or enumerator that differs, or else the whole type.
impl Declared for Definition {
    fn contrast(&self, other: &Self) -> Option<(String, String)> {
        if self == other {
            return None;
        }
        let mut at = 0;
        loop {
            match (describe_member(self, at), describe_member(other, at)) {
                (None, None) => return Some((describe_whole(self), describe_whole(other))),
                (own, other) if own == other => at += 1,
                (own, other) => {
                    let nothing = || "nothing".to_owned();
                    return Some((own.unwrap_or_else(nothing), other.unwrap_or_else(nothing)));
                }
            }
        }
    }
}

fn have_same_types(a: &[Argument], b: &[Argument]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.ty == b.ty)
}

fn describe_function(function: &HostFunction) -> String {
    let arguments = Interface::signature(&function.arguments);
    match &function.returns {
        Type::Void => arguments,
        result => format!("{arguments} -> {result}"),
    }
}

/// What a layout says of a descriptor: `read sampled-image 2d float at set 0, binding 1`.
fn describe_binding(binding: &Binding) -> String {
    let mut words = vec![binding.access.to_string(), binding.kind.to_string()];
    if let Some(texture) = &binding.texture {
        words.push(texture.dimension.to_string());
        words.push(texture.sample_type.to_string());
        if texture.multisampled {
            words.push("multisampled".to_owned());
        }
        if let Some(format) = &texture.format {
            words.push(format.clone());
        }
    }
    if let Some(sampler) = binding.sampler {
        words.push(sampler.to_string());
    }
    match binding.count {
        Some(1) => {}
        Some(count) => words.push(format!("[{count}]")),
        None => words.push("[]".to_owned()),
    }
    format!("{} at set {}, binding {}", words.join(" "), binding.set, binding.binding)
}

fn describe_member(definition: &Definition, at: usize) -> Option<String> {
    if let Definition::Enum(enumeration) = definition {
        let (name, value) = enumeration.values.get(at)?;
        return Some(format!("{name} = {value}"));
    }
    Some(definition.fields().get(at)?.to_string())
}

fn describe_whole(definition: &Definition) -> String {
    if let Definition::Enum(enumeration) = definition {
        return format!("an enum of {}", enumeration.integer);
    }
    let Layout { size, align } = definition.layout();
    format!("{size} bytes aligned to {align}")
}
