//! Reads the machine code with nvdisasm, which is about as slow as ptxas. So by default it sees only the
//! kernels that may use local memory in a loop, and those that wait for the previous grid.

use std::mem;
use std::path::Path;

use kernelsmith_exec::{Aliases, Command, Worker};
use kernelsmith_model::{
    CudaTarget, Digest, EarlyAccess, Error, ErrorCode, Figure, Kernel, LocalMemory, Location,
    LoopAccess, Result, Scrutiny, SortedMap, SortedSet, SpillDetail, Unread, impl_binary, text,
};
use kernelsmith_nvidia::cubin::{self, CodeSection};
use kernelsmith_nvidia::ptx;
use kernelsmith_nvidia::sass::{self, SpillSites, Spills};

use crate::located::{LocatedPtx, with_files};
use crate::measure::{self, Measured};
use crate::nvcc::{FlagsKey, Nvcc};
use crate::ptxas;

const ABSENT: &str = "the toolkit has no nvdisasm; install it, with `conda install cuda-nvdisasm` \
                      or NVIDIA's package of that name";

/// A cubin, and the PTX that it was made from.
#[derive(Clone, Copy)]
pub(crate) struct MachineCode<'a> {
    pub nvcc: &'a Nvcc<'a>,
    pub facts: &'a ptx::Module,
    pub cubin: &'a [u8],
    /// Empty if the cubin has lines of its own, or there are none to be had.
    pub located: &'a [LocatedPtx],
    pub worker: &'a Worker<'a>,
}

pub(crate) type Sections<'a> = SortedMap<&'a str, CodeSection<'a>>;
type NamedSection<'a> = (&'a str, &'a CodeSection<'a>);
/// By a kernel's symbol.
type Findings<T> = SortedMap<String, T>;

/// Finds the sites of some kernels, given nvdisasm and the sections of the cubin that ships.
type ReadSites<Code> = fn(Code, &Path, &[&Kernel], &Sections<'_>) -> Result<Findings<Sites>>;

/// What a listing shows of one kernel.
#[derive(Default)]
struct Sites {
    in_loops: Vec<LoopAccess>,
    early: Vec<EarlyAccess>,
}

impl_binary!(Sites { in_loops, early });

/// The code of some kernels.
#[derive(Hash)]
struct CodeKey<'a> {
    architecture: CudaTarget,
    sections: Vec<SectionKey<'a>>,
    spill_bytes: Vec<Option<u32>>,
}

#[derive(Hash)]
struct SectionKey<'a> {
    symbol: &'a str,
    bytes: Digest,
    listed_spills: &'a SortedSet<u32>,
}

/// For what is read from the cubin that ships.
#[derive(Hash)]
struct ShippedKey {
    code: Digest,
    lines: Option<Digest>,
}

/// For what is read from the same code, assembled again with lines.
#[derive(Hash)]
struct LocatedKey<'a> {
    code: Digest,
    ptx_with_lines: Digest,
    flags: FlagsKey<'a>,
}

impl MachineCode<'_> {
    /// Adds what the unit's [`Scrutiny`] asks for.
    pub(crate) fn scrutinise(self, measured: &mut Measured) -> Result<()> {
        self.find_loop_accesses(measured)?;
        if self.nvcc.unit.scrutiny.waits {
            self.find_early_accesses(measured)?;
        }
        if self.nvcc.unit.scrutiny.instructions {
            self.count_opcodes(measured)?;
        }
        Ok(())
    }

    fn find_loop_accesses(self, Measured { kernels, unread, .. }: &mut Measured) -> Result<()> {
        let scrutiny = &self.nvcc.unit.scrutiny;
        let mut undecided = Vec::new();
        for kernel in kernels {
            let has_frame = kernel.may_use_local_memory();
            let may_spill = has_frame && may_spill(kernel);
            let may_loop = has_frame && self.facts.looping.contains(&kernel.symbol);
            if !may_spill && !may_loop {
                kernel.loop_accesses = Some(0);
            } else if (may_spill && scrutiny.spills > SpillDetail::None)
                || (may_loop && scrutiny.stack)
            {
                undecided.push(kernel);
            }
        }
        let mut found =
            self.sites(&undecided, Figure::LoopAccesses, Self::loop_accesses, unread)?;
        for kernel in undecided {
            // A callee in another file may add to what this file shows.
            if let Some(sites) = found.get_mut(&kernel.symbol)
                && (self.has_all_callees(kernel) || !sites.in_loops.is_empty())
            {
                kernel.set_loop_sites(mem::take(&mut sites.in_loops));
            }
        }
        Ok(())
    }

    fn find_early_accesses(self, Measured { kernels, unread, .. }: &mut Measured) -> Result<()> {
        // The PTX has shown that the others do not wait.
        let mut waiting = Vec::new();
        for kernel in kernels {
            if kernel.early_accesses.is_none() {
                waiting.push(kernel);
            }
        }
        let mut found =
            self.sites(&waiting, Figure::EarlyAccesses, Self::early_accesses, unread)?;
        for kernel in waiting {
            if let Some(sites) = found.get_mut(&kernel.symbol) {
                kernel.set_early_sites(mem::take(&mut sites.early));
            }
        }
        Ok(())
    }

    /// What `read` finds in `kernels`. If it cannot, `figure` is unread.
    fn sites(
        self,
        kernels: &[&mut Kernel],
        figure: Figure,
        read: ReadSites<Self>,
        unread: &mut Vec<Unread>,
    ) -> Result<Findings<Sites>> {
        if kernels.is_empty() {
            return Ok(Findings::new());
        }
        let Some(nvdisasm) = self.nvcc.toolkit.nvdisasm() else {
            unread.push(without_nvdisasm(figure));
            return Ok(Findings::new());
        };
        let mut asked: Vec<&Kernel> = Vec::new();
        for kernel in kernels {
            asked.push(kernel);
        }
        let shipped = cubin::code_sections(self.cubin).map_err(|why| self.worker.bad_output(why));
        let found = shipped.and_then(|shipped| read(self, nvdisasm, &asked, &shipped));
        or_unread(found, figure, kernels.len(), unread)
    }

    fn count_opcodes(self, Measured { kernels, unread, .. }: &mut Measured) -> Result<()> {
        let Some(nvdisasm) = self.nvcc.toolkit.nvdisasm() else {
            unread.push(without_nvdisasm(Figure::Instructions));
            return Ok(());
        };
        if kernels.is_empty() {
            return Ok(());
        }
        let found = self.opcodes(nvdisasm, kernels);
        let mut found = or_unread(found, Figure::Instructions, kernels.len(), unread)?;
        for kernel in kernels {
            if self.has_all_callees(kernel) {
                kernel.opcodes = found.get_mut(&kernel.symbol).map(mem::take);
            }
        }
        Ok(())
    }

    fn has_all_callees(self, kernel: &Kernel) -> bool {
        !self.facts.incomplete.contains(&kernel.symbol)
    }

    fn opcodes(
        self,
        nvdisasm: &Path,
        kernels: &[Kernel],
    ) -> Result<Findings<SortedMap<String, u32>>> {
        self.worker.steps().run(Digest::of_bytes(self.cubin), || {
            let listing = disassemble(nvdisasm, self.cubin, None, self.worker)?;
            let program = sass::read(&listing, &Spills::new(), &|_| true);
            let mut found = Vec::new();
            for Kernel { symbol, .. } in kernels {
                if let Some(opcodes) = program.opcodes(symbol) {
                    found.push((symbol.clone(), opcodes));
                }
            }
            Ok(Findings::from_iter(found))
        })
    }

    /// Here and below, `kernels` are sorted by symbol.
    fn early_accesses(
        self,
        nvdisasm: &Path,
        kernels: &[&Kernel],
        shipped: &Sections<'_>,
    ) -> Result<Findings<Sites>> {
        let mut found = self.as_shipped(nvdisasm, kernels, shipped)?;
        let is_early = |kernel: &Kernel| {
            found.get(&kernel.symbol).is_some_and(|sites| !sites.early.is_empty())
        };
        found.extend(self.located(nvdisasm, select(kernels, &is_early), shipped)?);
        Ok(found)
    }

    fn loop_accesses(
        self,
        nvdisasm: &Path,
        kernels: &[&Kernel],
        shipped: &Sections<'_>,
    ) -> Result<Findings<Sites>> {
        let Scrutiny { spills, stack, .. } = self.nvcc.unit.scrutiny;
        let wants_all_lines = spills == SpillDetail::Lines;

        // Lines cost a run of ptxas, and the frame of a kernel that spills seldom holds anything else.
        let mut found = Findings::new();
        if !wants_all_lines {
            found = self.as_shipped(nvdisasm, &select(kernels, &may_spill), shipped)?;
        }
        let is_spill = |site: &LoopAccess| site.holds == LocalMemory::Spill;
        let needing_lines = select(kernels, &|Kernel { symbol, .. }| {
            let only_spills =
                found.get(symbol).is_some_and(|sites| sites.in_loops.iter().all(is_spill));
            wants_all_lines || (stack && self.facts.looping.contains(symbol) && !only_spills)
        });
        found.extend(self.located(nvdisasm, needing_lines, shipped)?);

        let rest = select(kernels, &|kernel| !found.contains_key(&kernel.symbol));
        found.extend(self.as_shipped(nvdisasm, &rest, shipped)?);
        Ok(found)
    }

    /// The sites of those of `kernels` that can be given lines.
    fn located(
        self,
        nvdisasm: &Path,
        mut kernels: Vec<&Kernel>,
        shipped: &Sections<'_>,
    ) -> Result<Findings<Sites>> {
        let mut found = Vec::new();
        for ptx in self.located {
            let own = select(&kernels, &|kernel| ptx.has(&kernel.symbol));
            if own.is_empty() {
                continue;
            }
            kernels = select(&kernels, &|kernel| find(&own, &kernel.symbol).is_none());
            for finding in self.with_lines(nvdisasm, ptx, &own, shipped)? {
                found.push(finding);
            }
        }
        Ok(Findings::from_iter(found))
    }

    /// The accesses have lines only if the shipped cubin has.
    fn as_shipped(
        self,
        nvdisasm: &Path,
        kernels: &[&Kernel],
        shipped: &Sections<'_>,
    ) -> Result<Findings<Sites>> {
        if kernels.is_empty() {
            return Ok(Findings::new());
        }
        // Line tables are in sections of their own.
        let lines = self.nvcc.keeps_lines.then(|| Digest::of_bytes(self.cubin));
        let key = ShippedKey { code: self.digest(shipped, kernels), lines };
        let analyse = || self.analyse(nvdisasm, self.cubin, kernels, &Aliases::default());
        self.worker.steps().run(key, analyse)
    }

    /// The shipped cubin has no lines, so the kernels are assembled once more with them. Those that
    /// do not come out with the same instructions are left out.
    fn with_lines(
        self,
        nvdisasm: &Path,
        ptx: &LocatedPtx,
        kernels: &[&Kernel],
        shipped: &Sections<'_>,
    ) -> Result<Findings<Sites>> {
        let Self { nvcc, worker, .. } = self;
        let workspace = &worker.context().workspace;
        let text = ptx.with_only(&|symbol| find(kernels, symbol).is_some());
        // With the same names for its files on every machine, the run of ptxas serves them all.
        let mut aliases = nvcc.aliases(workspace);
        aliases.add("crate", &workspace.root);
        let text = with_files(&text::lossy(text), &|file| aliases.hide(file));
        let key = LocatedKey {
            code: self.digest(shipped, kernels),
            ptx_with_lines: Digest::of_bytes(text.as_bytes()),
            flags: nvcc.key(),
        };
        let mut found = worker.steps().run(key, || {
            let Some(cubin) = ptxas::assemble_with_lines(nvcc, &text, worker)? else {
                return Ok(Findings::new());
            };
            let again = cubin::code_sections(&cubin).map_err(|why| worker.bad_output(why))?;
            for (symbol, section) in &again {
                if !shipped.get(symbol).is_some_and(|other| other.has_the_opcodes_of(section)) {
                    return Ok(Findings::new());
                }
            }
            self.analyse(nvdisasm, &cubin, kernels, &aliases)
        })?;
        for location in locations_mut(&mut found) {
            location.file = workspace.tidy(aliases.reveal(&location.file));
            ptx.update(location, workspace);
        }
        Ok(found)
    }

    fn analyse(
        self,
        nvdisasm: &Path,
        cubin: &[u8],
        kernels: &[&Kernel],
        aliases: &Aliases,
    ) -> Result<Findings<Sites>> {
        let sections = cubin::code_sections(cubin).map_err(|why| self.worker.bad_output(why))?;
        let needed = self.needed(&sections, kernels);
        let listing = disassemble(nvdisasm, cubin, Some(&needed), self.worker)?;

        let is_toolkit = |file: &str| self.nvcc.toolkit.installation.owns(&aliases.reveal(file));
        let program = sass::read(&listing, &spill_sites(&needed, kernels), &is_toolkit);
        let mut found = Vec::new();
        for Kernel { symbol, .. } in kernels {
            if let Some(in_loops) = program.loop_accesses(symbol)
                && let Some(early) = program.early_accesses(symbol)
            {
                found.push((symbol.clone(), Sites { in_loops, early }));
            }
        }
        let mut found = Findings::from_iter(found);
        for location in locations_mut(&mut found) {
            location.file = self.worker.context().workspace.tidy(&location.file);
        }
        Ok(found)
    }

    fn needed<'s>(self, sections: &'s Sections<'s>, kernels: &[&Kernel]) -> Vec<NamedSection<'s>> {
        sections_for(sections, &self.facts.kernels, &|kernel| {
            find(kernels, &kernel.symbol).is_some()
        })
    }

    /// Covers the code of `kernels`, so that an edit to another kernel disassembles nothing.
    fn digest(self, sections: &Sections<'_>, kernels: &[&Kernel]) -> Digest {
        let architecture = self.nvcc.architecture;
        let mut key = CodeKey { architecture, sections: Vec::new(), spill_bytes: Vec::new() };
        for &(symbol, section) in &self.needed(sections, kernels) {
            let bytes = Digest::of_bytes(section.bytes);
            key.sections.push(SectionKey { symbol, bytes, listed_spills: &section.spills });
        }
        for kernel in kernels {
            key.spill_bytes.push(kernel.spill_bytes);
        }
        Digest::of(&key)
    }
}

/// The sections of those of a cubin's `kernels` that are wanted, and of the other functions that have one
/// of their own, since any kernel may call them.
pub(crate) fn sections_for<'s>(
    sections: &'s Sections<'s>,
    kernels: &[Kernel],
    is_wanted: &dyn Fn(&Kernel) -> bool,
) -> Vec<NamedSection<'s>> {
    let mut needed = Vec::new();
    for (&symbol, section) in sections {
        if measure::index_of(kernels, symbol).is_none_or(|at| is_wanted(&kernels[at])) {
            needed.push((symbol, section));
        }
    }
    needed
}

/// The listing of `sections`, or else of all of `cubin`.
pub(crate) fn disassemble(
    nvdisasm: &Path,
    cubin: &[u8],
    sections: Option<&[NamedSection<'_>]>,
    worker: &Worker<'_>,
) -> Result<String> {
    let file = worker.scratch.write("listed.cubin", cubin)?;
    let listing = file.with_extension("sass");
    let mut command = Command::new(nvdisasm).args(["--print-code", "--print-line-info-inline"]);
    if let Some(sections) = sections {
        let mut indices = Vec::new();
        for (_, section) in sections {
            indices.push(section.index.to_string());
        }
        command = command.arg(format!("--cuda-function-index={}", indices.join(",")));
    }
    worker.run(&command.arg(file).stdout_to(&listing).quiet())?;
    worker.text_product(&listing)
}

/// Whether `error` is a tool's failure on this code, and not the machine's or the user's.
pub(crate) fn is_unreadable(error: &Error) -> bool {
    matches!(error.code(), ErrorCode::CompileFailed | ErrorCode::BadOutput)
}

fn without_nvdisasm(figure: Figure) -> Unread {
    Unread { lacks_tool: true, ..Unread::new(figure, ABSENT) }
}

fn may_spill(kernel: &Kernel) -> bool {
    kernel.spill_bytes != Some(0)
}

fn select<'k>(kernels: &[&'k Kernel], is_wanted: &dyn Fn(&Kernel) -> bool) -> Vec<&'k Kernel> {
    let mut selected = Vec::new();
    for &kernel in kernels {
        if is_wanted(kernel) {
            selected.push(kernel);
        }
    }
    selected
}

/// `kernels` are sorted by symbol.
fn find<'k>(kernels: &[&'k Kernel], symbol: &str) -> Option<&'k Kernel> {
    let index = kernels.binary_search_by(|kernel| kernel.symbol.as_str().cmp(symbol)).ok()?;
    Some(kernels[index])
}

/// Where each of the `sections` that may spill for one of `kernels` does so.
fn spill_sites(sections: &[NamedSection<'_>], kernels: &[&Kernel]) -> Spills {
    let are_listed = sections.iter().any(|(_, section)| !section.spills.is_empty());
    let any_may_spill = kernels.iter().any(|kernel| may_spill(kernel));
    let mut spills = Spills::new();
    for &(symbol, section) in sections {
        // A function that is no kernel may be called by any of them.
        if find(kernels, symbol).map_or(any_may_spill, may_spill) {
            let sites = if are_listed {
                SpillSites::Listed(section.spills.clone())
            } else {
                SpillSites::Unlisted
            };
            spills.insert(symbol.to_owned(), sites);
        }
    }
    spills
}

fn locations_mut(found: &mut Findings<Sites>) -> Vec<&mut Location> {
    let mut locations = Vec::new();
    for sites in found.values_mut() {
        for site in &mut sites.in_loops {
            locations.extend(&mut site.location);
        }
        for site in &mut sites.early {
            locations.extend(&mut site.location);
            locations.extend(&mut site.wait);
        }
    }
    locations
}

/// The cubin is sound whatever nvdisasm makes of it, so its failure only leaves `figure` unread.
fn or_unread<T>(
    found: Result<Findings<T>>,
    figure: Figure,
    expected: usize,
    unread: &mut Vec<Unread>,
) -> Result<Findings<T>> {
    let (found, why) = match found {
        Ok(found) if found.len() == expected => return Ok(found),
        Ok(found) => (found, "the listing of nvdisasm lacks a kernel"),
        Err(error) if is_unreadable(&error) => {
            (Findings::new(), "nvdisasm fails on its machine code")
        }
        Err(error) => return Err(error),
    };
    unread.push(Unread::new(figure, why));
    Ok(found)
}
