//! The figures of precompiled code: those of a cubin, and those of the PTX beside it.

use kernelsmith_backend::Spills;
use kernelsmith_inspect::Malformed;
use kernelsmith_model::text::without_bom;
use kernelsmith_model::{
    AccessScrutiny, CudaTarget, DynamicStack, Figure, Format, Image, Kernel, Target, Unread,
};
use kernelsmith_nvidia::cubin::Cubin;
use kernelsmith_nvidia::{imports, ptx};

use super::toolkit_paths::is_toolkit;
use crate::measure;
use crate::ptxas_log::PtxasLog;

/// No older GPU has the instruction that waits for the previous grid.
const FIRST_TO_WAIT: u32 = 90;
const HIDDEN_FRAMES: &str = "a kernel calls functions, whose recursion no cubin records";
const UNLISTED_SPILLS: &str = "a kernel has a stack, and a cubin from before CUDA 12.6 does not say whether that holds spills";

pub(super) struct Ptx {
    /// Without a byte-order mark and padding.
    pub text: String,
    pub facts: ptx::Module,
    pub target: CudaTarget,
}

impl Ptx {
    pub(super) fn read(bytes: &[u8], accesses: &AccessScrutiny) -> Result<Self, Malformed> {
        let text = str::from_utf8(bytes).map_err(Malformed::new)?;
        let text = without_bom(text).trim_end_matches('\0');
        if text.contains('\0') {
            return Err(Malformed::new("it holds a NUL"));
        }
        let unix_text = text.replace('\r', "");
        let mut facts = ptx::read(&unix_text, &is_toolkit)?;
        if accesses.wants_any() {
            for found in ptx::read_accesses(&unix_text, &is_toolkit, accesses)? {
                if let Some(at) = measure::index_of(&facts.kernels, &found.symbol) {
                    facts.kernels[at].take_accesses(found);
                }
            }
        }
        let target = facts.target.ok_or_else(|| Malformed::new("it has no `.target`"))?.ptx();
        Ok(Self { text: text.to_owned(), facts, target })
    }

    /// `has_cubin` is whether the image of a cubin carries its figures.
    pub(super) fn image(&self, has_cubin: bool) -> Image {
        let target = Target::Cuda(self.target);
        let image = Image::new(target.clone(), Format::Ptx, self.facts.kernels.clone());
        if has_cubin {
            return Image::repackaging(target, Format::Ptx, [&image]);
        }
        Image { undefined_symbols: imports::of_ptx(&self.facts), ..image }
    }

    fn kernel(&self, symbol: &str) -> Option<&Kernel> {
        Some(&self.facts.kernels[measure::index_of(&self.facts.kernels, symbol)?])
    }

    /// A sort key for how unlike the PTX may be to the code for `target`. That for an older GPU comes
    /// before that for a newer one, since the code may have been made from it.
    fn distance_to(&self, target: CudaTarget) -> (bool, bool, u32) {
        let own = self.target.capability;
        (self.target != target.ptx(), own > target.capability, own.abs_diff(target.capability))
    }
}

/// The image of `cubin`. Each kernel also has the figures of the closest PTX that defines it.
pub(super) fn of_cubin(mut cubin: Cubin, beside: &[&Ptx]) -> Image {
    let target = cubin.target;
    let mut image = Image::new(Target::Cuda(target), Format::Cubin, Vec::new());
    for mut kernel in std::mem::take(&mut cubin.kernels) {
        let mut is_incomplete = cubin.incomplete.contains(&kernel.symbol);
        let mut may_loop = true;
        if let Some((ptx, source)) = closest(beside, &kernel.symbol, target) {
            kernel = with_figures_of(source, kernel);
            if ptx.target == target.ptx() {
                follow_calls(&mut kernel, &cubin, &ptx.facts);
                is_incomplete |= ptx.facts.incomplete.contains(&kernel.symbol);
                may_loop = ptx.facts.looping.contains(&kernel.symbol);
            } else {
                // Whether an `#if` has emptied a kernel, or given it a wait, depends on this very target.
                kernel.body = None;
                kernel.early_accesses = None;
                image.ptx_target.get_or_insert(Target::Cuda(ptx.target));
            }
        }
        if target.capability < FIRST_TO_WAIT {
            kernel.early_accesses = Some(0);
        }
        kernel.from_toolkit = kernel.location.as_ref().is_some_and(|at| is_toolkit(&at.file));

        if kernel.dynamic_stack.is_none() && cubin.hiding_frames.contains(&kernel.symbol) {
            mark_unread(&mut image, Figure::DynamicStack, HIDDEN_FRAMES);
        } else if !is_incomplete && !kernel.may_use_local_memory() {
            kernel.spill_bytes.get_or_insert(0);
            kernel.spill_load_bytes.get_or_insert(0);
            kernel.loop_accesses = Some(0);
        } else if !may_loop && kernel.spill_bytes == Some(0) {
            kernel.loop_accesses = Some(0);
        }
        if kernel.spill_bytes.is_none() {
            mark_unread(&mut image, Figure::SpillBytes, UNLISTED_SPILLS);
        }
        if is_incomplete {
            measure::forget_what_callees_decide(&mut kernel);
            measure::forget_clean_lines(&mut kernel);
        }
        image.kernels.push(kernel);
    }
    image
}

fn closest<'a>(all: &[&'a Ptx], symbol: &str, target: CudaTarget) -> Option<(&'a Ptx, &'a Kernel)> {
    let mut best: Option<(&Ptx, &Kernel)> = None;
    for &ptx in all {
        if let Some(kernel) = ptx.kernel(symbol)
            && best.is_none_or(|(other, _)| ptx.distance_to(target) < other.distance_to(target))
        {
            best = Some((ptx, kernel));
        }
    }
    best
}

/// `compiled`, which is from a cubin, with what its `source` in the PTX adds.
fn with_figures_of(source: &Kernel, compiled: Kernel) -> Kernel {
    let merged = measure::merged(source, &compiled, &PtxasLog::default());
    let dynamic_stack = match source.dynamic_stack {
        Some(DynamicStack::No) => compiled.dynamic_stack.or(source.dynamic_stack),
        explained => explained,
    };
    Kernel {
        location: merged.location.or(compiled.location),
        spill_bytes: compiled.spill_bytes,
        spill_load_bytes: compiled.spill_load_bytes,
        spilling_callees: compiled.spilling_callees,
        dynamic_stack,
        ..merged
    }
}

/// Counts only the worst chain of a kernel's copies of its callees. The PTX says which calls which.
fn follow_calls(kernel: &mut Kernel, cubin: &Cubin, ptx: &ptx::Module) {
    if kernel.spilling_callees.len() < 2 || cubin.callees.contains_key(&kernel.symbol) {
        return;
    }
    let symbol = kernel.symbol.clone();
    let listed = |function: &str| {
        let copy = format!("${symbol}${function}");
        cubin.spills.get(if function == symbol { function } else { &copy })
    };
    let paths = measure::call_paths(&symbol, &ptx.callees);
    let matched = paths.as_slice()[1..].iter().filter(|callee| listed(callee).is_some()).count();
    // ptxas may have cloned a callee, and the PTX knows nothing of the clone.
    if matched >= kernel.spilling_callees.len() {
        measure::add_spills(kernel, &paths, &|function| {
            let own = listed(function).copied().unwrap_or_default();
            Some(Spills { stores: own.stores, loads: own.loads })
        });
    }
}

fn mark_unread(image: &mut Image, figure: Figure, reason: &str) {
    if !image.unread.iter().any(|unread| unread.figure == figure) {
        image.unread.push(Unread::new(figure, reason));
    }
}

#[cfg(test)]
mod tests {
    use kernelsmith_nvidia::cubin;
    use kernelsmith_testing::nvcc::{assemble, kernel, ptx_of};
    use kernelsmith_testing::samples;
    use kernelsmith_testing::vendor::run;

    use super::*;

    fn read(bytes: &[u8]) -> Result<Ptx, Malformed> {
        Ptx::read(bytes, &AccessScrutiny::default())
    }

    #[test]
    fn spills_are_those_of_ptxas_s_log_on_every_architecture_and_in_every_mode() {
        let targets = ["sm_75", "sm_80", "sm_89", "sm_90", "sm_90a", "sm_100", "sm_100f", "sm_120"];
        let mut cases: Vec<_> = targets.map(|target| ("calls", target, "", "")).into();
        cases.push(("spill", "sm_90", "", ""));
        for (nvcc, ptxas) in [("", ""), ("-rdc=true", "-c"), ("-G", "-g")] {
            cases.push(("shared_callee", "sm_90", nvcc, ptxas));
        }
        for (fixture, target, nvcc, ptxas) in cases {
            let text = ptx_of(fixture, &format!("-arch={target} {nvcc}"));
            let made = assemble(&text, &format!("-arch={target} {ptxas}"));
            let ptx = read(text.as_bytes()).unwrap();
            let logged = measure::measure(&ptx.facts, &made.file, &made.log).unwrap().kernels;
            let read = of_cubin(cubin::read(&made.file).unwrap(), &[&ptx]).kernels;
            let spills = |kernels: &[Kernel]| -> Vec<_> {
                kernels
                    .iter()
                    .map(|it| (it.name.clone(), it.spill_bytes, it.spill_load_bytes))
                    .collect()
            };
            assert!(logged.iter().any(|kernel| kernel.spill_bytes > Some(0)));
            assert_eq!(spills(&read), spills(&logged), "{fixture} {target} {nvcc}");
        }
    }

    #[test]
    fn with_no_ptx_a_cubin_names_the_callee_that_spills_and_does_not_rule_recursion_out() {
        let made = assemble(&ptx_of("spill", "-arch=sm_90"), "-arch=sm_90");
        let image = of_cubin(cubin::read(&made.file).unwrap(), &[]);
        let caller = kernel(&image.kernels, "spills_in_callee");
        assert_eq!((caller.spill_bytes, caller.spill_load_bytes), (Some(584), Some(628)));
        assert_eq!(caller.spilling_callees, ["heavy_callee(float*, int)"]);
        assert_eq!(kernel(&image.kernels, "stack_only").spill_bytes, Some(0));
        assert!(matches!(image.unread[..], [Unread { figure: Figure::DynamicStack, .. }]));
    }

    #[test]
    fn a_cubin_with_line_information_gives_each_kernel_the_line_of_its_first_instruction() {
        let (bytes, _) = samples::sass_listing("sm_90");
        let kernels = of_cubin(cubin::read(&bytes).unwrap(), &[]).kernels;
        let source = std::fs::read_to_string("../../fixtures/cuda/loops.cu").unwrap();
        assert!(kernels.len() > 3);
        for kernel in kernels {
            let location = kernel.location.as_ref().unwrap();
            assert!(location.file.ends_with("fixtures/cuda/loops.cu"));
            let head = format!(" {}(", kernel.base_name());
            let declared =
                (1..).zip(source.lines()).find(|(_, line)| line.contains(&head)).unwrap().0;
            assert!((declared..=declared + 1).contains(&location.line), "{}", kernel.name);
        }
    }

    #[test]
    fn a_header_in_a_projects_include_folder_is_not_the_toolkits() {
        let source = "#include <cuda_fp16.h>
            extern \"C\" __global__ void halves(__half* p) { atomicAdd(p, p[1]); }
            #line 1 \"/home/me/app/include/load.cuh\"
            extern \"C\" __global__ void own(float* p) { asm(\"ld.f32 %0, [%1];\" : \"=f\"(p[1]) : \"l\"(p)); }";
        let ptx = run("nvcc -x cu -ptx -lineinfo -arch=sm_90 IN -o OUT", source).file;
        let kernels = read(&ptx).unwrap().facts.kernels;
        let counts = kernels.iter().map(|it| (it.generic_accesses, it.unexcused_sites().count()));
        assert_eq!(counts.collect::<Vec<_>>(), [(Some(1), 0), (Some(1), 1)]);
    }

    #[test]
    fn ptx_with_a_bom_and_crlf_reads_as_it_does_without() {
        let ptx = kernelsmith_testing::nvcc::ptx_of("calls", "-arch=sm_90");
        let saved = read(format!("\u{feff}{}", ptx.replace('\n', "\r\n")).as_bytes()).unwrap();
        assert!(
            saved.text.starts_with("//")
                && saved.facts.kernels.iter().any(|it| it.location.is_some())
        );
        assert_eq!(saved.facts, read(ptx.as_bytes()).unwrap().facts);
    }
}
