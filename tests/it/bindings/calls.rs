//! Host functions with seeded random signatures, called through their generated declarations.

use std::fmt::Write;
use std::process::Command;

use fastrand::Rng;
use kernelsmith::report::Format;
use kernelsmith::{Backend, Report};

use super::records::{FOR_CALLS, Header, Kind};
use super::{compile_with, interface};
use crate::support::{Project, output_of, seeds};

const FUNCTIONS: usize = 150;

const HELPERS: &str = "#include \"records.h\"
typedef unsigned long long Digest;
static Digest of_bytes(Digest digest, const char* start, size_t size) {
    for (size_t at = 0; at < size; at++) digest = digest * 1000003 + (unsigned char)start[at];
    return digest;
}
extern \"C\" void fill(void* start, size_t size, unsigned seed) {
    for (size_t at = 0; at < size; at++) ((char*)start)[at] = (seed = seed * 1103515245 + 12345) >> 16;
}
";

const CALLER: &str = "
fn value<T>(seed: u32) -> T {
    let mut value = core::mem::MaybeUninit::<T>::zeroed();
    unsafe { fill(value.as_mut_ptr().cast(), size_of::<T>(), seed) };
    unsafe { value.assume_init() }
}
fn address<T>(value: &T) -> *const core::ffi::c_char {
    core::ptr::from_ref(value).cast()
}
";

/// Defines `digest_N` for the `N`th type, over all bytes of a value that are not padding. Returns
/// the types.
fn write_digests(source: &mut String, header: &Header) -> Vec<String> {
    let mut types = Vec::new();
    let mut write = |types: &mut Vec<String>, ty: &str, body: &str| {
        let head = format!("extern \"C\" Digest digest_{}(Digest d, const char* p)", types.len());
        writeln!(source, "{head} {{ {body} return d; }}").unwrap();
        types.push(ty.to_owned());
    };
    for record in &header.records {
        let ty = &record.name;
        let mut body = String::new();
        for field in &record.fields {
            let name = &field.name;
            let start = format!("p + offsetof({ty}, {name})");
            let size = format!("sizeof((({ty}*)0)->{name})");
            let step = match &field.kind {
                Kind::Plain => format!("d = of_bytes(d, {start}, {size}); "),
                Kind::BitField => format!("d = d * 31 + (Digest)((const {ty}*)p)->{name}; "),
                Kind::Record(inner) => format!(
                    "for (size_t at = 0; at < {size}; at += sizeof({inner})) d = digest_{}(d, {start} + at); ",
                    &inner[1..]
                ),
            };
            body += &step;
        }
        write(&mut types, ty, &body);
    }
    for number in FOR_CALLS.numbers {
        write(&mut types, number, &format!("d = of_bytes(d, p, sizeof({number}));"));
    }
    types
}

/// Rust that calls the function `number`, and compares what arrived and what came back.
fn call(number: usize, arguments: &[usize], result: usize) -> String {
    let mut code = String::from("unsafe {\n");
    let mut passed = String::new();
    for at in 0..arguments.len() {
        writeln!(code, "let a{at} = value({});", 100 * number + at).unwrap();
        write!(passed, "a{at}, ").unwrap();
    }
    writeln!(code, "let mut arrived = 0;\nlet mut returned = value({number});").unwrap();
    writeln!(code, "let meant = returned;").unwrap();
    writeln!(code, "returned = call_{number}({passed}&raw mut arrived, address(&meant));").unwrap();
    code += "let mut sent = 0;\n";
    for (at, ty) in arguments.iter().enumerate() {
        writeln!(code, "sent = digest_{ty}(sent, address(&a{at}));").unwrap();
    }
    writeln!(code, "assert_eq!(arrived, sent, \"the arguments of call_{number}\");").unwrap();
    let [got, meant] =
        ["returned", "meant"].map(|it| format!("digest_{result}(0, address(&{it}))"));
    writeln!(code, "assert_eq!({got}, {meant}, \"the result of call_{number}\");\n}}").unwrap();
    code
}

fn calls_arrive(extension: &str, table: &str, seed: u64) {
    let header = Header::new(seed, 80, FOR_CALLS);
    let mut source = HELPERS.to_owned();
    let types = write_digests(&mut source, &header);
    let mut rng = Rng::with_seed(seed);
    let mut calls = Vec::new();
    let common: Vec<_> =
        (0..types.len()).filter(|at| matches!(&*types[*at], "double" | "int")).collect();
    for number in 0..FUNCTIONS {
        // Plain numbers use up the registers, so that some records find too few.
        let mut arguments: Vec<_> =
            (0..rng.usize(..12)).map(|_| *rng.choice(&common).unwrap()).collect();
        for _ in 0..rng.usize(1..3) {
            arguments.insert(rng.usize(..=arguments.len()), rng.usize(..types.len()));
        }
        let result = if rng.bool() { rng.usize(..types.len()) } else { common[0] };
        let mut parameters = String::new();
        let mut body = String::new();
        for (at, ty) in arguments.iter().enumerate() {
            write!(parameters, "{} a{at}, ", types[*ty]).unwrap();
            write!(body, "*d = digest_{ty}(*d, (const char*)&a{at}); ").unwrap();
        }
        let returns = &types[result];
        writeln!(
            source,
            "extern \"C\" {returns} call_{number}({parameters}Digest* d, const char* result) \
             {{ {body}return *({returns}*)result; }}"
        )
        .unwrap();
        calls.push(call(number, &arguments, result));
    }

    // nvcc's device side cannot take some of the types.
    let source = format!("#ifndef __CUDA_ARCH__\n{source}#endif\n");
    let project = Project::new();
    let linked = "[[source]]\nfiles = ['kernels/host.*']\nlink = true\n";
    project
        .write("kernelsmith.toml", format!("bindings = true\n{table}\nflags = ['-w']\n{linked}"))
        .write("kernels/records.h", &header.text)
        .write(&format!("kernels/host.{extension}"), source);
    let report = project.build().try_run().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    let host = interface(&report, "host");
    let mut main = String::new();
    let mut called = 0;
    for (number, call) in calls.iter().enumerate() {
        let name = format!("call_{number}");
        assert_ne!(host.functions.contains_key(&name), host.left_out.contains_key(&name));
        if host.functions.contains_key(&name) {
            main += call;
            called += 1;
        }
    }
    println!("seed {seed}: {called} of {FUNCTIONS} are declared");
    assert!(called > FUNCTIONS / 5 && called < FUNCTIONS, "seed {seed}: {:#?}", host.left_out);
    let backend = report.modules[0].backend;
    let code = format!(
        "use kernels::{backend}::host::*;\n{CALLER}\nfn main() {{\n{main}print!(\"done\"); }}"
    );
    assert_eq!(run_linked(&project, &report, &code), "done", "seed {seed}");
}

/// What the program `code` prints, when it is linked with the build's one object.
pub(super) fn run_linked(project: &Project, report: &Report, code: &str) -> String {
    let object = format!("-Clink-arg={}", project.image_file(report, Format::Object).display());
    let runtime = if report.modules[0].backend == Backend::Cuda {
        let include = &project.builder().compiler(Backend::Cuda).unwrap().include_dirs[0];
        include.with_file_name("lib/libcudart_static.a").display().to_string()
    } else {
        "-lamdhip64".to_owned()
    };
    let runtime = format!("-Clink-arg={runtime}");
    let flags = ["--edition=2024", &object, &runtime, "-Clink-arg=-lstdc++", "-Clink-arg=-lc"];
    let lints = "#![allow(warnings, clippy::pedantic)]";
    output_of(&mut Command::new(compile_with(project, lints, code, &flags)))
}

#[test]
#[ignore = "slow: scripts/slow"]
fn random_signatures_pass_their_values_to_gcc() {
    seeds().for_each(|seed| calls_arrive("cu", "[cuda]\ntargets = ['sm_90']", seed));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn random_signatures_pass_their_values_to_hipcc_as_well() {
    seeds().for_each(|seed| calls_arrive("hip", "[hip]\ntargets = ['gfx90a']", seed));
}
