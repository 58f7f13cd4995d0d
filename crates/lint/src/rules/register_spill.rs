//! `register-spill`: values that did not fit in registers, and went to memory.

use kernelsmith_inspect::occupancy::amd::workgroup_cap;
use kernelsmith_model::{Backend, Figure, Kernel, LaunchBounds, Level, Target};

use crate::breach::{Breach, Excess, counted};
use crate::definition::{Check, Definition};

pub(super) const RULE: Definition = Definition {
    level: Level::Warn,
    limit: 0,
    check: Check::Figures {
        figures: |lint| match lint.scalar {
            Some(true) => &[Figure::SpillBytes, Figure::ScalarSpillBytes],
            _ => &[Figure::SpillBytes],
        },
        explain,
    },
};

fn explain(excess: &Excess<'_>) -> Breach {
    let Excess { kernel, value, .. } = excess;
    if excess.figure == Figure::ScalarSpillBytes {
        let help = "keep fewer uniform values live: arguments, loop bounds and the masks of nested branches";
        return excess.breach(&format!("spills {value} bytes of scalar registers"), help);
    }
    let whose = match kernel.spilling_callees.as_slice() {
        [] => String::new(),
        callees => format!("the spill is in `{}`, which it calls; ", callees.join("`, `")),
    };
    let advice = advice(kernel, excess.reading.module.backend, excess.target);
    let mut breach = excess.breach(&format!("spills {value} bytes per thread"), &(whose + &advice));
    match kernel.spill_depth() {
        None => {}
        Some(0) => breach.message += " (not in a loop)",
        Some(1) => breach.message += " (in a loop)",
        Some(depth) => breach.message = format!("{} (in a loop, {depth} deep)", breach.message),
    }
    breach
}

pub(super) fn advice(kernel: &Kernel, backend: Backend, target: &Target) -> String {
    if let Some((used, allowed)) = held_below_workgroup_cap(kernel, target) {
        return format!(
            "it spills at {used} registers, though its block size allows {allowed}; turn optimisation \
             on if it is off, ask for fewer waves if it sets `amdgpu_waves_per_eu` or a second launch \
             bound, or keep fewer values live"
        );
    }
    match backend {
        _ if *target == Target::Spirv64 => format!(
            "a thread's registers are shared by a sub-group of {}; require a smaller sub-group size, or {FEWER_VALUES}",
            kernel.wavefront_size.unwrap_or_default()
        ),
        Backend::Cuda | Backend::Hip => launch_bounds_advice(kernel, target),
        Backend::OpenCl => workgroup_advice(kernel, "`__attribute__((reqd_work_group_size(…)))`"),
        Backend::Wgsl => workgroup_advice(kernel, "`@workgroup_size`"),
        Backend::Vulkan => {
            workgroup_advice(kernel, "`local_size_x`, or `numthreads` in HLSL and Slang")
        }
        _ => workgroup_advice(kernel, "a smaller workgroup size"),
    }
}

/// With a cap this high, the hardware is the limit, and no bound can be loosened.
const ALL_REGISTERS: u32 = 255;
const FEWER_VALUES: &str = "keep fewer values live, with smaller tiles or less unrolling";

/// The cap on registers, if the kernel has reached it and it can be raised.
fn binding_cap(kernel: &Kernel) -> Option<u32> {
    let cap = kernel.register_cap.or(kernel.registers)?;
    let is_reached = kernel.registers.is_none_or(|used| reaches(used, cap));
    (is_reached && cap < ALL_REGISTERS).then_some(cap)
}

/// The compiler may round its budget down, but not by this much.
const fn reaches(used: u32, cap: u32) -> bool {
    used.saturating_add(8) > cap
}

/// The registers that an AMD kernel stopped at, and the larger number that its workgroup allows.
fn held_below_workgroup_cap(kernel: &Kernel, target: &Target) -> Option<(u32, u32)> {
    let Target::Amd(target) = target else { return None };
    let used = binding_cap(kernel)?;
    let allowed = workgroup_cap(kernel, target)?;
    (!reaches(used, allowed)).then_some((used, allowed))
}

/// For the languages that have no launch bounds. `setting` is how they limit a workgroup.
fn workgroup_advice(kernel: &Kernel, setting: &str) -> String {
    let threads = match (kernel.workgroup_size, kernel.launch_bounds) {
        (Some([x, y, z]), _) => x.saturating_mul(y).saturating_mul(z),
        (None, Some(bounds)) => bounds.max_threads,
        (None, None) => return FEWER_VALUES.to_owned(),
    };
    match binding_cap(kernel) {
        Some(cap) if kernel.register_cap.is_some() => format!(
            "a workgroup of {threads} threads caps it at {cap} registers; ask for fewer threads with \
             {setting}, or keep fewer values live"
        ),
        _ => FEWER_VALUES.to_owned(),
    }
}

fn launch_bounds_advice(kernel: &Kernel, target: &Target) -> String {
    /// What an AMD kernel with no launch bounds records.
    const ASSUMED_THREADS: u32 = 1024;
    let may_be_assumed = matches!(target, Target::Amd(_)) && kernel.workgroup_size.is_none();
    match (binding_cap(kernel), kernel.launch_bounds) {
        (Some(cap), Some(LaunchBounds { max_threads: ASSUMED_THREADS, .. })) if may_be_assumed => {
            format!(
                "it has no launch bounds that limit its threads, so {ASSUMED_THREADS} are assumed, \
                 which caps it at {cap} registers; give it launch bounds for its real block size, \
                 or keep fewer values live"
            )
        }
        (Some(cap), Some(LaunchBounds { max_threads, min_blocks })) => {
            let blocks = match min_blocks {
                Some(blocks) => format!(", {}", counted(blocks, "block")),
                None => String::new(),
            };
            format!(
                "its launch bounds ({max_threads} threads{blocks}) cap it at {cap} registers; \
                 loosen them, or keep fewer values live"
            )
        }
        (Some(cap), None) if kernel.register_cap.is_some() => {
            format!("it is capped at {cap} registers; raise the cap, or keep fewer values live")
        }
        _ if kernel.registers >= Some(ALL_REGISTERS) => format!("it uses every register there is; {FEWER_VALUES}"),
        _ if !kernel.spilling_callees.is_empty() => {
            "a function that is not inlined saves its caller's registers on the stack; inline it with \
             `__forceinline__`, and replace recursion with a loop, and \
             a virtual or indirect call with a `switch`".to_owned()
        }
        _ => "give it launch bounds that allow more registers (fewer threads, 1 block), \
              inline what it calls, or keep fewer values live".to_owned(),
    }
}

#[test]
fn a_shader_is_not_told_of_launch_bounds() {
    let registers = Some(64);
    let workgroup_size = Some([32, 32, 1]);
    let uncapped = Kernel { workgroup_size, registers, ..Kernel::default() };
    let capped = Kernel { register_cap: registers, ..uncapped.clone() };
    for (backend, setting) in
        [(Backend::Vulkan, "local_size_x"), (Backend::Wgsl, "@workgroup_size")]
    {
        let [capped, uncapped] =
            [&capped, &uncapped].map(|it| advice(it, backend, &Target::Vulkan(2)));
        assert!(capped.contains(setting) && capped.contains("1024 threads"), "{capped}");
        assert_eq!(uncapped, FEWER_VALUES);
    }
}
