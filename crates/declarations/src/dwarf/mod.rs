//! Reads DWARF: a host object's, which GCC or clang wrote, or that in nvcc's PTX.

mod constants;
mod cursor;
mod entries;
mod ptx_sections;

use std::collections::HashMap;

use elf::ElfBytes;
use elf::abi::{EI_DATA, ELFDATA2MSB, SHN_UNDEF, STB_GLOBAL, STT_FUNC};
use elf::endian::AnyEndian;
use elf::parse::ParseError;
use kernelsmith_inspect::Malformed;
use kernelsmith_model::{Scalar, SortedMap, SortedSet, Type};

use self::constants::{at, tag};
use self::entries::Entry;
use crate::graph::{
    Body, Declarations, Encoding, Function, Id, Member, Node, NodeBuilder, Parameter, Record, Role,
    VARIADIC, VOID, base_type, is_users_c_symbol,
};

/// How GCC spells an integer in a template's arguments, and how the other compilers do.
const SPELLINGS: &[(&str, &str)] = &[
    ("long long unsigned int", "unsigned long long"),
    ("long unsigned int", "unsigned long"),
    ("short unsigned int", "unsigned short"),
    ("long int", "long"),
    ("short int", "short"),
];

/// The functions with C linkage that `object` defines, apart from the host's stand-ins for `kernels`.
pub fn read(object: &[u8], kernels: &SortedSet<&str>) -> Result<Declarations, Malformed> {
    let file = ElfBytes::<AnyEndian>::minimal_parse(object).map_err(Malformed::new)?;
    if object[EI_DATA] == ELFDATA2MSB {
        return Err(Malformed::new(ParseError::UnsupportedElfEndianness(ELFDATA2MSB)));
    }
    let mut wanted = c_functions(&file, kernels)?;
    if wanted.is_empty() {
        return Ok(Declarations::default());
    }
    let unit = Unit { entries: entries::of_object(&file)? };
    let mut functions = Vec::new();
    for definition in &unit.entries {
        if !is_function_definition(definition) {
            continue;
        }
        let declaration = unit.follow(definition, at::SPECIFICATION).unwrap_or(definition);
        let symbol = declaration.text(at::LINKAGE_NAME).or_else(|| declaration.text(at::NAME));
        if let Some(symbol) = symbol
            && wanted.remove(symbol.as_str())
            && !unit.is_device_function(definition)
        {
            functions.push((symbol, unit.function(definition, declaration)));
        }
    }
    if let Some(symbol) = wanted.first() {
        return Err(Malformed(format!("its debug information lacks `{symbol}`")));
    }
    let functions = SortedMap::from_iter(functions);
    Ok(Declarations { nodes: unit.nodes(), functions, ..Declarations::default() })
}

/// The symbols of the user's functions with C linkage, apart from `kernels`.
fn c_functions<'a>(
    file: &ElfBytes<'a, AnyEndian>,
    kernels: &SortedSet<&str>,
) -> Result<SortedSet<&'a str>, Malformed> {
    let Some((symbols, names)) = file.symbol_table().map_err(Malformed::new)? else {
        return Ok(SortedSet::new());
    };
    let mut functions = Vec::new();
    for symbol in symbols {
        // A weak function comes from a header, as NVTX's do, and may not be in the next build.
        if symbol.st_shndx != SHN_UNDEF
            && symbol.st_symtype() == STT_FUNC
            && symbol.st_bind() == STB_GLOBAL
            && let Ok(name) = names.get(symbol.st_name as usize)
            && is_users_c_symbol(name)
            && !kernels.contains(name)
        {
            functions.push(name);
        }
    }
    Ok(SortedSet::from_iter(functions))
}

/// All functions and variables of PTX that has debug information. Its records lack their namespaces.
pub(crate) fn read_ptx(ptx: &str) -> Result<Declarations, Malformed> {
    let info = ptx_sections::bytes(ptx, ".debug_info")?;
    let abbreviations = ptx_sections::bytes(ptx, ".debug_abbrev")?;
    if info.is_empty() {
        return Ok(Declarations::default());
    }
    let unit = Unit { entries: entries::of_sections(&info, &abbreviations)? };
    let mut functions = Vec::new();
    let mut variables = Vec::new();
    for entry in &unit.entries {
        let symbol = entry.text(at::MIPS_LINKAGE_NAME).or_else(|| entry.text(at::LINKAGE_NAME));
        let Some(symbol) = symbol else { continue };
        if is_function_definition(entry) {
            functions.push((symbol, unit.function(entry, entry)));
        } else if entry.tag == tag::VARIABLE {
            variables.push((symbol, type_of(entry)));
        }
    }
    Ok(Declarations {
        nodes: unit.nodes(),
        functions: SortedMap::from_iter(functions),
        variables: SortedMap::from_iter(variables),
        instances: SortedMap::new(),
    })
}

fn is_function_definition(entry: &Entry<'_>) -> bool {
    entry.tag == tag::SUBPROGRAM && !entry.has(at::DECLARATION)
}

fn type_of(entry: &Entry<'_>) -> Id {
    entry.number(at::TYPE).and_then(|id| id.try_into().ok()).unwrap_or(VOID)
}

/// A compilation unit. The id of a type is the offset of its entry.
struct Unit<'a> {
    entries: Vec<Entry<'a>>,
}

impl<'a> Unit<'a> {
    fn nodes(&self) -> HashMap<Id, Node> {
        let mut builder = NodeBuilder::default();
        for entry in &self.entries {
            if let Some(node) = self.node(entry, &mut builder) {
                builder.nodes.insert(entry.offset, node);
            }
        }
        builder.nodes
    }

    /// The entry that `attribute` of `entry` refers to.
    fn follow(&self, entry: &Entry<'a>, attribute: u64) -> Option<&Entry<'a>> {
        let offset = usize::try_from(entry.number(attribute)?).ok()?;
        let index = self.entries.binary_search_by(|other| other.offset.cmp(&offset)).ok()?;
        Some(&self.entries[index])
    }

    fn children(&self, entry: &Entry<'a>) -> Vec<&Entry<'a>> {
        let mut children = Vec::with_capacity(entry.children.len());
        for &index in &entry.children {
            children.push(&self.entries[index]);
        }
        children
    }

    /// The types below `entry`, through pointers, qualifiers and typedefs.
    fn layers(&self, entry: &Entry<'a>) -> Vec<&Entry<'a>> {
        let mut layers = Vec::new();
        let mut next = self.follow(entry, at::TYPE);
        while let Some(layer) = next
            && layers.len() < Type::MAX_DEPTH
        {
            layers.push(layer);
            next = self.follow(layer, at::TYPE);
        }
        layers
    }

    /// nvcc leaves a `__device__` function in the host's code, with a variable `___` in its body.
    fn is_device_function(&self, function: &Entry<'a>) -> bool {
        let is_marker = |entry: &Entry<'a>| entry.text(at::NAME).as_deref() == Some("___");
        for child in self.children(function) {
            if is_marker(child) || self.children(child).into_iter().any(is_marker) {
                return true;
            }
        }
        false
    }

    fn function(&self, definition: &Entry<'a>, declaration: &Entry<'a>) -> Function {
        let mut parameters = Vec::new();
        let mut obstacle = None;
        for child in self.children(definition) {
            match child.tag {
                tag::PARAMETER => {
                    parameters.push(Parameter { name: child.text(at::NAME), of: type_of(child) });
                }
                tag::ELLIPSIS => obstacle = Some(VARIADIC),
                _ => {}
            }
        }
        Function { parameters, returns: type_of(declaration), obstacle, location: None }
    }

    /// The name with those of the namespaces and records around it, and with integers spelt as
    /// the other compilers do.
    fn qualified(&self, entry: &Entry<'a>) -> Option<String> {
        let entry = self.follow(entry, at::SPECIFICATION).unwrap_or(entry);
        let mut name = entry.text(at::NAME)?;
        let mut next = entry.parent;
        while let Some(index) = next {
            let scope = &self.entries[index];
            if scope.tag == tag::UNIT {
                break;
            }
            if let Some(outer) = scope.text(at::NAME) {
                name = format!("{outer}::{name}");
            }
            next = scope.parent;
        }
        if name.contains('<') {
            for &(of_gcc, usual) in SPELLINGS {
                name = name.replace(of_gcc, usual);
            }
        }
        Some(name)
    }

    /// `None` if `entry` is no type, or lacks something.
    fn node(&self, entry: &Entry<'a>, builder: &mut NodeBuilder) -> Option<Node> {
        let of = type_of(entry);
        Some(match entry.tag {
            tag::BASE => {
                base_type(&entry.text(at::NAME)?, encoding(entry), entry.number(at::BYTE_SIZE)?)
            }
            tag::POINTER => Node::Pointer(of),
            tag::REFERENCE | tag::RVALUE_REFERENCE => Node::Reference(of),
            tag::UNSPECIFIED if entry.text(at::NAME).as_deref() == Some("void") => Node::Void,
            tag::UNSPECIFIED => Node::Pointer(VOID),
            tag::MEMBER_POINTER => {
                let is_method = self.follow(entry, at::TYPE)?.tag == tag::SUBROUTINE;
                Node::Bytes { size: if is_method { 16 } else { 8 }, align: 8 }
            }
            tag::CONST => Node::Const(of),
            tag::TYPEDEF | tag::VOLATILE | tag::RESTRICT => {
                Node::Alias { name: self.qualified(entry), of }
            }
            tag::ARRAY => self.array(entry, builder)?,
            tag::ENUMERATION => self.enumeration(entry)?,
            tag::STRUCTURE | tag::CLASS | tag::UNION => self.record(entry),
            _ => return None,
        })
    }

    fn array(&self, entry: &Entry<'a>, builder: &mut NodeBuilder) -> Option<Node> {
        let mut lengths = Vec::new();
        for range in self.children(entry) {
            lengths.push(length_of(range));
        }
        let (&length, inner_lengths) = lengths.split_first()?;
        let of = builder.add_inner_arrays(type_of(entry), inner_lengths);
        if !entry.has(at::VECTOR) {
            return Some(Node::Array { of, length });
        }
        let element_size =
            self.layers(entry).iter().find_map(|layer| layer.number(at::BYTE_SIZE))?;
        let size = entry.number(at::BYTE_SIZE).unwrap_or(element_size.saturating_mul(length));
        Some(Node::Vector { of, length, size })
    }

    fn enumeration(&self, entry: &Entry<'a>) -> Option<Node> {
        let is_signed =
            self.layers(entry).last().is_none_or(|base| encoding(base) == Encoding::Signed);
        let integer = Scalar::integer(entry.number(at::BYTE_SIZE)?, is_signed)?;
        let mut values = Vec::new();
        for enumerator in self.children(entry) {
            if let Some(name) = enumerator.text(at::NAME)
                && let Some(value) = enumerator.number(at::CONST_VALUE)
            {
                values.push((name, value.cast_signed()));
            }
        }
        Some(Node::Enum { name: self.qualified(entry), integer, values })
    }

    fn record(&self, entry: &Entry<'a>) -> Node {
        let mut members = Vec::new();
        for child in self.children(entry) {
            if let Some(member) = member(child) {
                members.push(member);
            }
        }
        let body = match entry.number(at::BYTE_SIZE) {
            // nvcc gives a record that is only declared the size 0.
            Some(0) if members.is_empty() => None,
            Some(size) if !entry.has(at::DECLARATION) => {
                Some(Body { members, size, ..Body::default() })
            }
            _ => None,
        };
        Node::Record(Record {
            name: self.qualified(entry),
            is_union: entry.tag == tag::UNION,
            body,
        })
    }
}

/// The length of one dimension of an array.
fn length_of(range: &Entry<'_>) -> u64 {
    if let Some(count) = range.number(at::COUNT) {
        return count;
    }
    range.number(at::UPPER_BOUND).map_or(0, |bound| bound.wrapping_add(1))
}

fn encoding(entry: &Entry<'_>) -> Encoding {
    match entry.number(at::ENCODING) {
        Some(2) => Encoding::Boolean,
        Some(3) => Encoding::Complex,
        Some(4) => Encoding::Float,
        Some(5 | 6) => Encoding::Signed,
        _ => Encoding::Unsigned,
    }
}

fn member(entry: &Entry<'_>) -> Option<Member> {
    let role = match entry.tag {
        tag::INHERITANCE if !entry.has(at::VIRTUALITY) => Role::Base,
        tag::MEMBER if entry.has(at::ARTIFICIAL) => Role::Hidden,
        tag::MEMBER if !entry.has(at::DECLARATION) => {
            entry.text(at::NAME).map_or(Role::Anonymous, Role::Field)
        }
        _ => return None,
    };
    let bits = entry.number(at::BIT_SIZE);
    Some(Member { role, of: type_of(entry), bit_offset: bit_offset(entry), bits })
}

fn bit_offset(member: &Entry<'_>) -> u64 {
    if let Some(offset) = member.number(at::DATA_BIT_OFFSET) {
        return offset;
    }
    let start = member.number(at::MEMBER_LOCATION).unwrap_or(0).wrapping_mul(8);
    // The older form of a bit-field counts from the top bit of its unit, and may be negative.
    if let Some(unit_size) = member.number(at::BYTE_SIZE)
        && let Some(from_top) = member.number(at::BIT_OFFSET)
        && let Some(width) = member.number(at::BIT_SIZE)
    {
        let in_unit = unit_size.wrapping_mul(8).wrapping_sub(from_top).wrapping_sub(width);
        return start.wrapping_add(in_unit);
    }
    start
}
