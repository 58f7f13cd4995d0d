//! Objects, archives, shared libraries and programs with CUDA in them.

use std::collections::BTreeSet;
use std::fs;

use kernelsmith::report::{ErrorCode, Format};
use kernelsmith::{Report, Rule};

use super::{DENY_SPILLS, GENERIC, PLAIN, SPILLING, listing, logged, named, sizes};
use crate::support::{Project, assert_has, flagged, kernel, variable};

#[test]
fn an_object_an_archive_a_library_and_a_program_give_ptxas_s_figures_and_nothing_is_embedded() {
    let project = Project::new();
    project.write("hot.cu", named(SPILLING, "hot")).write("cold.cu", named(PLAIN, "cold"));
    let log = project.shell(
        "echo 'int main() {}' > main.c && cc -c main.c
         nvcc -c -arch=sm_90 -Xcompiler -fPIC -Xptxas -v hot.cu -o hot.cu.o
         nvcc -c -arch=sm_80 -Xcompiler -fPIC cold.cu
         ar rcs libk.a hot.cu.o main.o cold.o && mkdir thin && ar rcsT thin/libk.a hot.cu.o main.o cold.o
         c++ -shared hot.cu.o cold.o -o libk.so.1.2 && strip libk.so.1.2 -o libk.so
         nvcc hot.cu.o cold.o main.o -o k",
    );
    let by_source = &["k/cold sm_80 cold", "k/hot sm_90 hot"][..];
    for (file, expected) in [
        ("hot.cu.o", &["hot sm_90 hot"][..]),
        ("libk.a", by_source),
        ("thin/libk.a", by_source),
        ("libk.so.1.2", by_source),
        ("k", by_source),
        ("libk.so", &["k sm_90 hot", "k sm_80 cold"]),
    ] {
        let report = project.report_on(file);
        assert_eq!(listing(&report), expected, "{file}");
        let units = ["registers", "bytes spill stores", "bytes spill loads", "bytes stack frame"];
        assert_eq!(sizes(kernel(&report, "hot"))[..4], units.map(|unit| Some(logged(&log, unit))));
        assert_eq!(flagged(&report, Rule::RegisterSpill), ["hot(float*, int)"]);
        assert!(
            report
                .kernels()
                .all(|(module, image, _)| module.source == file && image.file.is_empty())
        );
        assert_eq!(report.notices, [""; 0]);
    }
    assert!(!project.out_dir().join("kernels.rs").exists());
    assert!(!project.out_dir().join("kernelsmith/kernels/images").exists());

    project.policy(DENY_SPILLS);
    assert_has(project.refusal_of("libk.a"), &["error[register-spill]: `hot` spills", "in libk.a"]);
    let waiver =
        "[[override]]\nsource = 'k/hot'\nreason = 'known'\nlints.register-spill = 'allow'\n";
    let report = project.policy(&format!("{DENY_SPILLS}{waiver}")).report_on("libk.a");
    assert_eq!((report.findings.len(), report.waived.len()), (0, 1));

    let mut of_folder = project.builder();
    let error = of_folder.dir("thin").try_run().map(drop).unwrap_err();
    assert_has(error, &["there is no kernel source in thin", "has to be named as a file"]);
}

#[test]
fn compressed_code_is_read_with_its_lines_and_a_rule_says_when_its_ptx_is_for_another_target() {
    let project = Project::new();
    project.write("k.cu", named(GENERIC, "lost") + &named(SPILLING, "hot"));
    project.shell(
        "flags='-c -lineinfo -Xfatbin -compress-all -gencode arch=compute_80,code=sm_80'
         nvcc $flags --compress-mode=size -gencode arch=compute_90,code=[sm_90,compute_90] k.cu -o zstd.o
         nvcc $flags --compress-mode=speed k.cu -o lz4.o",
    );
    let report = project.policy("lints.global-address-space = 'warn'").report_on("zstd.o");
    let found = report.findings.iter().filter(|it| it.rule == Rule::GlobalAddressSpace);
    let found: Vec<_> = found
        .map(|it| {
            (
                it.location().unwrap().to_string(),
                it.message.ends_with("(from the PTX for compute_90)"),
            )
        })
        .collect();
    assert_eq!(found, [("k.cu:2".to_owned(), true), ("k.cu:2".to_owned(), false)]);

    project.policy("lints.double-precision = 'deny'");
    assert_has(
        project.report_on("zstd.o").notices.concat(),
        &["`double-precision` reads PTX", "checks sm_80 with that for compute_90"],
    );
    let without_ptx = project.report_on("lz4.o");
    assert_has(
        without_ptx.notices.concat(),
        &["cannot be checked for cuda (sm_80)", "the PTX beside"],
    );
    assert_eq!(without_ptx.findings[0].location().unwrap().to_string(), "k.cu:4");
    assert_eq!(sizes(kernel(&without_ptx, "hot")), sizes(kernel(&report, "hot")));
    assert_eq!(kernel(&without_ptx, "hot").loop_accesses, None);

    project.policy("[lints]\nlocal-memory-in-loop = 'warn'\ninstructions = { level = 'warn', forbid = ['STL'] }");
    let disassembled = project.report_on("lz4.o");
    assert_eq!(flagged(&disassembled, Rule::Instructions), ["hot(float*, int)"]);
    assert_eq!(kernel(&disassembled, "hot").loop_sites[0].location.as_ref().unwrap().line, 7);
    assert_has(&disassembled.findings[0].message, &["(in a loop)"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_rules_about_threads_find_in_an_archive_what_they_find_in_its_sources() {
    use Rule::{
        AccessBeforeWait, BankConflict, DivergentBarrier, IndexOverflow, UncoalescedAccess,
    };
    let rules =
        [AccessBeforeWait, BankConflict, DivergentBarrier, IndexOverflow, UncoalescedAccess];
    let project = Project::new();
    for rule in rules {
        project.fixture(&format!("rules/{rule}.cu"));
    }
    project.shell(
        "nvcc -c -lineinfo -arch=sm_90 kernels/*.cu && ar rcs libk.a *.o
         nvcc -c -gencode arch=compute_90,code=sm_90 kernels/access-before-wait.cu -o no-ptx.o",
    );
    project.policy(&rules.map(|rule| format!("lints.{rule} = 'warn'\n")).concat());
    let found = |report: Report| -> BTreeSet<_> {
        report.findings.into_iter().map(|it| (it.rule, it.location(), it.message)).collect()
    };
    let in_sources = found(project.passes());
    assert!(rules.iter().all(|rule| in_sources.iter().any(|(found, ..)| found == rule)));
    assert_eq!(found(project.report_on("libk.a")), in_sources);

    let report = project
        .policy("lints.access-before-wait = 'warn'\nlints.bank-conflict = 'deny'")
        .report_on("no-ptx.o");
    assert_eq!(flagged(&report, AccessBeforeWait), ["fails"]);
    assert_has(
        report.notices.concat(),
        &["`bank-conflict` is denied, but cannot be checked", "the PTX beside"],
    );
}

#[test]
fn ptx_alone_is_linted_and_has_registers_once_it_is_measured() {
    let project = Project::new();
    project.write("k.cu", named(SPILLING, "hot")).shell("nvcc -c -arch=compute_80 k.cu");
    let report = project.policy(DENY_SPILLS).report_on("k.o");
    assert_eq!(listing(&report), ["k compute_80 hot"]);
    assert_has(report.notices.concat(), &["cannot be checked for cuda (compute_80)", "`measure`"]);
    project.policy(&format!("{DENY_SPILLS}[cuda]\nmeasure = ['sm_90']"));
    assert_has(project.refusal_of("k.o"), &["`hot` spills", "sm_90 (from compute_80)"]);
}

#[test]
fn an_older_nvcc_s_kernel_with_no_stack_does_not_spill_and_one_with_a_stack_does_not_pass() {
    let project = Project::new();
    project.write("k.cu", named(SPILLING, "hot") + &named(PLAIN, "cold"));
    let nvcc = variable("OLDER_NVCC").expect("it is set: run this with scripts/test");
    project.shell(&format!("'{}' -c -arch=sm_80 -Xfatbin -compress-all k.cu", nvcc.display()));
    let error = project.policy(DENY_SPILLS).gate("k.o").try_run().map(drop).unwrap_err();
    let spills = ["cold", "hot"].map(|name| kernel(error.report().unwrap(), name).spill_bytes);
    assert_eq!(spills, [Some(0), None]);
    assert_has(error, &["k.o cannot be checked for sm_80", "before CUDA 12.6"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn relocatable_code_has_the_figures_of_its_device_link_under_the_name_of_its_source() {
    let project = Project::new();
    let function =
        SPILLING.replace("__global__ void __launch_bounds__(1024, 2)", "__device__ void");
    let caller =
        "__device__ void mix(float*, int);\n__global__ void calls(float* x) { mix(x, x[0]); }";
    project.write("callee.cu", named(&function, "mix")).write("caller.cu", caller);
    let log = project.shell(
        "nvcc='nvcc -arch=sm_90 -Xcompiler -fPIC'
         $nvcc -dc -maxrregcount=32 -Xptxas -v callee.cu && $nvcc -dc caller.cu
         ar rcs libunlinked.a caller.o callee.o
         $nvcc -dlink caller.o callee.o -o link.o && ar rcs libk.a link.o caller.o callee.o
         $nvcc -shared caller.o callee.o -o libk.so
         $nvcc -dc -gencode arch=compute_90,code=lto_90 caller.cu -o mixed.o
         nvcc -dc -gencode arch=compute_90,code=lto_90 caller.cu -o lto.o",
    );
    for file in ["libk.a", "libk.so"] {
        let report = project.report_on(file);
        assert_eq!(listing(&report), ["k/caller sm_90 calls"]);
        assert_eq!(kernel(&report, "calls").spill_bytes, Some(logged(&log, "bytes spill stores")));
        assert_eq!(kernel(&report, "calls").spilling_callees, ["mix(float*, int)"]);
    }
    let report = project.policy(DENY_SPILLS).report_on("libunlinked.a");
    assert_eq!(kernel(&report, "calls").spill_bytes, None);
    assert_has(report.notices.concat(), &["`register-spill` is denied, but cannot be checked"]);
    assert_eq!(report.findings, []);
    assert_eq!(listing(&project.report_on("mixed.o")), ["mixed sm_90 calls"]);
    assert_has(project.refusal_of("lto.o"), &["lto.o has device code that only a linker compiles"]);
}

#[test]
fn coff_objects_libraries_and_dlls_are_read() {
    let project = Project::new();
    project.write("k.cu", named(SPILLING, "hot"));
    // nvcc for Windows needs MSVC, so its section is made here, around a real fatbin.
    project.write("k.s", ".section .nv_fatb,\"dr\"\n.balign 8\n.incbin \"k.bin\"\n");
    project.shell(
        "nvcc -fatbin -arch=sm_90 k.cu -o k.bin
         clang --target=x86_64-pc-windows-msvc -c k.s -o scan.cu.obj
         sed s/.nv_fatb/.nv_fatbin/ k.s > long.s && clang --target=aarch64-pc-windows-msvc -c long.s -o long.obj
         llvm-lib /out:k.lib scan.cu.obj && lld-link /dll /noentry /opt:noref /noimplib scan.cu.obj /out:k.dll",
    );
    let expected = sizes(kernel(&project.report_on("k.bin"), "hot"));
    for (file, module) in
        [("scan.cu.obj", "scan"), ("long.obj", "long"), ("k.lib", "k/scan"), ("k.dll", "k")]
    {
        let report = project.report_on(file);
        assert_eq!(listing(&report), [format!("{module} sm_90 hot")]);
        assert_eq!(sizes(kernel(&report, "hot")), expected);
    }
    project.shell("head -c 2000 k.dll > cut.dll");
    assert_has(project.refusal_of("cut.dll"), &["cut.dll cannot be read: it is cut short"]);
}

#[test]
fn a_truncated_foreign_or_empty_file_is_an_error_that_says_so() {
    let project = Project::new();
    project.write("k.cu", named(PLAIN, "cold")).shell(
        "nvcc -c -arch=sm_90 k.cu && ar rcs libk.a k.o && head -c 3000 libk.a > cut.a && head -c 3000 k.o > cut.o
         echo 'int f() { return 1; }' > host.c && cc -c host.c && : > empty.a && echo 'INPUT(-lk)' > script.so
         printf '\\317\\372\\355\\376\\0' > apple && ar rcsT thin.a host.o && cp host.o kept.o && rm host.o",
    );
    let mut damaged = fs::read(project.root.join("k.o")).unwrap();
    let cubin = damaged.windows(4).rposition(|it| it == b"\x7fELF").unwrap();
    damaged[cubin + 40..][..8].fill(0x7f);
    project.write("damaged.o", damaged);
    fs::File::create(project.root.join("huge.so")).unwrap().set_len(65 << 30).unwrap();
    for (file, code, message) in [
        ("cut.a", ErrorCode::BadSource, "cut.a cannot be read: it is cut short"),
        ("cut.o", ErrorCode::BadSource, "cut.o cannot be read: it is cut short"),
        ("damaged.o", ErrorCode::BadSource, "in the fatbin of `damaged`, the cubin is damaged"),
        ("empty.a", ErrorCode::BadSource, "it is empty"),
        ("script.so", ErrorCode::BadSource, "it is text, such as a linker script"),
        ("apple", ErrorCode::BadSource, "it is a Mach-O file"),
        ("thin.a", ErrorCode::Io, "host.o"),
        ("kept.o", ErrorCode::NoSources, "kept.o has no CUDA or HIP kernel"),
        ("huge.so", ErrorCode::LimitExceeded, "larger than the limit"),
    ] {
        let error = project.gate(file).try_run().map(drop).unwrap_err();
        assert_eq!(error.code(), code, "{error}");
        assert_has(error, &[message]);
    }
    fs::remove_file(project.root.join("huge.so")).unwrap();

    let among_others = project.gate("kept.o").file("k.o").file("k.cu").try_run().unwrap();
    assert_has(among_others.notices.concat(), &["kept.o has no CUDA or HIP kernel"]);
    let modules = among_others.modules.iter();
    let embeds: Vec<_> = modules
        .map(|module| (&*module.name, module.images.iter().any(|it| it.format == Format::Fatbin)))
        .collect();
    assert_eq!(embeds, [("k", true), ("k.o", false)]);
}
