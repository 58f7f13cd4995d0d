//! Reads NVIDIA machine code. A cubin is an ELF file that describes its functions in
//! `.nv.info` sections. It does not record spills.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use elf::ElfBytes;
use elf::abi::{EM_CUDA, ET_REL, STT_FUNC};
use elf::endian::LittleEndian;
use elf::section::SectionHeader;

use super::Malformed;
use super::demangle::demangle;
use crate::model::{CudaFeatures, CudaTarget, DynamicStack, Kernel, LaunchBounds, Parameter};

/// The attributes that are read, named as `cuobjdump -elf` names them.
mod attribute {
    pub(super) const MAX_THREADS: u8 = 0x05;
    pub(super) const REQNTID: u8 = 0x10;
    pub(super) const FRAME_SIZE: u8 = 0x11;
    pub(super) const MIN_STACK_SIZE: u8 = 0x12;
    pub(super) const KPARAM_INFO: u8 = 0x17;
    pub(super) const CBANK_PARAM_SIZE: u8 = 0x19;
    pub(super) const MAXREG_COUNT: u8 = 0x1b;
    pub(super) const REGCOUNT: u8 = 0x2f;
    pub(super) const KPARAM_INFO_V2: u8 = 0x45;
    pub(super) const NUM_BARRIERS: u8 = 0x4c;
    /// In `.nv.compat`.
    pub(super) const ACCELERATOR_TARGET: u8 = 0x09;
}

/// The bit of `st_other` that marks a kernel.
const ENTRY: u8 = 0x10;
/// From `sm_90` on, a kernel's shared section begins with this much for the system's own use.
const RESERVED_SHARED_BYTES: u64 = 1024;

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Cubin {
    /// A family target (`sm_100f`) gives the same code as the plain one, and reads as that.
    pub(crate) target: CudaTarget,
    /// The code still needs a device link.
    pub(crate) is_relocatable: bool,
    /// Sorted by symbol.
    pub(crate) kernels: Vec<Kernel>,
    /// The symbol of every function that has code here. A kernel's own copy of a callee is
    /// `$kernel$callee`.
    pub(crate) functions: BTreeSet<String>,
    /// By a kernel's symbol, the separately compiled functions that it calls, directly or not.
    pub(crate) callees: BTreeMap<String, Vec<String>>,
}

pub(crate) fn read(bytes: &[u8]) -> Result<Cubin, Malformed> {
    let file = CubinElf::open(bytes)?;
    let target = file.target()?;
    let (mut kernels, mut callees) = (Vec::new(), BTreeMap::new());
    for (&index, function) in file.functions.iter().filter(|(_, function)| function.is_kernel) {
        let reached = file.callees(index);
        kernels.push(file.kernel(function, &reached, target)?);
        if !reached.is_empty() {
            let symbols = reached.iter().map(|callee| callee.symbol.to_owned());
            callees.insert(function.symbol.to_owned(), symbols.collect());
        }
    }
    kernels.sort_by(|a, b| a.symbol.cmp(&b.symbol));
    let functions = file.functions.values().map(|function| function.symbol.to_owned()).collect();
    Ok(Cubin { target, is_relocatable: file.is_relocatable(), kernels, functions, callees })
}

/// Where in `bytes` the assembler has noted its name and its options.
pub(crate) fn tool_note(bytes: &[u8]) -> Option<std::ops::Range<usize>> {
    let elf = ElfBytes::<LittleEndian>::minimal_parse(bytes).ok()?;
    let note = elf.section_header_by_name(".note.nv.tkinfo").ok()??;
    let start = usize::try_from(note.sh_offset).ok()?;
    Some(start..start + elf.section_data(&note).ok()?.0.len())
}

struct CubinElf<'a> {
    elf: ElfBytes<'a, LittleEndian>,
    sections: HashMap<&'a str, SectionHeader>,
    /// By index in the symbol table.
    functions: BTreeMap<u32, Function<'a>>,
}

#[derive(Default)]
struct Function<'a> {
    symbol: &'a str,
    is_kernel: bool,
    registers: Option<u32>,
    frame_bytes: Option<u32>,
    /// The frame plus the callees' frames. Relocatable code does not record it.
    stack_bytes: Option<u32>,
    is_unbounded: bool,
    calls: Vec<u32>,
}

fn damaged(error: impl std::fmt::Display) -> Malformed {
    Malformed(format!("the cubin is damaged: {error}"))
}

impl<'a> CubinElf<'a> {
    fn open(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let elf = ElfBytes::<LittleEndian>::minimal_parse(bytes).map_err(damaged)?;
        if elf.ehdr.e_machine != EM_CUDA {
            return Err(Malformed::new("the ELF file is not for an NVIDIA GPU"));
        }
        let (Some(headers), Some(names)) = elf.section_headers_with_strtab().map_err(damaged)?
        else {
            return Err(damaged("it has no sections"));
        };
        let with_name = |header: SectionHeader| Ok((names.get(header.sh_name as usize)?, header));
        let sections: Result<_, elf::ParseError> = headers.iter().map(with_name).collect();
        let sections = sections.map_err(damaged)?;
        let mut file = Self { elf, sections, functions: BTreeMap::new() };
        file.read_symbols()?;
        file.read_function_attributes()?;
        Ok(file)
    }

    fn read_symbols(&mut self) -> Result<(), Malformed> {
        let table = self.elf.symbol_table().map_err(damaged)?;
        let (symbols, names) = table.ok_or_else(|| damaged("it has no symbols"))?;
        for (index, entry) in (0..).zip(symbols.iter()) {
            let symbol = names.get(entry.st_name as usize).map_err(damaged)?;
            if entry.st_symtype() == STT_FUNC && !entry.is_undefined() {
                let is_kernel = entry.st_other & ENTRY != 0;
                self.functions.insert(index, Function { symbol, is_kernel, ..Function::default() });
            }
        }
        Ok(())
    }

    fn read_function_attributes(&mut self) -> Result<(), Malformed> {
        for (kind, value) in self.attributes(".nv.info")? {
            let Some(function) = word(value, 0).and_then(|at| self.functions.get_mut(&at)) else {
                continue;
            };
            let figure = word(value, 1);
            match kind {
                attribute::REGCOUNT => function.registers = figure,
                attribute::FRAME_SIZE => function.frame_bytes = figure,
                // The linker writes all ones where there is recursion.
                attribute::MIN_STACK_SIZE if figure == Some(u32::MAX) => {
                    function.is_unbounded = true;
                }
                attribute::MIN_STACK_SIZE => function.stack_bytes = figure,
                _ => {}
            }
        }
        // Pairs of caller and callee, up to the marker of the next list.
        let pairs = self.data(".nv.callgraph")?.chunks_exact(8).skip(1);
        for (caller, callee) in pairs.map_while(|pair| word(pair, 0).zip(word(pair, 1))) {
            let Some(caller) = self.functions.get_mut(&caller) else { break };
            caller.calls.push(callee);
        }
        Ok(())
    }

    /// The bytes of a section: none if there is no such section.
    fn data(&self, section: &str) -> Result<&'a [u8], Malformed> {
        let Some(header) = self.sections.get(section) else { return Ok(&[]) };
        Ok(self.elf.section_data(header).map_err(damaged)?.0)
    }

    fn size(&self, section: &str) -> u64 {
        self.sections.get(section).map_or(0, |header| header.sh_size)
    }

    /// The kind and the value of each record in a section.
    fn attributes(&self, section: &str) -> Result<Vec<(u8, &'a [u8])>, Malformed> {
        const SIZED: u8 = 4;
        let (mut rest, mut attributes) = (self.data(section)?, Vec::new());
        while let [format, kind, low, high, after @ ..] = rest {
            let split = match *format {
                SIZED => after.split_at_checked(u16::from_le_bytes([*low, *high]).into()),
                1..SIZED => Some((&rest[2..4], after)),
                _ => None,
            };
            let (value, after) = split.ok_or_else(|| damaged(format!("`{section}` is garbled")))?;
            attributes.push((*kind, value));
            rest = after;
        }
        Ok(attributes)
    }

    fn is_relocatable(&self) -> bool {
        self.elf.ehdr.e_type == ET_REL
    }

    fn target(&self) -> Result<CudaTarget, Malformed> {
        let flags = self.elf.ehdr.e_flags;
        // Version 8, which came with Blackwell, moved the fields.
        let (capability, specific) = match self.elf.ehdr.abiversion {
            ..8 => (flags & 0xff, flags & 0x800 != 0),
            _ => ((flags >> 8) & 0xff, flags & 0x8 != 0),
        };
        let marked = (attribute::ACCELERATOR_TARGET, &[1, 0][..]);
        let specific = specific || self.attributes(".nv.compat")?.contains(&marked);
        let features = if specific { CudaFeatures::Architecture } else { CudaFeatures::Portable };
        Ok(CudaTarget { features, ..CudaTarget::sm(capability) })
    }

    /// The separately compiled functions that a kernel calls, directly or not.
    fn callees(&self, kernel: u32) -> Vec<&Function<'a>> {
        let (mut reached, mut seen) = (vec![&self.functions[&kernel]], BTreeSet::from([kernel]));
        let mut next = 0;
        while let Some(&caller) = reached.get(next) {
            let new = caller.calls.iter().filter(|&&callee| seen.insert(callee));
            reached.extend(new.filter_map(|callee| self.functions.get(callee)));
            next += 1;
        }
        reached.split_off(1)
    }

    fn kernel(
        &self,
        function: &Function,
        callees: &[&Function],
        target: CudaTarget,
    ) -> Result<Kernel, Malformed> {
        let symbol = function.symbol;
        // The reserved shared memory is added when the code is linked.
        let has_room = target.capability >= 90 && !self.is_relocatable();
        let reserved = if has_room { RESERVED_SHARED_BYTES } else { 0 };
        let shared = self.size(&format!(".nv.shared.{symbol}")).saturating_sub(reserved);
        // Only the linker assigns the shared variables in this section to kernels.
        let is_yet_to_be_placed = self.is_relocatable() && self.size(".nv_debug.shared") > 0;
        // Before linking, all frames together are the most that the stack can need.
        let all_frames = || {
            let add = |sum: u32, callee: &&Function| sum.checked_add(callee.frame_bytes?);
            callees.iter().try_fold(function.frame_bytes?, add)
        };
        // Older compilers keep the number of barriers in the flags of the code's section.
        let text = self.sections.get(format!(".text.{symbol}").as_str());
        let mut kernel = Kernel {
            registers: callees
                .iter()
                .map(|callee| callee.registers)
                .fold(function.registers, Ord::max),
            stack_bytes: function.stack_bytes.or_else(all_frames),
            dynamic_stack: function.is_unbounded.then_some(DynamicStack::Unexplained),
            shared_bytes: shared.try_into().ok().filter(|_| !is_yet_to_be_placed),
            constant_bytes: self.size(".nv.constant3").try_into().ok(),
            barriers: text.and_then(|text| ((text.sh_flags >> 20) & 0x7f).try_into().ok()),
            ..Kernel::named(demangle(symbol), symbol)
        };
        let section = format!(".nv.info.{symbol}");
        if self.sections.contains_key(section.as_str()) {
            describe(&mut kernel, &self.attributes(&section)?);
        }
        Ok(kernel)
    }
}

/// Adds what a kernel's own attributes say.
fn describe(kernel: &mut Kernel, attributes: &[(u8, &[u8])]) {
    let mut parameters = BTreeMap::new();
    kernel.parameter_bytes = Some(0);
    for &(kind, value) in attributes {
        let shape = || Some([word(value, 0)?, word(value, 1)?, word(value, 2)?]);
        match kind {
            attribute::MAXREG_COUNT => kernel.register_cap = half(value, 0),
            attribute::NUM_BARRIERS => kernel.barriers = half(value, 0),
            attribute::CBANK_PARAM_SIZE => kernel.parameter_bytes = half(value, 0),
            attribute::REQNTID => kernel.workgroup_size = shape(),
            attribute::MAX_THREADS => {
                kernel.launch_bounds = shape().map(|shape| LaunchBounds {
                    max_threads: shape.into_iter().fold(1, u32::saturating_mul),
                    min_blocks: None,
                });
            }
            attribute::KPARAM_INFO | attribute::KPARAM_INFO_V2 => {
                let size = match kind {
                    attribute::KPARAM_INFO => word(value, 2).map(|packed| packed >> 18),
                    _ => half(value, 4),
                };
                let parameter = Parameter { offset: half(value, 3), size, ..Parameter::default() };
                parameters.insert(half(value, 2), parameter);
            }
            _ => {}
        }
    }
    kernel.parameters = Some(parameters.into_values().collect());
}

fn word(bytes: &[u8], index: usize) -> Option<u32> {
    bytes.as_chunks().0.get(index).copied().map(u32::from_le_bytes)
}

fn half(bytes: &[u8], index: usize) -> Option<u32> {
    bytes.as_chunks().0.get(index).map(|&half| u16::from_le_bytes(half).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inspect::nvcc::{assemble, kernel, ptx_of};
    use crate::inspect::vendor::run;

    #[test]
    fn large_arguments_and_a_required_block_are_read() {
        let ptx = ".version 8.1\n.target sm_80\n.address_size 64
            .entry big(.param .u32 a, .param .align 8 .b8 b[20000]) .reqntid 32, 2 { ret; }";
        let cubin = read(&assemble(ptx, "-arch=sm_80").file).unwrap();
        let big = kernel(&cubin.kernels, "big");
        let layout: Vec<_> =
            big.parameters.iter().flatten().map(|it| (it.offset, it.size)).collect();
        assert_eq!(layout, [(Some(0), Some(4)), (Some(8), Some(20000))]);
        assert_eq!((big.parameter_bytes, big.workgroup_size), (Some(20008), Some([32, 2, 1])));
        assert_eq!((big.spill_bytes, big.generic_accesses), (None, None));
    }

    #[test]
    fn figures_before_linking_are_those_after_it_or_unknown() {
        let made = assemble(&ptx_of("calls", "-arch=sm_90 -rdc=true"), "-arch=sm_90 -c");
        let link = "nvcc -arch=sm_90 -rdc=true -dlink -cubin fixtures/cuda/calls.cu -o OUT";
        let [before, after] = [made, run(link, "")].map(|made| read(&made.file).unwrap().kernels);
        assert_eq!(kernel(&before, "tiled").shared_bytes, None);
        assert_eq!(kernel(&after, "tiled").shared_bytes, Some(400));
        assert_eq!(kernel(&after, "tiled").launch_bounds.unwrap().max_threads, 128);
        assert_eq!(kernel(&after, "recursive").dynamic_stack, Some(DynamicStack::Unexplained));
        let [before, after] = [&before, &after].map(|kernels| kernel(kernels, "stack_in_callee"));
        assert_eq!((before.registers, before.stack_bytes), (after.registers, after.stack_bytes));
    }

    #[test]
    fn a_damaged_cubin_is_an_error_or_is_read_but_never_panics() {
        let mut bytes = assemble(&ptx_of("address_space", "-arch=sm_90"), "-arch=sm_90").file;
        assert!(read(&bytes[..bytes.len() / 2]).is_err());
        let refused = (0..bytes.len()).step_by(13).filter(|&at| {
            bytes[at] ^= 0xff;
            let result = read(&bytes);
            bytes[at] ^= 0xff;
            result.is_err()
        });
        assert!(refused.count() > 0);
    }
}
