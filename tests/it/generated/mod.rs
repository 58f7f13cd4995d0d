//! What every backend shares: the generated code, in-memory sources and transform hooks.

mod features;
mod rlib;
mod types;

use kernelsmith::report::{ErrorCode, Format};
use kernelsmith::{Build, Report};

use crate::cuda::FILL;
use crate::support::{Project, assert_has};

fn ptx(project: &Project, report: &Report) -> String {
    String::from_utf8(project.image(report, Format::Ptx)).unwrap()
}

#[test]
fn an_in_memory_source_is_named_set_up_and_cached_as_a_file_is() {
    let project = Project::new();
    project.policy("[[source]]\nfiles = ['made/*.cu']\ndefines = { VALUE = 4242 }\n");
    let build = |text: &str| project.builder().in_memory("made/fill.cu", text).try_run().unwrap();
    let report = build(FILL);
    assert_eq!(
        (&*report.modules[0].name, &*report.modules[0].source),
        ("made/fill", "made/fill.cu")
    );
    assert_has(ptx(&project, &report), &["4242"]);
    assert_eq!(build(FILL).jobs.compiled, 0);
    assert_has(ptx(&project, &build(&FILL.replace("= VALUE", "= VALUE + 1"))), &["4243"]);
}

#[test]
fn in_memory_names_that_leave_their_folder_pick_no_backend_or_repeat_are_refused() {
    let project = Project::new();
    let code = |build: &mut Build| build.try_run().unwrap_err().code();
    for name in ["../k.cu", "/k.cu", "k.txt", ""] {
        assert_eq!(code(project.builder().in_memory(name, FILL)), ErrorCode::BadSource, "{name}");
    }
    let twice = code(project.builder().in_memory("k.cu", FILL).in_memory("k.cu", "// other"));
    assert_eq!(twice, ErrorCode::NameClash);
}

#[test]
fn what_hooks_return_is_compiled_and_keyed_and_still_finds_its_headers() {
    let project = Project::cuda(&format!("#include \"beside.h\"\n{FILL}"));
    project.write("kernels/beside.h", "#define BASE 5000\n").write("offset.txt", "1");
    let mut build = project.build();
    build
        .transform("*.cu", |source| Ok(source.text().replace("1111", "BASE + OFFSET")))
        .transform("kernels", |source| {
            Ok(source.text().replace("OFFSET", &source.read("offset.txt")?))
        })
        .transform("*.hip", |_| Err("no such source".into()));
    let report = build.try_run().unwrap();
    assert_eq!(report.modules[0].source, "kernels/k.cu");
    assert_has(ptx(&project, &report), &["5001"]);
    assert_eq!(build.try_run().unwrap().jobs.compiled, 0);
    project.write("offset.txt", "2");
    assert_has(ptx(&project, &build.try_run().unwrap()), &["5002"]);
}

#[test]
fn a_hook_that_fails_names_the_source_and_the_cause() {
    let project = Project::cuda(FILL);
    let error = project.build().transform("*.cu", |it| Ok(it.read("absent.inc")?)).try_run();
    assert_has(error.unwrap_err(), &["bad-source", "transform of kernels/k.cu", "absent.inc"]);
}

#[test]
fn a_finding_in_generated_text_shows_its_line_and_where_the_text_is() {
    let project = Project::new();
    project.policy("[lints]\nregisters = { level = 'deny', limit = 1 }\n");
    let error = project.builder().in_memory("fill.cu", FILL).try_run().unwrap_err().to_string();
    assert_has(&error, &["fill.cu:4", "void fill(int* out)"]);
    let file = error.lines().find_map(|line| line.split_once("the generated source is "));
    assert_eq!(std::fs::read_to_string(file.unwrap().1).unwrap(), FILL);
}
