//! Reads DWARF: a host object's, which GCC or clang wrote, or that in nvcc's PTX.

mod entries;
mod ptx_sections;

use std::collections::HashMap;

use elf::ElfBytes;
use elf::abi::{SHN_UNDEF, STB_GLOBAL, STT_FUNC};
use elf::endian::LittleEndian;
use kernelsmith_inspect::Malformed;
use kernelsmith_model::{Scalar, SortedSet, Type};

use self::entries::Entry;
use crate::{
    Body, Declarations, Encoding, Function, Id, Member, Node, Record, Role, VARIADIC, VOID,
    base_type,
};

mod tag {
    pub(crate) const ARRAY: u64 = 0x01;
    pub(crate) const CLASS: u64 = 0x02;
    pub(crate) const ENUMERATION: u64 = 0x04;
    pub(crate) const PARAMETER: u64 = 0x05;
    pub(crate) const MEMBER: u64 = 0x0d;
    pub(super) const POINTER: u64 = 0x0f;
    pub(crate) const REFERENCE: u64 = 0x10;
    pub(crate) const UNIT: u64 = 0x11;
    pub(crate) const STRUCTURE: u64 = 0x13;
    pub(crate) const TYPEDEF: u64 = 0x16;
    pub(crate) const UNION: u64 = 0x17;
    pub(crate) const ELLIPSIS: u64 = 0x18;
    pub(crate) const INHERITANCE: u64 = 0x1c;
    pub(crate) const MEMBER_POINTER: u64 = 0x1f;
    pub(crate) const SUBROUTINE: u64 = 0x15;
    pub(super) const BASE: u64 = 0x24;
    pub(crate) const CONST: u64 = 0x26;
    pub(crate) const SUBPROGRAM: u64 = 0x2e;
    pub(crate) const VARIABLE: u64 = 0x34;
    pub(crate) const VOLATILE: u64 = 0x35;
    pub(crate) const RESTRICT: u64 = 0x37;
    pub(crate) const UNSPECIFIED: u64 = 0x3b;
    pub(crate) const RVALUE_REFERENCE: u64 = 0x42;
}

mod at {
    pub(super) const NAME: u64 = 0x03;
    pub(crate) const BYTE_SIZE: u64 = 0x0b;
    pub(crate) const BIT_OFFSET: u64 = 0x0c;
    pub(crate) const BIT_SIZE: u64 = 0x0d;
    pub(crate) const CONST_VALUE: u64 = 0x1c;
    pub(crate) const UPPER_BOUND: u64 = 0x2f;
    pub(crate) const ARTIFICIAL: u64 = 0x34;
    pub(super) const COUNT: u64 = 0x37;
    pub(crate) const MEMBER_LOCATION: u64 = 0x38;
    pub(crate) const DECLARATION: u64 = 0x3c;
    pub(crate) const ENCODING: u64 = 0x3e;
    pub(crate) const SPECIFICATION: u64 = 0x47;
    pub(super) const TYPE: u64 = 0x49;
    pub(crate) const VIRTUALITY: u64 = 0x4c;
    pub(crate) const DATA_BIT_OFFSET: u64 = 0x6b;
    pub(crate) const LINKAGE_NAME: u64 = 0x6e;
    pub(crate) const MIPS_LINKAGE_NAME: u64 = 0x2007;
    pub(crate) const VECTOR: u64 = 0x2107;
}

/// Whether `symbol` has C linkage, and is not one that a compiler adds.
pub(crate) fn is_users_c_symbol(symbol: &str) -> bool {
    !["_Z", "__", "?"].iter().any(|prefix| symbol.starts_with(prefix)) && symbol != "main"
}

/// The functions with C linkage that `object` defines, apart from the host's stand-ins for `kernels`.
pub fn read(object: &[u8], kernels: &SortedSet<&str>) -> Result<Declarations, Malformed> {
    let file = ElfBytes::<LittleEndian>::minimal_parse(object).map_err(Malformed::new)?;
    let mut wanted = SortedSet::new();
    if let Some((symbols, names)) = file.symbol_table().map_err(Malformed::new)? {
        let defined =
            symbols.iter().filter(|it| it.st_shndx != SHN_UNDEF && it.st_symtype() == STT_FUNC);
        // A weak function comes from a header, as NVTX's do, and may not be in the next build.
        let global = defined.filter(|it| it.st_bind() == STB_GLOBAL);
        let names = global.filter_map(|it| names.get(it.st_name as usize).ok());
        wanted.extend(names.filter(|name| is_users_c_symbol(name) && !kernels.contains(name)));
    }
    let mut found = Declarations::default();
    if wanted.is_empty() {
        return Ok(found);
    }
    let unit = Unit(entries::of_object(&file)?);
    let definitions =
        unit.0.values().filter(|it| it.tag == tag::SUBPROGRAM && !it.has(at::DECLARATION));
    for definition in definitions {
        let declaration = unit.follow(definition, at::SPECIFICATION).unwrap_or(definition);
        let symbol = declaration.text(at::LINKAGE_NAME).or_else(|| declaration.text(at::NAME));
        if let Some(symbol) = symbol.filter(|symbol| wanted.remove(symbol.as_str()))
            && !unit.is_device_function(definition, 0)
        {
            found.functions.insert(symbol, unit.function(definition, declaration));
        }
    }
    if let Some(symbol) = wanted.first() {
        return Err(Malformed(format!("its debug information lacks `{symbol}`")));
    }
    found.nodes = unit.nodes();
    Ok(found)
}

/// All functions and variables of PTX that has debug information. Its records lack their namespaces.
pub(crate) fn read_ptx(ptx: &str) -> Result<Declarations, Malformed> {
    let info = ptx_sections::bytes(ptx, ".debug_info")?;
    let abbreviations = ptx_sections::bytes(ptx, ".debug_abbrev")?;
    let mut found = Declarations::default();
    if info.is_empty() {
        return Ok(found);
    }
    let unit = Unit(entries::of_sections(&info, &abbreviations)?);
    for entry in unit.0.values() {
        let symbol = entry.text(at::MIPS_LINKAGE_NAME).or_else(|| entry.text(at::LINKAGE_NAME));
        let Some(symbol) = symbol else { continue };
        if entry.tag == tag::SUBPROGRAM && !entry.has(at::DECLARATION) {
            found.functions.insert(symbol, unit.function(entry, entry));
        } else if entry.tag == tag::VARIABLE {
            found.variables.insert(symbol, type_of(entry));
        }
    }
    found.nodes = unit.nodes();
    Ok(found)
}

struct Unit<'a>(HashMap<usize, Entry<'a>>);

fn type_of(entry: &Entry<'_>) -> Id {
    entry.number(at::TYPE).and_then(|id| id.try_into().ok()).unwrap_or(VOID)
}

impl<'a> Unit<'a> {
    fn nodes(&self) -> HashMap<Id, Node> {
        let mut nodes = HashMap::new();
        // An array of several dimensions is one entry, and a node for each dimension.
        let mut spare = (0..VOID).rev();
        for (&id, entry) in &self.0 {
            let mut add = |node| {
                let id = spare.next().unwrap_or(VOID);
                nodes.insert(id, node);
                id
            };
            if let Some(node) = self.node(entry, &mut add) {
                nodes.insert(id, node);
            }
        }
        nodes
    }

    fn follow(&self, entry: &Entry<'a>, attribute: u64) -> Option<&Entry<'a>> {
        self.0.get(&entry.number(attribute)?.try_into().ok()?)
    }

    fn children(&self, entry: &Entry<'a>) -> impl Iterator<Item = &Entry<'a>> {
        entry.children.iter().filter_map(|child| self.0.get(child))
    }

    /// The types below `entry`, through pointers, qualifiers and typedefs.
    fn layers(&self, entry: &Entry<'a>) -> impl Iterator<Item = &Entry<'a>> {
        let inner = |entry: &&Entry<'a>| self.follow(entry, at::TYPE);
        std::iter::successors(self.follow(entry, at::TYPE), inner).take(Type::MAX_DEPTH)
    }

    /// nvcc leaves a `__device__` function in the host's code, with a body that has this variable.
    fn is_device_function(&self, scope: &Entry<'a>, depth: usize) -> bool {
        self.children(scope).any(|it| {
            it.text(at::NAME).is_some_and(|name| name == "___")
                || depth == 0 && self.is_device_function(it, 1)
        })
    }

    fn function(&self, definition: &Entry<'a>, declaration: &Entry<'a>) -> Function {
        let parameters = self.children(definition).filter(|it| it.tag == tag::PARAMETER);
        let is_variadic = self.children(definition).any(|it| it.tag == tag::ELLIPSIS);
        Function {
            parameters: parameters.map(|it| (it.text(at::NAME), type_of(it))).collect(),
            returns: type_of(declaration),
            obstacle: is_variadic.then_some(VARIADIC),
            location: None,
        }
    }

    /// The name with those of the namespaces and records around it, and with integers spelt as
    /// the other compilers do.
    fn qualified(&self, entry: &Entry<'a>) -> Option<String> {
        const SPELLINGS: [(&str, &str); 5] = [
            ("long long unsigned int", "unsigned long long"),
            ("long unsigned int", "unsigned long"),
            ("short unsigned int", "unsigned short"),
            ("long int", "long"),
            ("short int", "short"),
        ];
        let entry = self.follow(entry, at::SPECIFICATION).unwrap_or(entry);
        let parent =
            |inner: &&Entry<'a>| self.0.get(&inner.parent?).filter(|it| it.tag != tag::UNIT);
        let outer =
            std::iter::successors(Some(entry), parent).skip(1).filter_map(|it| it.text(at::NAME));
        let name = outer.fold(entry.text(at::NAME)?, |name, outer| format!("{outer}::{name}"));
        let spellings = SPELLINGS.iter().filter(|_| name.contains('<'));
        Some(spellings.fold(name.clone(), |name, (gcc, usual)| name.replace(gcc, usual)))
    }

    fn node(&self, entry: &Entry<'a>, add: &mut dyn FnMut(Node) -> Id) -> Option<Node> {
        let of = type_of(entry);
        let size = entry.number(at::BYTE_SIZE);
        Some(match entry.tag {
            tag::BASE => base_type(&entry.text(at::NAME)?, encoding(entry), size?),
            tag::POINTER => Node::Pointer(of),
            tag::REFERENCE | tag::RVALUE_REFERENCE => Node::Reference(of),
            tag::UNSPECIFIED if entry.text(at::NAME).is_some_and(|it| it == "void") => Node::Void,
            tag::UNSPECIFIED => Node::Pointer(VOID),
            tag::MEMBER_POINTER => {
                let is_method = self.follow(entry, at::TYPE)?.tag == tag::SUBROUTINE;
                Node::Bytes { size: if is_method { 16 } else { 8 }, align: 8 }
            }
            tag::CONST => Node::Const(of),
            tag::TYPEDEF | tag::VOLATILE | tag::RESTRICT => {
                Node::Alias { name: self.qualified(entry), of }
            }
            tag::ARRAY => {
                let length = |range: &Entry<'_>| {
                    let from_bound = || Some(range.number(at::UPPER_BOUND)?.wrapping_add(1));
                    range.number(at::COUNT).or_else(from_bound).unwrap_or(0)
                };
                let lengths: Vec<_> = self.children(entry).map(length).collect();
                let (&length, inner) = lengths.split_first()?;
                let of = inner.iter().rfold(of, |of, &length| add(Node::Array { of, length }));
                if entry.has(at::VECTOR) {
                    let element = self.layers(entry).find_map(|it| it.number(at::BYTE_SIZE))?;
                    Node::Vector {
                        of,
                        length,
                        size: size.unwrap_or(element.saturating_mul(length)),
                    }
                } else {
                    Node::Array { of, length }
                }
            }
            tag::ENUMERATION => {
                let value = |it: &Entry<'_>| {
                    Some((it.text(at::NAME)?, it.number(at::CONST_VALUE)?.cast_signed()))
                };
                let is_signed =
                    self.layers(entry).last().is_none_or(|it| encoding(it) == Encoding::Signed);
                Node::Enum {
                    name: self.qualified(entry),
                    integer: Scalar::integer(size?, is_signed)?,
                    values: self.children(entry).filter_map(value).collect(),
                }
            }
            tag::STRUCTURE | tag::CLASS | tag::UNION => {
                let members: Vec<_> = self.children(entry).filter_map(member).collect();
                // nvcc gives a record that is only declared the size 0.
                let is_declaration =
                    entry.has(at::DECLARATION) || size == Some(0) && members.is_empty();
                let body = match size {
                    Some(size) if !is_declaration => {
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
            _ => return None,
        })
    }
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
    let start = entry.number(at::MEMBER_LOCATION).unwrap_or(0);
    // The older form counts from the top bit of the field's unit, and may be negative.
    let in_unit = || {
        let unit = entry.number(at::BYTE_SIZE)?.wrapping_mul(8);
        Some(unit.wrapping_sub(entry.number(at::BIT_OFFSET)?).wrapping_sub(bits?))
    };
    let from_start = || start.wrapping_mul(8).wrapping_add(in_unit().unwrap_or(0));
    let bit_offset = entry.number(at::DATA_BIT_OFFSET).unwrap_or_else(from_start);
    Some(Member { role, of: type_of(entry), bit_offset, bits })
}
