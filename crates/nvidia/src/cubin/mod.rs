//! Reads NVIDIA machine code. A cubin is an ELF file that describes its functions in
//! `.nv.info` sections.

mod lines;
mod spills;

use std::collections::HashMap;
use std::ops::Range;

use elf::ElfBytes;
use elf::abi::{EM_CUDA, ET_REL, STT_FUNC};
use elf::endian::LittleEndian;
use elf::section::SectionHeader;
use kernelsmith_inspect::Malformed;
use kernelsmith_inspect::call_paths::CallPaths;
use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::{
    CudaFeatures, CudaTarget, DynamicStack, Kernel, LaunchBounds, Parameter, SortedMap, SortedSet,
    impl_binary, sorted,
};

use self::spills::Code;
pub use self::spills::Spills;
use crate::cuda_runtime;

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
    pub(super) const CUDA_API_VERSION: u8 = 0x37;
    pub(super) const KPARAM_INFO_V2: u8 = 0x45;
    pub(super) const NUM_BARRIERS: u8 = 0x4c;
    pub(super) const ANNOTATIONS: u8 = 0x55;
    /// In `.nv.compat`.
    pub(super) const ACCELERATOR_TARGET: u8 = 0x09;
}

/// The section in which ptxas notes its name and its options.
const TOOL_NOTE: &str = ".note.nv.tkinfo";
/// The bit of `st_other` that marks a kernel.
const ENTRY: u8 = 0x10;
/// From `sm_90` on, a kernel's shared section begins with this much for the system's own use.
const RESERVED_SHARED_BYTES: u64 = 1024;
/// The first release whose ptxas is known to list the instructions that spill: CUDA 12.6.
const LISTS_SPILLS: u32 = 126;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cubin {
    pub target: CudaTarget,
    /// The code still needs a device link.
    pub is_relocatable: bool,
    /// Sorted by symbol.
    pub kernels: Vec<Kernel>,
    /// The symbol of every function that has code here. A kernel's own copy of a callee is
    /// `$kernel$callee`.
    pub functions: SortedSet<String>,
    /// By a function's symbol, the separately compiled functions that it may call. A cubin that was
    /// compiled as a whole program has none.
    pub callees: SortedMap<String, Vec<String>>,
    /// By its symbol, what each of `functions` spills by itself, if it is known to spill.
    pub spills: SortedMap<String, Spills>,
    /// The symbols of the kernels that call into another file, and so are not all here.
    pub incomplete: SortedSet<String>,
    /// The symbols of the kernels that have their own copy of a function of the user's. Such a copy
    /// may recurse or call `alloca`, and the cubin records neither that nor the copy's frame.
    pub hiding_frames: SortedSet<String>,
}

impl_binary!(Cubin {
    target,
    is_relocatable,
    kernels,
    functions,
    callees,
    spills,
    incomplete,
    hiding_frames,
});

pub fn read(bytes: &[u8]) -> Result<Cubin, Malformed> {
    read_with(bytes, &mut demangle)
}

/// As [`read`], with `name_of` for each kernel's symbol. The cubins of a fatbin have the same
/// symbols, and demangling takes longer than all the rest.
pub fn read_with(
    bytes: &[u8],
    name_of: &mut dyn FnMut(&str) -> String,
) -> Result<Cubin, Malformed> {
    let mut file = CubinElf::open(bytes)?;
    let target = file.target()?;
    file.read_spills(target)?;
    let lines = file.first_lines();
    let mut kernels = Vec::new();
    let mut symbols = Vec::new();
    let mut callees = Vec::new();
    let mut spills = Vec::new();
    let mut incomplete = Vec::new();
    let mut hiding_frames = Vec::new();
    for (&index, function) in &file.functions {
        let symbol = || function.symbol.to_owned();
        symbols.push(symbol());
        if let Some(own) = function.spills
            && own != Spills::default()
        {
            spills.push((symbol(), own));
        }
        if !function.calls.is_empty() {
            let mut called = Vec::new();
            for callee in &function.calls {
                called.push(file.functions[callee].symbol.to_owned());
            }
            callees.push((symbol(), called));
        }
        if !function.is_kernel {
            continue;
        }
        let paths = CallPaths::from(index, |caller| file.functions[&caller].calls.clone());
        let named = Kernel::named(name_of(function.symbol), function.symbol);
        let located = Kernel { location: lines.get(&index).cloned(), ..named };
        kernels.push(file.with_figures(located, &paths, target)?);
        if paths.as_slice().iter().any(|at| file.functions[at].calls_elsewhere) {
            incomplete.push(symbol());
        }
        if file.may_hide_frames(function) {
            hiding_frames.push(symbol());
        }
    }
    sorted::sort_by(&mut kernels, |a, b| a.symbol.cmp(&b.symbol));
    Ok(Cubin {
        target,
        is_relocatable: file.is_relocatable(),
        kernels,
        functions: SortedSet::from_iter(symbols),
        callees: SortedMap::from_iter(callees),
        spills: SortedMap::from_iter(spills),
        incomplete: SortedSet::from_iter(incomplete),
        hiding_frames: SortedSet::from_iter(hiding_frames),
    })
}

/// The kernel and the function, if `symbol` is that of a kernel's own copy: `$kernel$function`.
fn copy_of(symbol: &str) -> Option<(&str, &str)> {
    symbol.strip_prefix('$')?.split_once('$')
}

/// The name of a function, given its own symbol, that of a kernel's copy, or a clone's such as `f$1`.
fn callee_name(symbol: &str) -> String {
    let function = copy_of(symbol).map_or(symbol, |(_, function)| function);
    demangle(function.split_once('$').map_or(function, |(original, _)| original))
}

/// Where in `bytes` the assembler has noted its name and its options.
pub fn tool_note(bytes: &[u8]) -> Option<Range<usize>> {
    let elf = ElfBytes::<LittleEndian>::minimal_parse(bytes).ok()?;
    let note = elf.section_header_by_name(TOOL_NOTE).ok()??;
    let start = usize::try_from(note.sh_offset).ok()?;
    let end = start.checked_add(note.sh_size.try_into().ok()?)?;
    (end <= bytes.len()).then_some(start..end)
}

/// The code of one kernel with its own callees, or of one relocatable function.
pub struct CodeSection<'a> {
    /// The index of its function in the symbol table.
    pub index: u32,
    pub bytes: &'a [u8],
    /// The offsets of the instructions that ptxas lists as spills and reloads.
    pub spills: SortedSet<u32>,
}

impl CodeSection<'_> {
    /// Whether both have the same instructions, though perhaps other addresses of constants. An
    /// instruction has 16 bytes, of which the first two are its opcode and its guard.
    pub fn has_the_opcodes_of(&self, other: &CodeSection<'_>) -> bool {
        const INSTRUCTION_BYTES: usize = 16;
        let count = self.bytes.len().div_ceil(INSTRUCTION_BYTES);
        if self.spills != other.spills || count != other.bytes.len().div_ceil(INSTRUCTION_BYTES) {
            return false;
        }
        for index in 0..count {
            let start = index * INSTRUCTION_BYTES;
            if self.bytes.get(start..start + 2) != other.bytes.get(start..start + 2) {
                return false;
            }
        }
        true
    }
}

/// By the symbol of each one's function.
pub fn code_sections(bytes: &[u8]) -> Result<SortedMap<&str, CodeSection<'_>>, Malformed> {
    let file = CubinElf::open(bytes)?;
    let mut sections = Vec::new();
    for (&index, &Function { symbol, .. }) in &file.functions {
        let bytes = file.data(&format!(".text.{symbol}"))?;
        let attributes = file.attributes(&format!(".nv.info.{symbol}"))?;
        if !bytes.is_empty() {
            let spills = spill_offsets(&attributes);
            sections.push((symbol, CodeSection { index, bytes, spills }));
        }
    }
    Ok(SortedMap::from_iter(sections))
}

/// An annotation is two words: its kind, and the offset of an instruction.
fn spill_offsets(attributes: &[(u8, &[u8])]) -> SortedSet<u32> {
    const SPILL: u32 = 1;
    let mut offsets = Vec::new();
    for &(kind, annotations) in attributes {
        if kind != attribute::ANNOTATIONS {
            continue;
        }
        for annotation in annotations.as_chunks().0 {
            if let (SPILL, offset) = word_pair(*annotation) {
                offsets.push(offset);
            }
        }
    }
    SortedSet::from_iter(offsets)
}

struct CubinElf<'a> {
    elf: ElfBytes<'a, LittleEndian>,
    sections: HashMap<&'a str, SectionHeader>,
    /// By index in the symbol table. They are read in that order, so no insertion moves any.
    functions: SortedMap<u32, Function<'a>>,
    /// The indices of the functions that another file of the user's has to define.
    imports: SortedSet<u32>,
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
    /// The functions that it calls, or may call through a pointer.
    calls: Vec<u32>,
    /// It calls a function of another file, or may do so through a pointer.
    calls_elsewhere: bool,
    /// Where its code is in its section.
    code: Range<u64>,
    /// Its own copies of its callees, whose code is in its section.
    copies: Vec<u32>,
    /// Without those of its copies. `None` if the cubin does not list them.
    spills: Option<Spills>,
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
        let mut sections = HashMap::new();
        for header in headers.iter() {
            sections.insert(names.get(header.sh_name as usize).map_err(damaged)?, header);
        }
        let mut file =
            Self { elf, sections, functions: SortedMap::new(), imports: SortedSet::new() };
        file.read_symbols()?;
        file.read_function_attributes()?;
        file.read_call_graph()?;
        Ok(file)
    }

    fn read_symbols(&mut self) -> Result<(), Malformed> {
        let table = self.elf.symbol_table().map_err(damaged)?;
        let (symbols, names) = table.ok_or_else(|| damaged("it has no symbols"))?;
        for (index, entry) in (0..).zip(symbols.iter()) {
            if entry.st_symtype() != STT_FUNC {
                continue;
            }
            let symbol = names.get(entry.st_name as usize).map_err(damaged)?;
            if !entry.is_undefined() {
                let is_kernel = entry.st_other & ENTRY != 0;
                let code = entry.st_value..entry.st_value.saturating_add(entry.st_size);
                let function = Function { symbol, is_kernel, code, ..Function::default() };
                self.functions.insert(index, function);
            } else if !cuda_runtime::is_toolkits(symbol) {
                self.imports.insert(index);
            }
        }
        self.find_copies();
        Ok(())
    }

    fn find_copies(&mut self) {
        let mut by_owner = HashMap::<&str, Vec<u32>>::new();
        for (&index, function) in &self.functions {
            if let Some((owner, _)) = copy_of(function.symbol) {
                by_owner.entry(owner).or_default().push(index);
            }
        }
        for function in self.functions.values_mut() {
            function.copies = by_owner.remove(function.symbol).unwrap_or_default();
        }
    }

    fn read_spills(&mut self, target: CudaTarget) -> Result<(), Malformed> {
        let mut found = Vec::new();
        for (&index, function) in &self.functions {
            if copy_of(function.symbol).is_none() {
                found.append(&mut self.spills_in_section(index, target)?.unwrap_or_default());
            }
        }
        for (index, spills) in found {
            if let Some(function) = self.functions.get_mut(&index) {
                function.spills = Some(spills);
            }
        }
        Ok(())
    }

    /// What the function `owner` spills, and then each of its copies. `None` if that is unknown.
    fn spills_in_section(
        &self,
        owner: u32,
        target: CudaTarget,
    ) -> Result<Option<Vec<(u32, Spills)>>, Malformed> {
        let Function { symbol, copies, is_kernel, .. } = &self.functions[&owner];
        let attributes = self.attributes(&format!(".nv.info.{symbol}"))?;
        let offsets = spill_offsets(&attributes);
        // Each function has the release of its own ptxas, which a link may have mixed.
        let release = attributes.iter().find(|(kind, _)| *kind == attribute::CUDA_API_VERSION);
        if offsets.is_empty() && release.and_then(|(_, value)| word(value, 0)) < Some(LISTS_SPILLS)
        {
            return Ok(None);
        }
        let mut shares = vec![(owner, Spills::default())];
        if *is_kernel && copies.is_empty() && offsets.is_empty() {
            return Ok(Some(shares));
        }
        let code =
            Code { bytes: self.data(&format!(".text.{symbol}"))?, capability: target.capability };
        if !is_kernel {
            shares[0].1 = code.saved(&self.functions[&owner].code, &offsets);
        }
        for &copy in copies {
            shares.push((copy, code.saved(&self.functions[&copy].code, &offsets)));
        }
        for &offset in &offsets {
            let Some(moved) = code.listed(offset) else { return Ok(None) };
            let is_in = |copy: &u32| self.functions[copy].code.contains(&offset.into());
            let (_, share) = &mut shares[copies.iter().position(is_in).map_or(0, |at| at + 1)];
            *share = share.plus(moved);
        }
        Ok(Some(shares))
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
        Ok(())
    }

    /// The section has lists of pairs, each after a marker `(0, -n)`.
    fn read_call_graph(&mut self) -> Result<(), Malformed> {
        let mut direct_calls = Vec::new();
        let mut address_taken = Vec::new();
        let mut indirect_calls = Vec::new();
        let mut list = 0;
        for pair in self.data(".nv.callgraph")?.as_chunks().0 {
            match (list, word_pair(*pair)) {
                (_, (0, marker)) => list = marker.cast_signed(),
                (-1, pair) => direct_calls.push(pair),
                (-2, pair) => address_taken.push(pair),
                (-3, pair) => indirect_calls.push(pair),
                _ => {}
            }
        }
        for &(caller, callee) in &direct_calls {
            self.add_call(caller, callee);
        }
        let is_relocatable = self.is_relocatable();
        for &(caller, called_prototype) in &indirect_calls {
            if let Some(caller) = self.functions.get_mut(&caller) {
                caller.calls_elsewhere |= is_relocatable;
            }
            for &(function, prototype) in &address_taken {
                if prototype == called_prototype {
                    self.add_call(caller, function);
                }
            }
        }
        Ok(())
    }

    fn add_call(&mut self, from: u32, to: u32) {
        let is_here = self.functions.contains_key(&to);
        let Some(caller) = self.functions.get_mut(&from) else { return };
        if is_here {
            caller.calls.push(to);
        }
        caller.calls_elsewhere |= self.imports.contains(&to);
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
        let mut rest = self.data(section)?;
        let mut attributes = Vec::new();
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
        // A family target gives the same code as the plain one. Only ptxas's options tell them apart.
        let options = String::from_utf8_lossy(self.data(TOOL_NOTE)?);
        let features = if specific {
            CudaFeatures::Architecture
        } else if options.contains(&format!("-arch sm_{capability}f")) {
            CudaFeatures::Family
        } else {
            CudaFeatures::Portable
        };
        Ok(CudaTarget { features, ..CudaTarget::sm(capability) })
    }

    /// `kernel`, which `paths` start at, with its figures.
    fn with_figures(
        &self,
        mut kernel: Kernel,
        paths: &CallPaths<u32>,
        target: CudaTarget,
    ) -> Result<Kernel, Malformed> {
        let function = &self.functions[&paths.as_slice()[0]];
        let symbol = function.symbol;
        for reached in paths.as_slice() {
            kernel.registers = kernel.registers.max(self.functions[reached].registers);
        }
        let deepest_frames = || paths.worst_total(|at| self.functions[&at].frame_bytes);
        kernel.stack_bytes = function.stack_bytes.or_else(deepest_frames);
        if function.is_unbounded || paths.has_cycle {
            kernel.dynamic_stack = Some(DynamicStack::Unexplained);
        }
        self.add_spills(&mut kernel, paths);
        if kernel.spill_bytes.is_none()
            && !kernel.may_use_local_memory()
            && !self.may_hide_frames(function)
        {
            kernel.spill_bytes = Some(0);
            kernel.spill_load_bytes = Some(0);
        }
        kernel.shared_bytes = self.shared_bytes(symbol, target);
        kernel.constant_bytes = self.size(".nv.constant3").try_into().ok();
        if let Some(code) = self.sections.get(format!(".text.{symbol}").as_str()) {
            kernel.code_bytes = code.sh_size.try_into().ok();
            // Older compilers keep the number of barriers in the flags of the code's section.
            kernel.barriers = ((code.sh_flags >> 20) & 0x7f).try_into().ok();
        }
        let section = format!(".nv.info.{symbol}");
        if self.sections.contains_key(section.as_str()) {
            describe(&mut kernel, &self.attributes(&section)?);
        }
        Ok(kernel)
    }

    /// Adds up the spills along the worst chain of calls. The cubin does not say which of a kernel's
    /// copies call each other, so they all count.
    fn add_spills(&self, kernel: &mut Kernel, paths: &CallPaths<u32>) {
        let of_section = |at: u32| {
            let function = &self.functions[&at];
            let mut total = function.spills?;
            for copy in &function.copies {
                total = total.plus(self.functions[copy].spills?);
            }
            Some(total)
        };
        let Some(chain) = paths.worst(|at| Some(of_section(at)?.stores)) else { return };
        let mut stores = 0_u32;
        let mut callees = Vec::new();
        for &(at, bytes) in &chain {
            stores = stores.saturating_add(bytes);
            callees.push(at);
            callees.extend_from_slice(&self.functions[&at].copies);
        }
        for at in &callees[1..] {
            let callee = &self.functions[at];
            if callee.spills.is_some_and(|own| own.stores > 0) {
                kernel.spilling_callees.push(callee_name(callee.symbol));
            }
        }
        kernel.spill_bytes = Some(stores);
        kernel.spill_load_bytes = paths.worst_total(|at| Some(of_section(at)?.loads));
    }

    /// The helpers that ptxas adds, as for a division, neither recurse nor allocate.
    fn may_hide_frames(&self, kernel: &Function<'_>) -> bool {
        kernel.copies.iter().any(|copy| {
            copy_of(self.functions[copy].symbol).is_some_and(|(_, name)| !name.starts_with("__"))
        })
    }

    fn shared_bytes(&self, kernel: &str, target: CudaTarget) -> Option<u32> {
        // Only the linker assigns the shared variables in this section to kernels.
        if self.is_relocatable() && self.size(".nv_debug.shared") > 0 {
            return None;
        }
        let mut bytes = self.size(&format!(".nv.shared.{kernel}"));
        // The reserved shared memory is added when the code is linked.
        if target.capability >= 90 && !self.is_relocatable() {
            bytes = bytes.saturating_sub(RESERVED_SHARED_BYTES);
        }
        bytes.try_into().ok()
    }
}

/// Adds what a kernel's own attributes say.
fn describe(kernel: &mut Kernel, attributes: &[(u8, &[u8])]) {
    let mut parameters = SortedMap::new();
    kernel.parameter_bytes = Some(0);
    for &(kind, value) in attributes {
        let shape = || Some([word(value, 0)?, word(value, 1)?, word(value, 2)?]);
        match kind {
            attribute::MAXREG_COUNT => kernel.register_cap = half(value, 0),
            attribute::NUM_BARRIERS => kernel.barriers = half(value, 0),
            attribute::CBANK_PARAM_SIZE => kernel.parameter_bytes = half(value, 0),
            attribute::REQNTID => kernel.workgroup_size = shape(),
            attribute::MAX_THREADS => {
                kernel.launch_bounds = shape().map(|[x, y, z]| LaunchBounds {
                    max_threads: x.saturating_mul(y).saturating_mul(z),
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

fn word_pair(bytes: [u8; 8]) -> (u32, u32) {
    let words = bytes.as_chunks().0;
    (u32::from_le_bytes(words[0]), u32::from_le_bytes(words[1]))
}

fn half(bytes: &[u8], index: usize) -> Option<u32> {
    bytes.as_chunks().0.get(index).map(|&half| u16::from_le_bytes(half).into())
}

#[cfg(test)]
mod tests {
    use kernelsmith_testing::nvcc::{assemble, kernel, ptx_of};
    use kernelsmith_testing::vendor::run;

    use super::*;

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
        assert_eq!((big.spill_bytes, big.generic_accesses), (Some(0), None));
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
    fn a_tool_note_that_lies_outside_the_file_is_none() {
        let mut bytes = assemble(&ptx_of("address_space", "-arch=sm_90"), "-arch=sm_90").file;
        let note = tool_note(&bytes).unwrap();
        assert!(String::from_utf8_lossy(&bytes[note.clone()]).contains("-arch sm_90"));

        // The ELF reader does not check the offset of a section that claims to have no bytes.
        let place = [note.start, note.len()].map(|it| (it as u64).to_le_bytes()).concat();
        let sh_offset = bytes.windows(place.len()).rposition(|it| it == place).unwrap();
        let sh_type = sh_offset - 20;
        bytes[sh_type..][..4].copy_from_slice(&elf::abi::SHT_NOBITS.to_le_bytes());
        bytes[sh_offset..][..4].fill(0xff);
        assert_eq!(tool_note(&bytes), None);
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
