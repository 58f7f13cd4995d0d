//! Bindings for all of candle-kernels, and its hand-written declarations as a check on ours.

use std::collections::BTreeMap;
use std::path::Path;

use kernelsmith::interface::{HostFunction, Type};
use kernelsmith::{Backend, Report};

use crate::support::{Project, REPOSITORY, Run, assert_has, crate_source, cudarc_dependency};

const SETTINGS: &str = "bindings = true\ncudarc = true\ntypes = { f16 = 'half::f16', bf16 = 'half::bf16' }
families = { affine = 'affine_{T}', badd = 'badd_{T}', usqrt = 'usqrt_{T}', cast = 'cast_{From}_{To}' }\n";

/// The port, with `fixtures/candle-launches` as its program.
fn port() -> Project {
    let port = Project::new();
    let fixtures = Path::new(REPOSITORY).join("fixtures");
    port.copy(&crate_source("candle-kernels", "0.11.1").join("src"), "src")
        .copy(&fixtures.join("candle-port"), ".")
        .copy(&fixtures.join("candle-launches"), "src");
    std::fs::remove_file(port.root.join("src/lib.rs")).unwrap();
    let dependencies = cudarc_dependency().replace("\"std\"", "\"std\", \"f16\"");
    port.write("kernelsmith.toml", SETTINGS.to_owned() + &port.read("kernelsmith.toml"))
        .manifest(&[], &format!("{dependencies}half = '2'\n[features]\ncutile = []"));
    port
}

fn cargo(port: &Project, arguments: &str) -> Run {
    // The port links the shared runtime, and conda's is on no loader's path.
    let runtime =
        port.builder().compiler(Backend::Cuda).unwrap().include_dirs[0].with_file_name("lib");
    let mut cargo = port.cargo_command(arguments);
    Run::of(cargo.env("KERNELSMITH_CUDA_TARGETS", "sm_90").env("LD_LIBRARY_PATH", runtime))
        .succeeded()
}

/// The name and the type of each argument, and then the result, of each function in `ffi.rs`.
fn hand_written(ffi: &str) -> BTreeMap<String, Vec<(String, String)>> {
    let code: String = ffi.lines().map(|line| line.split("//").next().unwrap()).collect();
    let function = |text: &str| {
        let (name, rest) = text.split_once('(').unwrap();
        let (arguments, result) = rest.split(';').next().unwrap().split_once(')').unwrap();
        let result = ("result", result.trim().strip_prefix("->").unwrap_or("void"));
        let all = arguments.split(',').filter_map(|it| it.split_once(':')).chain([result]);
        (
            name.to_owned(),
            all.map(|(name, ty)| (name.trim().into(), ty.trim().replace("c_void", "void")))
                .collect(),
        )
    };
    code.split("pub fn ").skip(1).map(function).collect()
}

/// Prints each place where `ffi.rs` differs from the compiler.
fn compare(ffi: &str, report: &Report) {
    let ours: BTreeMap<_, _> = report
        .modules
        .iter()
        .flat_map(|it| {
            let interface = it.interface.as_ref().unwrap();
            interface.functions.iter().map(move |(name, function)| (name, (function, interface)))
        })
        .collect();
    let theirs = hand_written(ffi);
    let mut differences = BTreeMap::<_, Vec<_>>::new();
    assert!(ours.keys().copied().eq(theirs.keys()), "{:?}", ours.keys());
    for (name, written) in &theirs {
        let (HostFunction { arguments, returns, .. }, interface) = ours[name];
        assert_eq!(arguments.len() + 1, written.len(), "{name}");
        let spelt = |ty: &Type| match ty.element() {
            Type::Named(name) if !interface.types.contains_key(name) => {
                ty.to_string().replace(name, "void")
            }
            _ => ty.to_string(),
        };
        let types = arguments
            .iter()
            .map(|it| (&*it.name, spelt(&it.ty)))
            .chain([("result", spelt(returns))]);
        for ((argument, ty), (_, written)) in
            types.zip(written).filter(|((_, ty), (_, written))| ty != written)
        {
            differences
                .entry(format!("`{argument}` is `{ty}`, and `{written}` in ffi.rs"))
                .or_default()
                .push(name);
        }
    }
    for (difference, functions) in differences {
        println!("{difference}: {functions:?}");
    }
}

#[test]
#[ignore = "compiles all of candle-kernels: run it with scripts/corpus"]
fn all_candle_kernels_and_launchers_have_bindings_that_are_clippy_clean() {
    let port = port();
    cargo(&port, "clippy --features cutile -- -D warnings -D clippy::pedantic");
    let report = port.cargo_report();
    let interfaces = || report.modules.iter().map(|it| it.interface.as_ref().unwrap());
    assert_eq!(interfaces().map(|it| it.kernels.len()).sum::<usize>(), 755);
    assert_eq!(interfaces().map(|it| it.functions.len()).sum::<usize>(), 49 + 1, "with cutile's");
    assert!(interfaces().all(|it| it.left_out.is_empty()));
    compare(&port.read("src/ffi.rs"), &report);
}

#[test]
#[ignore = "needs an sm_90 GPU: scripts/gpu"]
fn gpu_results_of_kernels_are_right_through_families() {
    assert_has(
        cargo(&port(), "run -- gpu").stdout,
        &["affine_f8_e4m3 is right", "cast_f16_f64 are right"],
    );
}
