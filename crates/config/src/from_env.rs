//! The settings that come from environment variables.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use kernelsmith_context::{Context, Variable, variables};
use kernelsmith_model::protocol::Task;
use kernelsmith_model::{Error, ErrorCode, Level};

use crate::settings::TopLevelKeys;
use crate::{Origin, caller};

const DEFAULT_CACHE_BYTES: u64 = 5 << 30;

/// The settings that only an environment variable can set.
#[expect(clippy::struct_excessive_bools, reason = "each comes from a variable of its own")]
pub(crate) struct VariableSettings {
    pub bless: bool,
    pub export: bool,
    pub capped: Option<&'static str>,
    pub is_strict: bool,
    pub is_check: bool,
    pub(crate) cache_bytes: u64,
    pub memory: Option<u64>,
    pub task: Option<Task>,
}

/// Overrides `general` with the variables that are set.
pub(crate) fn read(
    context: &Context,
    general: &mut TopLevelKeys,
    mistakes: &mut Vec<Error>,
) -> VariableSettings {
    const SWITCH: &str = "`1` or `0`";
    const SIZE: &str = "a size such as `500M` or `10G`";
    let env = &context.env;
    let task = crate::keep(crate::request::task(context), mistakes);
    let mut reader = VariableReader { context, mistakes };
    general.verbose = reader.get(variables::VERBOSE, SWITCH, switch).or(general.verbose);
    general.cache = reader.get(variables::CACHE, "`on` or `off`", switch).or(general.cache);
    // The variable is not ours, so a value that is no switch is no mistake.
    let docs_rs = env.text(&variables::DOCS_RS);
    if docs_rs.is_some_and(|text| switch(&text.trim().to_ascii_lowercase()) != Some(false)) {
        general.stub = Some(true);
    }
    general.stub = reader.get(variables::STUB, SWITCH, switch).or(general.stub);
    general.cache_dir = env.path(&variables::CACHE_DIR).or(general.cache_dir.take());
    general.dump_dir = env.path(&variables::DUMP_DIR).or(general.dump_dir.take());
    let count = |text: &str| text.parse().ok().map(NonZero::get);
    general.jobs = reader.get(variables::JOBS, "a number, 1 or more", count).or(general.jobs);
    let seconds = |text: &str| text.parse().ok().map(Duration::from_secs);
    general.time_limit =
        reader.get(variables::TIME_LIMIT, "a number of seconds", seconds).or(general.time_limit);

    let workspace = &context.workspace;
    let is_dependency = workspace.is_dependency();
    let level = |text: &str| text.parse().ok().filter(|level| *level != Level::Allow);
    let lints = reader.get(variables::LINTS, "`warn` or `deny`", level);
    let lists_commands = matches!(task, Some(Task::CompileCommands { .. }));
    let is_strict = lints == Some(Level::Deny) && !lists_commands;

    // A variable reaches every crate of the build, and the copies that Cargo fetches or packages
    // must not be written to. A task names its crate.
    let is_copy = workspace.is_copy();
    let mut is_on = |variable| reader.get(variable, SWITCH, switch) == Some(true) && !is_copy;
    let bless_by_variable = is_on(variables::BLESS);
    let bless = bless_by_variable || matches!(task, Some(Task::Bless)) && !is_dependency;
    let export = is_on(variables::EXPORT) || matches!(task, Some(Task::Export)) && !is_dependency;
    if bless_by_variable && is_strict {
        let title = "KERNELSMITH_BLESS accepts every finding, so KERNELSMITH_LINTS=deny would check nothing";
        let error = Error::new(ErrorCode::InvalidConfig, title).help("unset one of them");
        reader.mistakes.push(error);
    }

    let is_editor = reader.get(variables::EDITOR, SWITCH, switch);
    let needs_code = task.is_some() || bless || export || is_strict;
    VariableSettings {
        is_check: lists_commands || !needs_code && caller::is_editor_check(context, is_editor),
        bless,
        export,
        is_strict,
        capped: match lints {
            Some(Level::Warn) => Some("KERNELSMITH_LINTS=warn"),
            None if is_dependency => Some("the crate is built as a dependency"),
            _ => None,
        },
        cache_bytes: reader.get(variables::CACHE_SIZE, SIZE, size).unwrap_or(DEFAULT_CACHE_BYTES),
        memory: reader.get(variables::MEMORY, SIZE, size),
        task,
    }
}

struct VariableReader<'a> {
    context: &'a Context,
    mistakes: &'a mut Vec<Error>,
}

impl VariableReader<'_> {
    fn get<T>(
        &mut self,
        variable: Variable,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Option<T> {
        let text = self.context.env.text(&variable)?;
        let value = parse(&text.trim().to_ascii_lowercase());
        if value.is_none() {
            let title = format!("{variable} is `{text}`, and must be {expected}");
            self.mistakes.push(Origin::Variable(variable).mistake(title));
        }
        value
    }
}

fn switch(text: &str) -> Option<bool> {
    match text {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

fn size(text: &str) -> Option<u64> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let shift = match text[number.len()..].trim_end_matches("ib").trim_end_matches('b') {
        "" => 0,
        "k" => 10,
        "m" => 20,
        "g" => 30,
        _ => return None,
    };
    number.trim().parse::<u64>().ok()?.checked_mul(1 << shift)
}

/// `kernelsmith` in the user's cache folder, if the user has one.
pub(crate) fn cache_folder(context: &Context) -> Option<PathBuf> {
    let absolute =
        |variable: &Variable| context.env.path(variable).filter(|path| path.is_absolute());
    let base = match context.platform.host.os() {
        "windows" => absolute(&variables::LOCAL_APP_DATA),
        "macos" => absolute(&variables::HOME).map(|home| home.join("Library/Caches")),
        _ => absolute(&variables::XDG_CACHE_HOME)
            .or_else(|| Some(absolute(&variables::HOME)?.join(".cache"))),
    };
    Some(base?.join("kernelsmith"))
}

/// The variable, else the `setting`, else Cargo's wrapper for rustc if that is sccache.
pub(crate) fn launcher(context: &Context, setting: Option<PathBuf>) -> Option<PathBuf> {
    let is_sccache = |wrapper: &PathBuf| wrapper.file_stem().is_some_and(|name| name == "sccache");
    let of_cargo = || context.env.path(&variables::RUSTC_WRAPPER).filter(is_sccache);
    let chosen = context.env.path(&variables::LAUNCHER).or(setting).or_else(of_cargo)?;
    match chosen.to_str().and_then(|text| switch(&text.to_ascii_lowercase())) {
        Some(is_on) => is_on.then(|| "sccache".into()),
        None if chosen.components().count() > 1 => Some(context.workspace.root.join(chosen)),
        None => Some(chosen),
    }
}

/// Cargo's `-j`, or outside Cargo the number of cores.
pub(crate) fn cores(context: &Context) -> usize {
    let from_cargo = context.env.text(&variables::NUM_JOBS).and_then(|jobs| jobs.parse().ok());
    from_cargo.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get)
}
