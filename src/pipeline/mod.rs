//! The one function that runs the stages: config, plan, compile, measure, lint, emit.

mod answer;
mod bless;
mod declared;
mod layouts;
mod strict;
mod trials;

use std::fmt::Display;
use std::path::Path;

use kernelsmith_backend::Product;
use kernelsmith_compile::export::{self, Manifest};
use kernelsmith_compile::{Built, Compilation, Tools, stub};
use kernelsmith_config::plan::{self, Plan, Selection, Transform, Unit};
use kernelsmith_config::{Config, Settings};
use kernelsmith_context::Context;
use kernelsmith_emit::{Console, Dump, Outputs};
use kernelsmith_exec::Executor;
use kernelsmith_lint::{Baseline, LintInput};
use kernelsmith_measure::{Finished, Measuring};
use kernelsmith_model::protocol::Event;
use kernelsmith_model::{Error, ErrorCode, Level, Module, Report, Result, SortedMap};

use self::declared::EarlierBuilds;
use crate::backends::BACKENDS;

/// Keeps what this code has cached from other versions. build.rs computes it.
const SOURCE_DIGEST: &str = env!("KERNELSMITH_SOURCE_DIGEST");

pub(crate) struct Pipeline<'a> {
    pub(crate) context: &'a Context,
    pub(crate) console: Console,
    pub(crate) quiet: bool,
    pub(crate) skips_report_file: bool,
    pub(crate) outputs: Outputs,
    pub(crate) selections: &'a [Selection],
    pub(crate) transforms: &'a [Transform],
    pub(crate) policy_file: Option<&'a Path>,
    pub(crate) settings: &'a Settings,
}

impl Pipeline<'_> {
    /// Whether or not the build succeeds, `rerun-if-changed` is emitted and the report is written.
    pub(crate) fn run(&self) -> Result<Report> {
        let Self { context, console, outputs, .. } = self;
        let mut report = Report::new();
        let result = self.stages(&mut report);
        let result = result.map_err(|error| error.hiding(&context.env.secrets));
        report.notices = context.notices();
        for notice in &report.notices {
            self.warn(notice);
        }
        if let Err(error) = &result {
            report.errors = error.failures();
        }
        let written = if self.skips_report_file {
            Ok(())
        } else {
            write_report(&outputs.report_file(), &report)
        };
        if let (Err(error), _) | (_, Err(error)) = (&result, &written) {
            outputs.remove_code();
            // If the script ignores the error, Cargo reruns it only for the inputs that it declared.
            // Those cover a missing compiler, but not every file that a failed compile has read.
            if error.code() != ErrorCode::CompilerNotFound {
                context.run_again_next_time();
            }
        }
        kernelsmith_emit::watch::declare_inputs(*console, context, &outputs.folder("absent"));
        if written.is_ok() {
            kernelsmith_emit::cargo::name_report(*console, outputs);
            let root = context.workspace.root.clone();
            let file = outputs.report_file();
            let version = Some(env!("CARGO_PKG_VERSION").to_owned());
            context.announce(&Event::Reported { root, file, version });
        }
        match (result, written) {
            (Ok(()), Ok(())) => Ok(report),
            (Err(error), Ok(())) => Err(error.with_report(report, Some(outputs.report_file()))),
            (Err(error), Err(_)) | (Ok(()), Err(error)) => Err(error.with_report(report, None)),
        }
    }

    fn stages(&self, report: &mut Report) -> Result<()> {
        let Self { context, console, outputs, .. } = self;
        let config = Config::load(context, outputs.name(), self.policy_file, self.settings)?;
        kernelsmith_emit::cargo::declare_cfgs(*console, &config);
        kernelsmith_emit::cargo::pass_on_headers(*console, &config, context);
        let baseline = Baseline::load(context, &config.baseline);
        let recorded: Vec<_> = baseline.iter().flatten().flat_map(Baseline::modules).collect();
        let plan = plan::plan(
            context,
            &config,
            &BACKENDS.languages(),
            self.selections,
            self.transforms,
            &recorded,
            &outputs.folder("sources"),
        );
        let stored =
            Error::both(baseline, Manifest::load(BACKENDS, context, &config.export.folder));
        let (mut plan, (baseline, export)) = Error::both(plan, stored)?;
        kernelsmith_codegen::check_features(&config, &plan)?;
        kernelsmith_lint::set_scrutiny(&config.policy, &mut plan);

        let mut built = Built { left_out: plan.left_out.clone(), ..Built::default() };
        let earlier = EarlierBuilds { baseline: baseline.as_ref(), export: export.as_ref() };
        let executor = executor(context, &config, outputs, config.dump_dir.is_some());
        let compiled = self.compile(&config, &executor, plan.clone(), &earlier, &mut built);
        outputs.write_timings(built.timings.as_ref());
        let threads = config.execution.threads();
        let written = outputs.write_images(&mut built.products, threads);
        self.describe(&config, &mut built, report);
        let compiled = self.dump(&config, &built, compiled);
        Error::both(compiled, written).map_err(|error| {
            error.map_diagnostics(|one| {
                kernelsmith_emit::findings::with_excerpt(&context.workspace, one)
            })
        })?;

        let declared = declared::modules(context, &config, &plan, &built, &earlier);
        built.layouts = layouts::settle(context, &config, &built, &declared)?;
        self.answer(&config, &plan, baseline.as_ref(), &built)?;
        let render = || {
            kernelsmith_codegen::generate(
                &context.workspace,
                &config,
                &plan,
                &built.products,
                &declared,
                &built.layouts,
            )
        };
        let judge = || {
            self.lint(&config, &plan, baseline, &built, report)?;
            Error::both(self.gate(report), strict::refuse_unchecked(&config, &built))?;
            Ok(())
        };
        let (generated, verdict) = threads.join(render, judge);
        let ((), (code, warnings)) = Error::both(verdict, generated)?;
        if config.export.write {
            let count = export::write(BACKENDS, context, &config, &plan, &built)?;
            let noun = if count == 1 { "module" } else { "modules" };
            let folder = config.export.folder.display();
            context.notice(format!("exported {count} {noun} to {folder}"));
        }
        for warning in warnings {
            context.notice(warning);
        }
        if !built.linkages.is_empty() {
            outputs.claim_archive()?;
        }
        // The script of another build may well write a `kernels.rs` of its own.
        if !plan.is_only_foreign() {
            outputs.write_code(&code)?;
        }
        kernelsmith_emit::archive::link(*console, outputs, &built, &executor.worker())?;
        kernelsmith_emit::cargo::set_cfgs(*console, &built.products);
        Ok(())
    }

    /// Each module comes from the export if that is up to date, else is a stub if stubs are asked
    /// for, and else is compiled. Then the images are measured.
    fn compile(
        &self,
        config: &Config,
        executor: &Executor<'_>,
        mut plan: Plan,
        earlier: &EarlierBuilds<'_>,
        built: &mut Built,
    ) -> Result<()> {
        let context = self.context;
        let needs_compiler = config.export.write
            || config.dump_dir.is_some()
            || config.wants_compile_commands().is_some();
        let mut stale = SortedMap::new();
        if let Some(export) = earlier.export
            && !needs_compiler
        {
            let units = plan.units.clone();
            let has_compiler = |backend| {
                let found =
                    Tools::find(BACKENDS, backend, &units, context, config, &executor.worker());
                !found.is_err_and(|error| error.code() == ErrorCode::CompilerNotFound)
            };
            let unmeasured_rule =
                |module: &Module| kernelsmith_lint::unmeasured_rule(&config.policy, module);
            let comparison =
                export::Comparison::new(BACKENDS, context, config, export, &unmeasured_rule);
            stale = export::take(&comparison, &mut plan, built, has_compiler);
        }
        let known = &|unit: &Unit| (earlier.kernels_of(unit), earlier.interface_of(unit));
        if config.stub {
            stub::replace(BACKENDS, context, config, &mut plan, built, known);
        }
        Compilation { backends: BACKENDS, context, config, executor, stale: &stale, known }
            .run(&plan, built)?;

        let mut finished = Vec::new();
        for products in [&mut built.products, &mut built.foreign] {
            for Product { unit, module, bytes, .. } in products {
                finished.push(Finished { unit, module, bytes });
            }
        }
        Measuring { backends: BACKENDS, context, config, executor }
            .run(&mut finished, &mut built.transcripts)
    }

    /// Puts what was built into the report, and shows it if the build is verbose.
    fn describe(&self, config: &Config, built: &mut Built, report: &mut Report) {
        for products in [&mut built.products, &mut built.foreign] {
            let modules = products.iter_mut().map(|product| &mut product.module);
            kernelsmith_lint::settle_launches(config, modules);
        }
        report.jobs = built.jobs;
        report.time_limit = config.execution.time_limit.map(|limit| limit.as_secs());
        report.compilers.clone_from(&built.compilers);
        let threads = config.execution.threads();
        let own = threads.map(&built.products, |product| product.module.clone());
        report.modules = kernelsmith_compile::with_foreign(own, &mut built.foreign, threads);
        if config.verbose {
            kernelsmith_emit::verbose::commands(
                self.console,
                &self.context.workspace,
                &built.transcripts,
            );
            kernelsmith_emit::verbose::resources(self.console, report);
        }
    }

    /// Writes the dumps, even after a failure, and adds the dump's path to each compile error.
    fn dump(&self, config: &Config, built: &Built, compiled: Result<()>) -> Result<()> {
        let Some(folder) = &config.dump_dir else { return compiled };
        let dump = Dump::new(self.context, folder, &config.name, &built.transcripts);
        match dump.write() {
            Ok(()) => compiled.map_err(|error| error.map_diagnostics(|one| dump.point_from(one))),
            unwritten => Error::both(compiled, unwritten).map(drop),
        }
    }

    fn lint(
        &self,
        config: &Config,
        plan: &Plan,
        mut baseline: Option<Baseline>,
        built: &Built,
        report: &mut Report,
    ) -> Result<()> {
        let input = lint_input(config, built, &report.modules);
        if config.baseline.bless {
            baseline = Some(bless::bless(self.context, config, plan, input)?);
        }
        if baseline.is_some() {
            report.baseline = Some(self.context.workspace.portable(&config.baseline.path));
        }
        let verdict = kernelsmith_lint::judge(LintInput { baseline: baseline.as_ref(), ..input });
        for notice in verdict.notices {
            self.context.notice(notice);
        }
        report.findings = verdict.findings;
        report.waived = verdict.waived;
        Ok(())
    }

    fn warn(&self, text: impl Display) {
        if !self.quiet {
            self.console.warning(text);
        }
    }

    /// Shows the findings at `warn`, and fails if there are findings at `deny`.
    fn gate(&self, report: &Report) -> Result<()> {
        let show = |level| {
            kernelsmith_emit::findings::show(&self.context.workspace, &report.findings, level)
        };
        let warnings = show(Level::Warn);
        let denials = show(Level::Deny);
        for diagnostic in &warnings.diagnostics {
            self.warn(diagnostic);
        }
        if warnings.is_abridged {
            self.warn(format_args!(
                "{}; the full report is {}",
                warnings.count,
                self.outputs.report_file().display()
            ));
        }
        if denials.diagnostics.is_empty() {
            return Ok(());
        }
        Err(Error::new(ErrorCode::PolicyDenied, format!("the policy denies {}", denials.count))
            .help("fix them, suppress them for a kernel with an [[override]], or accept them all by building with KERNELSMITH_BLESS=1")
            .after(denials.diagnostics))
    }
}

pub(crate) fn executor<'a>(
    context: &'a Context,
    config: &Config,
    outputs: &Outputs,
    dumping: bool,
) -> Executor<'a> {
    Executor::new(context, &config.execution, &outputs.folder("work"), dumping, SOURCE_DIGEST)
}

fn write_report(file: &Path, report: &Report) -> Result<()> {
    kernelsmith_context::files::write_if_changed(file, report.to_json().as_bytes())
}

fn lint_input<'a>(config: &'a Config, built: &'a Built, modules: &'a [Module]) -> LintInput<'a> {
    let Built { products, left_out, compilers, layouts, .. } = built;
    LintInput {
        modules,
        products,
        left_out,
        compilers,
        layouts,
        policy: &config.policy,
        baseline: None,
    }
}
