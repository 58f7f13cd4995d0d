//! The rules that read machine code: `local-memory-in-loop`, `missing-kernel` and `instructions`.

use kernelsmith::report::Finding;
use kernelsmith::{Report, Rule};

use crate::support::{Project, assert_has, flagged, jobs, kernel};

fn findings(report: &Report, rule: Rule) -> Vec<&Finding> {
    report.findings.iter().filter(|finding| finding.rule == rule).collect()
}

fn messages(report: &Report, rule: Rule) -> Vec<&str> {
    let mut all: Vec<_> = findings(report, rule).iter().map(|finding| &*finding.message).collect();
    all.sort_unstable();
    all
}

fn deepest_line(project: &Project) -> Option<u32> {
    let source = project.read("kernels/loops.cu");
    (1..).zip(source.lines()).find(|(_, line)| line.ends_with("deepest")).map(|(at, _)| at)
}

#[test]
fn by_default_loops_are_flagged_at_their_lines_and_spills_in_them_come_first() {
    let project = Project::new();
    let report = project.fixture("cuda/loops.cu").policy("").passes();
    let in_loops = ["calls_in_loop", "sines_of_a_table", "stack_in_two_loops"];
    assert_eq!(flagged(&report, Rule::LocalMemoryInLoop), in_loops);
    let worst = findings(&report, Rule::LocalMemoryInLoop)[0];
    assert_has(&worst.message, &["1 load and 1 store of its stack in loops up to 2 deep"]);
    assert_eq!((worst.line, worst.loop_depth), (deepest_line(&project), Some(2)));
    assert_eq!(worst.file.as_deref(), Some("kernels/loops.cu"));

    // A comment only moves the line.
    let moved =
        project.edit("kernels/loops.cu", "#define ROLLED", "// a\n// b\n#define ROLLED").passes();
    assert_eq!(
        (jobs(&moved), findings(&moved, Rule::LocalMemoryInLoop)[0].line),
        ((0, 1), deepest_line(&project))
    );

    let asked = project.policy("lints.local-memory-in-loop = 'warn'").passes();
    assert!(flagged(&asked, Rule::LocalMemoryInLoop).contains(&"spills_in_loop"));
    assert!(kernel(&asked, "spills_in_loop").loop_sites.iter().all(|site| site.location.is_some()));
    let deep = project.policy("lints.local-memory-in-loop = { depth = 2 }").passes();
    assert_eq!(flagged(&deep, Rule::LocalMemoryInLoop), ["stack_in_two_loops"]);

    // The larger spill is the harmless one.
    project.edit(
        "kernels/loops.cu",
        "float live[48], sum = 0;",
        "float live[200], sum = 0;\n#define MORE 200",
    );
    let source = project.read("kernels/loops.cu");
    let (before, after) = source.split_once("#define MORE").unwrap();
    project.write(
        "kernels/loops.cu",
        format!("{before}#define MORE{}", after.replace("j < 48", "j < MORE")),
    );
    let report = project.policy("lints.local-memory-in-loop = 'allow'").passes();
    let [first, second] = findings(&report, Rule::RegisterSpill)[..] else {
        panic!("{:?}", report.findings)
    };
    assert!(first.message.ends_with("(in a loop)") && second.message.ends_with("(not in a loop)"));
    assert!(first.value < second.value, "{first:?} {second:?}");
}

#[test]
#[ignore = "slow: scripts/slow"]
fn loops_are_found_in_linked_relocatable_and_hip_code_and_with_the_users_own_line_tables() {
    let settings = [
        ("linked", "[[source]]\nfiles = ['kernels/*']\nlink = true\nrdc = true\n"),
        ("lines", "[cuda]\ntargets = ['sm_80']\nflags = ['-lineinfo']"),
        (
            "hip",
            "[[source]]\nfiles = ['kernels/*']\nbackend = 'hip'\n[hip]\ntargets = ['gfx90a']\nflags = ['-include', 'hip/hip_runtime.h']\n",
        ),
    ];
    let home = Project::new();
    for (name, setting) in settings {
        let project = home.sibling(name);
        let report = project.fixture("cuda/loops.cu").policy(setting).passes();
        let found = flagged(&report, Rule::LocalMemoryInLoop);
        assert!(
            found.contains(&"calls_in_loop") && !found.contains(&"stack_outside_loop"),
            "{name}: {found:?}"
        );
        assert_eq!(
            findings(&report, Rule::LocalMemoryInLoop)[0].line,
            deepest_line(&project),
            "{name}"
        );
        assert!(kernel(&report, "spills_in_loop").spill_depth() > Some(0), "{name}");
    }
}

const GUARDED: &str = "extern \"C\" __global__ void always(float* p) { *p = 1; }
    #if __CUDA_ARCH__ >= 800
    extern \"C\" __global__ void newer(float* p) { *p = 2; }
    #endif
    extern \"C\" __global__ void hollow(float* p) {
    #if __CUDA_ARCH__ >= 800
      *p = 3;
    #else
      __trap();
    #endif
    }";

#[test]
fn a_kernel_that_a_target_lacks_is_flagged_there_and_can_be_excused_or_blessed() {
    let policy = "lints.missing-kernel = 'deny'\n[cuda]\ntargets = ['sm_75', 'sm_80']\n";
    let project = Project::cuda(GUARDED);
    let denied = project.policy(policy).fails();
    assert_eq!(
        messages(denied.report().unwrap(), Rule::MissingKernel),
        ["`hollow` only traps on sm_75", "`newer` is missing on sm_75"]
    );
    assert_has(denied, &["kernels/k.cu:3", "it has code on sm_80"]);

    let excuse = "[[override]]\nkernel = 'newer'\ntarget = 'sm_75'\nreason = 'bf16'\nlints.missing-kernel = 'allow'";
    let denied = project.policy(&format!("{policy}{excuse}")).fails();
    let report = denied.report().unwrap();
    assert_eq!((report.findings.len(), report.waived.len()), (1, 1), "{denied}");

    project.policy(policy).build().env("KERNELSMITH_BLESS", "1").try_run().unwrap();
    let worse = project.edit("kernels/k.cu", "*p = 1;", "").fails();
    assert_eq!(
        messages(worse.report().unwrap(), Rule::MissingKernel),
        ["`always` is empty on sm_75", "`always` is empty on sm_80"]
    );
}

#[test]
fn an_opencl_kernel_is_missing_or_empty_in_spirv_and_in_amd_code() {
    let project = Project::new();
    project.write(
        "kernelsmith.toml",
        "lints.missing-kernel = 'warn'\n[opencl]\ntargets = ['spirv64', 'gfx90a']",
    );
    project.write("kernels/k.cl", "kernel void idle(global int* p) {}\n#ifdef __AMDGCN__\nkernel void amd(global int* p) { *p = 1; }\n#endif");
    let expected =
        ["`amd` is missing on spirv64", "`idle` is empty on gfx90a", "`idle` is empty on spirv64"];
    assert_eq!(messages(&project.passes(), Rule::MissingKernel), expected);
}

/// The overrides in the manual's section on `instructions`.
fn recipes() -> &'static str {
    let section = include_str!("../../docs/rules.md").split("## `instructions`\n").nth(1).unwrap();
    section.split("```toml\n").nth(1).unwrap().split("```").next().unwrap()
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_manuals_recipes_tell_good_kernels_from_bad_in_cuda_and_hip_code() {
    let project = Project::new();
    let both = "[[source]]\nfiles = ['kernels/*']\nbackend = ['cuda', 'hip']\n[hip]\ntargets = ['gfx90a']\n";
    let denied = project.fixture("cuda/recipes.cu").policy(&format!("{}{both}", recipes())).fails();
    let report = denied.report().unwrap();
    assert_eq!(flagged(report, Rule::Instructions), ["copy_bad", "gemm_bad", "softmax_bad"]);
    assert_eq!(report.findings.len(), 6, "{denied}");
    assert_has(
        denied,
        &["`copy_bad` has no `LDG.E*.128", "it has 4 LDG.E;", "has the forbidden `FCHK"],
    );

    let refused = project.policy("lints.instructions = { require = ['LDG R0'] }").fails();
    assert_has(refused, &["`LDG R0` is no pattern of opcodes", "kernelsmith.toml:1"]);
}
