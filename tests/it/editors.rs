//! What an editor's check does, and what clangd is told. `scripts/large-builds` runs the real programs.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use kernelsmith::report::{ErrorCode, Module};
use kernelsmith::{Build, Report};
use kernelsmith_model::protocol::{Request, Task};
use serde_json::json;

use crate::cache::lasting::LINKED;
use crate::cuda::FILL;
use crate::support::{Project, Run, assert_has, jobs, output_of, tool, wait_until};

const TYPED: &str = "struct Params { float alpha; int n; };\n\
    template <int N> __global__ void tiled(float* x) { x[N] = 1; }\n\
    extern \"C\" __global__ void scale(Params p, const float* x, float* y) { *y = p.alpha * *x; }\n\
    extern \"C\" int launch(Params* p, float* x) { tiled<4><<<1, 1>>>(x); return p->n; }\n";

/// It prints whether its kernels are stubs.
const MAIN: &str = "let _ = kernels::cuda::k::FILL; print!(\"{}\", kernels::IS_STUB);";

fn editor(project: &Project) -> Build {
    let mut build = project.build();
    build.env("KERNELSMITH_EDITOR", "1");
    build
}

fn stubs(report: &Report) -> Vec<&str> {
    report.modules.iter().filter(|module| module.stub).map(|module| &*module.name).collect()
}

/// An embedded and a linked source, checked and then built.
fn a_check_declares_what_a_build_does(extension: &str, prelude: &str, table: &str) {
    let project = Project::new();
    for name in ["k", "linked"] {
        project.write(&format!("kernels/{name}.{extension}"), format!("{prelude}{TYPED}"));
    }
    let instance = "[[source]]\nfiles = 'kernels/k.*'\ninstantiate = { tiled_8 = 'tiled<8>' }";
    project.policy(&format!("bindings = true\n{LINKED}{instance}\n{table}"));
    let declared = |report: &Report| {
        let code = project.read("../app.out/kernels.rs");
        let (embedded, linked) = code.split_once("pub mod linked").unwrap();
        let lines = embedded.lines().chain(linked.lines().filter(|it| !it.contains(": Function")));
        let items = lines.map(str::trim).filter(|line| line.starts_with("pub "));
        let items: Vec<_> = items.filter_map(|item| item.split('=').next()).collect();
        let interfaces = report.modules.iter().map(|module: &Module| module.interface.clone());
        (items.join("\n"), interfaces.collect::<Vec<_>>())
    };

    let checked = editor(&project).try_run().unwrap();
    assert_eq!((stubs(&checked), jobs(&checked)), (vec!["k", "linked"], (0, 0)));
    let outline = declared(&checked);
    assert_has(&outline.0, &["pub const TILED_8", "pub struct Params", "fn launch"]);
    let built = project.passes();
    assert_eq!((stubs(&built), jobs(&built)), (vec![], (2, 0)));
    assert_eq!(outline, declared(&built));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_check_of_cuda_declares_the_constants_and_the_bindings_of_a_build() {
    a_check_declares_what_a_build_does("cu", "", "");
}

#[test]
#[ignore = "slow: scripts/large-builds"]
fn a_check_of_hip_declares_the_constants_and_the_bindings_of_a_build() {
    let prelude = "#include <hip/hip_runtime.h>\n";
    a_check_declares_what_a_build_does("hip", prelude, "[hip]\ntargets = ['gfx90a']");
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_check_takes_what_is_cached_sees_an_edited_header_and_parses_no_linked_source() {
    let project = Project::cuda(FILL);
    project.write("kernels/edited.cu", "#include \"more.h\"").write("kernels/more.h", "");
    project.write("kernels/linked.cu", "").policy(LINKED).passes();
    let check = || editor(&project).try_run();
    let cached = check().unwrap();
    assert_eq!((stubs(&cached), jobs(&cached)), (vec![], (0, 3)));

    project.write("kernels/linked.cu", "not C++");
    for name in ["first", "second"] {
        project.write("kernels/more.h", FILL.replace("fill", name));
        let report = check().unwrap();
        assert_eq!((stubs(&report), jobs(&report)), (vec!["edited", "linked"], (0, 1)));
        assert_eq!(report.modules[0].images[0].kernels[0].name, name);
    }
    project.write("kernels/more.h", "__global__ void k() { oops; }");
    let error = check().unwrap_err();
    assert_eq!(error.code(), ErrorCode::CompileFailed);
    assert_has(error, &["oops"]);
}

#[test]
#[ignore = "slow: scripts/large-builds"]
fn a_check_without_bindings_finds_kernels_whatever_their_parameters_and_linkage() {
    let project = Project::cuda(
        "#include <cuda_fp16.h>\ntypedef struct { int a; } Plain; enum class Mode { A };\n\
         namespace n { __global__ void typed(Plain p, Mode m, const half2* h, void (*f)(int)) {} }\n\
         template <class T> __global__ void twice(const __grid_constant__ T x) {}\n\
         void both() { twice<<<1, 1>>>(Plain()); twice<<<1, 1>>>(sizeof 1); }\n\
         static __global__ void __launch_bounds__(64) local() { printf(\"__global__ void no() {\"); }\n\
         void host() { local<<<1, 1>>>(); }\n",
    );
    project.edit("kernels/k.cu", "#include", "#include <cstdio>\n#include");
    let names = |report: Report| {
        let kernels = report.modules[0].images[0].kernels.iter();
        kernels.map(|kernel| kernel.name.clone()).collect::<BTreeSet<_>>()
    };
    let checked = names(editor(&project).try_run().unwrap());
    assert_eq!((checked.len(), checked), (4, names(project.passes())));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn cargo_check_under_an_editor_makes_stubs_and_no_build_inherits_them() {
    let project = Project::cuda(FILL);
    project.consumer(MAIN);
    let under_editor = |arguments: &str| {
        let cargo = project.cargo_command(arguments);
        let mut shell = Command::new("sh");
        shell
            .arg0("rust-analyzer")
            .args(["-c", "\"$0\" \"$@\" && true"])
            .current_dir(&project.root);
        shell.envs(cargo.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Run::of(shell.arg(cargo.get_program()).args(cargo.get_args())).succeeded()
    };
    assert_has(under_editor("check").text, &["this is an editor's check"]);
    assert_eq!(under_editor("run").stdout, "false");
    assert_eq!(jobs(&project.cargo_report()), (1, 0));
    under_editor("check");
    assert!(!project.script_runs(&[]));
}

#[test]
fn rust_analyzer_s_first_check_makes_stubs_also_with_no_wrapper_and_no_sight_of_cargo() {
    const UNLOCK: (&str, &str) = ("__CARGO_TEST_CHANNEL_OVERRIDE_DO_NOT_USE_THIS", "nightly");
    let project = Project::cuda(FILL);
    // In this process there is no Cargo to look at.
    assert_eq!(stubs(&project.build().env(UNLOCK.0, UNLOCK.1).try_run().unwrap()), ["k"]);

    project.consumer(MAIN);
    let unlocked = |arguments| Run::of(project.cargo_command(arguments).envs([UNLOCK])).succeeded();
    unlocked("check -Zunstable-options --compile-time-deps");
    assert_eq!(stubs(&project.cargo_report()), ["k"]);
    assert_eq!(unlocked("run").stdout, "false");
}

#[test]
#[ignore = "starts rust-analyzer"]
fn the_real_rust_analyzer_runs_the_build_script_twice_and_compiles_no_kernel() {
    for command in ["check", "clippy"] {
        let project = Project::cuda(FILL);
        let cargo = project.consumer(MAIN).cargo_command("");
        let progress = project.home.join("log");
        let mut server = Command::new(tool("rust-analyzer"));
        server.envs(cargo.get_envs().filter_map(|(name, value)| Some((name, value?))));
        server.env("KERNELSMITH_PROGRESS", &progress).current_dir(&project.root);
        let mut server = server.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let mut send = |mut message: serde_json::Value| {
            message["jsonrpc"] = "2.0".into();
            let input = server.stdin.as_mut().unwrap();
            let text = message.to_string();
            write!(input, "Content-Length: {}\r\n\r\n{text}", text.len()).unwrap();
        };
        let parameters = json!({
            "rootUri": format!("file://{}", project.root.display()),
            "capabilities": {},
            "initializationOptions": {
                "check": {"command": command},
                "cachePriming": {"enable": false},
                "cargo": {"sysroot": null},
            },
        });
        send(json!({"id": 1, "method": "initialize", "params": parameters}));
        send(json!({"method": "initialized", "params": {}}));
        // Once for the generated code, and once for diagnostics.
        wait_until(|| {
            fs::read_to_string(&progress).is_ok_and(|it| it.matches("\"reported\"").count() > 1)
        });
        send(json!({"id": 2, "method": "shutdown"}));
        send(json!({"method": "exit"}));
        server.wait().unwrap();

        assert_eq!(stubs(&project.cargo_report()), ["k"]);
        assert_eq!(project.cargo("run").succeeded().stdout, "false");
        assert_eq!(jobs(&project.cargo_report()), (1, 0));
    }
}

#[test]
#[ignore = "starts clangd"]
fn the_real_clangd_parses_the_sources_of_every_backend_that_it_knows() {
    let project = Project::new();
    let needs = "#include <value.h>\n#if VALUE + TILE + T != 6\n#error no settings\n#endif\n";
    project
        .write("include/value.h", "#define VALUE 1")
        .write("kernels/k.cu", format!("#include <cuda/std/cstdint>\n{needs}{TYPED}"))
        .write("kernels/k.hip", format!("#include <hip/hip_runtime.h>\n{needs}{TYPED}"))
        .write(
            "kernels/k.cl",
            format!("{needs}kernel void k(global int* p) {{ *p = get_global_id(0); }}"),
        )
        .write(
            "kernels/k.sycl.cpp",
            format!("#include <sycl/sycl.hpp>\n{needs}void go(sycl::queue q) {{ q.single_task([] {{}}); }}"),
        )
        .write("kernels/k.comp", "#version 450\nvoid main() {}");
    project.policy(
        "[[source]]\nfiles = 'kernels/k.*'\ninclude = ['include']\ndefines = { TILE = 2, T = 3 }\n\
         [hip]\ntargets = ['gfx90a']",
    );
    let task = Task::CompileCommands { folder: project.home.join("commands") };
    project.write("../request", serde_json::to_vec(&Request::new(&project.root, task)).unwrap());
    project.build().env("KERNELSMITH_REQUEST", project.home.join("request")).try_run().unwrap();
    project.write("compile_commands.json", project.read("../commands/kernels"));
    assert!(!project.read("compile_commands.json").contains("k.comp"));

    for extension in ["cu", "hip", "cl", "sycl.cpp"] {
        let mut clangd = Command::new(tool("clangd"));
        clangd.arg(format!("--check=kernels/k.{extension}")).arg("--check-lines=1");
        assert_has(output_of(clangd.current_dir(&project.root)), &["from CDB", ", 0 errors"]);
    }
}
