//! What only the disassembler can tell of a cubin: its opcodes, and the local memory in its loops.
//!
//! nvdisasm takes most of a second to start, and far longer for a large module. So by default it
//! sees only the kernels whose PTX and spills leave it open whether a loop uses local memory.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::arguments::ArgumentsKey;
use super::located::LocatedPtx;
use super::measure::Measured;
use super::tool_run::{self, Tuning};
use super::{Arguments, Toolkit, ptxas};
use crate::error::Result;
use crate::exec::{Aliases, Command, Digest, Worker};
use crate::files;
use crate::inspect::cubin::{self, CodeSection};
use crate::inspect::machine::Program;
use crate::inspect::ptx;
use crate::inspect::sass::{self, SpillSites, Spills};
use crate::model::{
    CudaTarget, ErrorCode, Figure, Kernel, LocalMemory, LoopAccess, Scrutiny, SpillDetail, Unread,
};

const ABSENT: &str = "the toolkit has no nvdisasm; install it, with `conda install cuda-nvdisasm` \
                      or NVIDIA's package of that name";

/// A cubin, and the PTX that it was made from.
#[derive(Clone, Copy)]
pub(super) struct MachineCode<'a> {
    pub(super) toolkit: &'a Toolkit,
    pub(super) arguments: &'a Arguments<'a>,
    pub(super) facts: &'a ptx::Module,
    pub(super) cubin: &'a [u8],
    /// Empty if the cubin has lines of its own, or there are none to be had.
    pub(super) located: &'a [LocatedPtx],
    pub(super) worker: &'a Worker<'a>,
}

type Sections<'a> = BTreeMap<&'a str, CodeSection<'a>>;
/// By a kernel's symbol.
type Findings<T> = BTreeMap<String, T>;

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
    arguments: ArgumentsKey<'a>,
}

impl MachineCode<'_> {
    /// Adds what the unit's [`Scrutiny`] asks for.
    pub(super) fn scrutinise(self, Measured { kernels, unread, .. }: &mut Measured) -> Result<()> {
        let scrutiny = self.arguments.unit.scrutiny;
        let is_whole = |kernel: &Kernel| !self.facts.incomplete.contains(&kernel.symbol);
        let mut open = Vec::new();
        for kernel in kernels.iter_mut() {
            let has_frame = kernel.may_use_local_memory();
            let may_spill = has_frame && kernel.spill_bytes != Some(0);
            let may_loop = has_frame && self.facts.looping.contains(&kernel.symbol);
            if !may_spill && !may_loop {
                kernel.loop_accesses = Some(0);
            } else if may_spill && scrutiny.spills > SpillDetail::None || may_loop && scrutiny.stack
            {
                open.push(kernel);
            }
        }
        let Some(nvdisasm) = self.toolkit.nvdisasm() else {
            let lacking = [
                (Figure::LoopAccesses, !open.is_empty()),
                (Figure::Instructions, scrutiny.instructions),
            ];
            let lacking = lacking.into_iter().filter(|(_, is_needed)| *is_needed);
            unread.extend(
                lacking.map(|(it, _)| Unread { lacks_tool: true, ..Unread::new(it, ABSENT) }),
            );
            return Ok(());
        };

        if !open.is_empty() {
            let found =
                self.loop_accesses(nvdisasm, &open.iter().map(|it| &**it).collect::<Vec<_>>());
            let mut found = or_unread(found, Figure::LoopAccesses, open.len(), unread)?;
            for kernel in open {
                // A callee in another file may add to what this file shows.
                let sites =
                    found.remove(&kernel.symbol).filter(|it| is_whole(kernel) || !it.is_empty());
                if let Some(sites) = sites {
                    kernel.set_loop_sites(sites);
                }
            }
        }
        if scrutiny.instructions && !kernels.is_empty() {
            let found = self.opcodes(nvdisasm, kernels);
            let mut found = or_unread(found, Figure::Instructions, kernels.len(), unread)?;
            for kernel in kernels.iter_mut().filter(|it| is_whole(it)) {
                kernel.opcodes = found.remove(&kernel.symbol);
            }
        }
        Ok(())
    }

    fn opcodes(
        self,
        nvdisasm: &Path,
        kernels: &[Kernel],
    ) -> Result<Findings<BTreeMap<String, u32>>> {
        self.worker.steps().run(Digest::of_bytes(self.cubin), || {
            let listing = self.disassemble(nvdisasm, self.cubin, None)?;
            let program = sass::read(&listing, &Spills::new(), &|_| true);
            Ok(for_each(kernels, |symbol| program.opcodes(symbol)))
        })
    }

    fn loop_accesses(
        self,
        nvdisasm: &Path,
        kernels: &[&Kernel],
    ) -> Result<Findings<Vec<LoopAccess>>> {
        let shipped =
            cubin::code_sections(self.cubin).map_err(|why| self.worker.bad_output(why))?;
        let Scrutiny { spills, stack, .. } = self.arguments.unit.scrutiny;
        let without_lines = |kernels: &[&Kernel]| {
            if kernels.is_empty() {
                return Ok(Findings::new());
            }
            // Line tables are in sections of their own.
            let lines = self.arguments.keeps_lines.then(|| Digest::of_bytes(self.cubin));
            let key = ShippedKey { code: self.digest(&shipped, kernels), lines };
            let analyse = || self.analyse(nvdisasm, self.cubin, kernels, &Aliases::default());
            self.worker.steps().run(key, analyse)
        };
        // Lines cost a run of ptxas, and the frame of a kernel that spills seldom holds anything else.
        let mut spilling = kernels.to_vec();
        spilling.retain(|it| spills != SpillDetail::Lines && it.spill_bytes != Some(0));
        let mut found = without_lines(&spilling)?;
        let mut wanted = kernels.to_vec();
        wanted.retain(|it| {
            let is_spill = |site: &LoopAccess| site.holds == LocalMemory::Spill;
            let only_spills = found.get(&it.symbol).is_some_and(|sites| sites.iter().all(is_spill));
            spills == SpillDetail::Lines
                || stack && self.facts.looping.contains(&it.symbol) && !only_spills
        });
        for ptx in self.located {
            let own: Vec<_> = wanted.extract_if(.., |it| ptx.has(&it.symbol)).collect();
            if !own.is_empty() {
                let mut sites = self.with_lines(nvdisasm, ptx, &own, &shipped)?;
                ptx.update(
                    sites.values_mut().flatten().filter_map(|it| it.location.as_mut()),
                    self.worker,
                );
                found.append(&mut sites);
            }
        }
        let mut rest = kernels.to_vec();
        rest.retain(|kernel| !found.contains_key(&kernel.symbol));
        found.append(&mut without_lines(&rest)?);
        Ok(found)
    }

    /// The shipped cubin has no lines, so the kernels are assembled once more with them. Those that
    /// do not come out with the same instructions are left out.
    fn with_lines(
        self,
        nvdisasm: &Path,
        ptx: &LocatedPtx,
        kernels: &[&Kernel],
        shipped: &Sections<'_>,
    ) -> Result<Findings<Vec<LoopAccess>>> {
        let Self { arguments, worker, .. } = self;
        let text = ptx.with_only(|symbol| kernels.iter().any(|kernel| kernel.symbol == symbol));
        // With the same names for its files on every machine, the run of ptxas serves them all.
        let mut aliases = tool_run::aliases(self.toolkit, arguments, worker);
        aliases.add("crate", &worker.context().workspace.root);
        let text = tool_run::with_files(&files::text(text), |file| aliases.hide(file));
        let key = LocatedKey {
            code: self.digest(shipped, kernels),
            ptx_with_lines: Digest::of_bytes(text.as_bytes()),
            arguments: arguments.key(),
        };
        let mut found = worker.steps().run(key, || {
            let file = worker.scratch.write("located.ptx", text.as_bytes())?;
            let mut ptxas = ptxas::tool_run(arguments, "-lineinfo", file);
            ptxas.command = ptxas.command.quiet();
            match ptxas.run(self.toolkit, arguments, Tuning::default(), worker) {
                Err(error) if error.code() == ErrorCode::CompileFailed => {
                    return Ok(Findings::new());
                }
                result => result?,
            };
            let cubin = worker.product(&ptxas.outputs[0])?;
            let again = cubin::code_sections(&cubin).map_err(|why| worker.bad_output(why))?;
            let is_same = |(symbol, section): (&&str, &CodeSection<'_>)| {
                shipped.get(symbol).is_some_and(|other| other.has_the_opcodes_of(section))
            };
            if again.iter().all(is_same) {
                self.analyse(nvdisasm, &cubin, kernels, &aliases)
            } else {
                Ok(Findings::new())
            }
        })?;
        for location in found.values_mut().flatten().filter_map(|site| site.location.as_mut()) {
            location.file = worker.context().workspace.tidy(aliases.reveal(&location.file));
        }
        Ok(found)
    }

    fn analyse(
        self,
        nvdisasm: &Path,
        cubin: &[u8],
        kernels: &[&Kernel],
        aliases: &Aliases,
    ) -> Result<Findings<Vec<LoopAccess>>> {
        let sections = cubin::code_sections(cubin).map_err(|why| self.worker.bad_output(why))?;
        let needed: Vec<_> = self.needed(&sections, kernels).collect();
        let indices = needed.iter().map(|(_, section)| section.index.to_string());
        let listing =
            self.disassemble(nvdisasm, cubin, Some(indices.collect::<Vec<_>>().join(",")))?;

        let are_listed = needed.iter().any(|(_, section)| !section.spills.is_empty());
        let spills = needed.iter().filter_map(|&(symbol, section)| {
            let kernel = kernels.iter().find(|kernel| kernel.symbol == symbol);
            let may_spill = |it: &&Kernel| it.spill_bytes != Some(0);
            let sites = if are_listed {
                SpillSites::Listed(section.spills.clone())
            } else {
                SpillSites::Unlisted
            };
            kernel
                .map_or(kernels.iter().any(may_spill), may_spill)
                .then(|| (symbol.to_owned(), sites))
        });
        let is_toolkit = |file: &str| self.toolkit.installation.owns(&aliases.reveal(file));
        let program: Program<'_> = sass::read(&listing, &spills.collect(), &is_toolkit);
        let mut found = for_each(kernels.iter().copied(), |symbol| program.loop_accesses(symbol));
        for location in found.values_mut().flatten().filter_map(|site| site.location.as_mut()) {
            location.file = self.worker.context().workspace.tidy(&location.file);
        }
        Ok(found)
    }

    /// The sections of `kernels`, and of the functions that have one of their own.
    fn needed<'s>(
        self,
        sections: &'s Sections<'s>,
        kernels: &[&Kernel],
    ) -> impl Iterator<Item = (&'s str, &'s CodeSection<'s>)> {
        let mut others: BTreeSet<_> = self.facts.kernels.iter().map(|it| &*it.symbol).collect();
        others.retain(|other| kernels.iter().all(|kernel| kernel.symbol != *other));
        sections
            .iter()
            .map(|(symbol, it)| (*symbol, it))
            .filter(move |(symbol, _)| !others.contains(symbol))
    }

    /// Covers the code of `kernels`, so that an edit to another kernel disassembles nothing.
    fn digest(self, sections: &Sections<'_>, kernels: &[&Kernel]) -> Digest {
        #[derive(Hash)]
        struct CodeKey<'a, SpillList> {
            architecture: CudaTarget,
            /// The symbol, the bytes and the listed spills of each.
            sections: Vec<(&'a str, Digest, SpillList)>,
            spill_bytes: Vec<Option<u32>>,
        }
        let needed = self.needed(sections, kernels);
        Digest::of(&CodeKey {
            architecture: self.arguments.architecture,
            sections: needed
                .map(|(name, it)| (name, Digest::of_bytes(it.bytes), &it.spills))
                .collect(),
            spill_bytes: kernels.iter().map(|kernel| kernel.spill_bytes).collect(),
        })
    }

    fn disassemble(
        self,
        nvdisasm: &Path,
        cubin: &[u8],
        functions: Option<String>,
    ) -> Result<String> {
        let file = self.worker.scratch.write("listed.cubin", cubin)?;
        let listing = file.with_extension("sass");
        let command = Command::new(nvdisasm).args(["--print-code", "--print-line-info-inline"]);
        let command =
            command.args(functions.map(|indices| format!("--cuda-function-index={indices}")));
        self.worker.run(&command.arg(file).stdout_to(&listing).quiet())?;
        self.worker.text_product(&listing)
    }
}

fn for_each<'k, T>(
    kernels: impl IntoIterator<Item = &'k Kernel>,
    find: impl Fn(&str) -> Option<T>,
) -> Findings<T> {
    kernels.into_iter().filter_map(|it| Some((it.symbol.clone(), find(&it.symbol)?))).collect()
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
        Err(error) if matches!(error.code(), ErrorCode::CompileFailed | ErrorCode::BadOutput) => {
            (Findings::new(), "nvdisasm fails on its machine code")
        }
        Err(error) => return Err(error),
    };
    unread.push(Unread::new(figure, why));
    Ok(found)
}
