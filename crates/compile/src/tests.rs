use kernelsmith_backend::Backends;
use kernelsmith_config::Config;
use kernelsmith_config::plan::{self, Plan, Selection};
use kernelsmith_context::Context;
use kernelsmith_exec::Executor;
use kernelsmith_model::{Jobs, Result, SortedMap};
use kernelsmith_testing::{METAL_AS_SOURCE, Sandbox};

use crate::{Built, Compilation};

pub(crate) const METAL: Backends =
    Backends { drivers: &[&kernelsmith_metal::DRIVER], has_wesl: false };

/// Two sources, of which only `a` includes a header.
pub(crate) fn sandbox() -> Sandbox {
    Sandbox::with(&[
        ("kernelsmith.toml", &format!("{METAL_AS_SOURCE}include = [\"first\", \"second\"]\n")),
        ("kernels/a.metal", "#include <size.h>\nkernel void a() {}\n"),
        ("kernels/b.metal", "kernel void b() {}\n"),
        ("second/size.h", "int old;\n"),
    ])
}

pub(crate) fn planned(context: &Context, config: &Config) -> Plan {
    let sources = [Selection::Dir("kernels".into())];
    let folder = context.workspace.out_dir.join("sources");
    plan::plan(context, config, &METAL.languages(), &sources, &[], &[], &folder).unwrap()
}

pub(crate) fn compiled(context: &Context, config: &Config, plan: &Plan) -> (Built, Result<()>) {
    let work = context.workspace.out_dir.join("work");
    let executor = &Executor::new(context, &config.execution, &work, false, "test");
    let mut built = Built::default();
    let stale = &SortedMap::new();
    let result = Compilation {
        backends: METAL,
        known: &|_| Default::default(),
        context,
        config,
        executor,
        stale,
    }
    .run(plan, &mut built);
    (built, result)
}

fn build(sandbox: &Sandbox) -> (Built, Result<()>) {
    let (context, config) = sandbox.load(&[]);
    compiled(&context, &config, &planned(&context, &config))
}

fn names(built: &Built) -> Vec<&str> {
    built.products.iter().map(|product| &*product.module.name).collect()
}

#[test]
fn an_edit_recompiles_exactly_the_jobs_that_it_affects() {
    let with_define =
        format!("{METAL_AS_SOURCE}include = [\"first\", \"second\"]\ndefines.fresh = 1");
    for (file, text, jobs_compiled, is_in_a) in [
        ("kernels/notes.txt", "fresh", 0, false),
        ("second/unused.h", "fresh", 0, false),
        ("second/size.h", "int old;\n", 0, false),
        ("kernels/b.metal", "fresh", 1, false),
        ("second/size.h", "fresh", 1, true),
        ("first/size.h", "fresh", 1, true),
        ("kernelsmith.toml", &with_define, 2, true),
    ] {
        let sandbox = sandbox();
        assert_eq!(build(&sandbox).0.jobs, Jobs { compiled: 2, cached: 0 });
        sandbox.write(file, text);
        let (built, result) = build(&sandbox);
        result.unwrap();
        assert_eq!(
            built.jobs,
            Jobs { compiled: jobs_compiled, cached: 2 - jobs_compiled },
            "{file}"
        );
        let a = String::from_utf8_lossy(&built.products[0].bytes[0]);
        assert_eq!(a.contains("fresh"), is_in_a, "{file}");
    }
}

#[test]
fn settings_decide_which_modules_there_are() {
    for (entry, modules, left_out) in [
        ("", &["a", "b"][..], 0),
        ("enabled = false", &["b"], 1),
        ("variants = { N = [1, 2] }", &["a/1", "a/2", "b"], 0),
        ("library = \"all\"", &["all", "b"], 0),
    ] {
        let sandbox = sandbox();
        let policy = format!("{METAL_AS_SOURCE}[[source]]\nfiles = \"kernels/a.metal\"\n{entry}");
        sandbox.write("kernelsmith.toml", &policy);
        let (context, config) = sandbox.load(&[]);
        let plan = planned(&context, &config);
        let (built, result) = compiled(&context, &config, &plan);
        result.unwrap();
        assert_eq!((&*names(&built), plan.left_out.len()), (modules, left_out), "{entry}");
    }
}

#[test]
fn a_failed_job_loses_no_other_and_every_failure_is_shown() {
    let sandbox = sandbox();
    sandbox.write("kernels/a.metal", "#include \"absent.h\"");
    sandbox.write("kernels/c.metal", "#include \"gone.h\"");
    let (built, result) = build(&sandbox);
    assert_eq!((names(&built), result.unwrap_err().failures().len()), (vec!["b"], 2));
    assert_eq!(build(&sandbox).0.jobs, Jobs { compiled: 0, cached: 1 });
}
