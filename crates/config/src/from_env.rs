//! The settings that come from environment variables.

use std::num::NonZero;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use kernelsmith_context::{Context, Variable, variables};
use kernelsmith_model::protocol::Task;
use kernelsmith_model::{Error, ErrorCode, Level};

use crate::cargo::caller;
use crate::mistakes::Mistakes;
use crate::request;
use crate::settings::TopLevelKeys;
use crate::written::Origin;

const DEFAULT_CACHE_BYTES: u64 = 5 << 30;

/// The settings that only an environment variable can set.
#[expect(clippy::struct_excessive_bools, reason = "each comes from a variable of its own")]
pub(crate) struct VariableSettings {
    pub bless: bool,
    pub export: bool,
    pub capped: Option<&'static str>,
    pub is_strict: bool,
    pub is_check: bool,
    pub cache_bytes: u64,
    pub memory: Option<u64>,
    pub task: Option<Task>,
}

/// Overrides `general` with the variables that are set, and reads those that have no key.
pub(crate) fn read(
    context: &Context,
    general: &mut TopLevelKeys,
    mistakes: &mut Mistakes,
) -> VariableSettings {
    let task = mistakes.value_of(request::task(context)).flatten();
    let mut reader = VariableReader { context, mistakes };
    reader.override_keys(general);

    let is_dependency = context.workspace.is_dependency();
    let lints = reader.get(variables::LINTS, "`warn` or `deny`", warn_or_deny);
    let lists_commands = matches!(task, Some(Task::CompileCommands { .. }));
    let is_strict = lints == Some(Level::Deny) && !lists_commands;
    let capped = match lints {
        Some(Level::Warn) => Some("KERNELSMITH_LINTS=warn"),
        None if is_dependency => Some("the crate is built as a dependency"),
        _ => None,
    };

    // A variable reaches every crate of the build, and the copies that Cargo fetches or packages
    // must not be written to. A task names its crate.
    let is_copy = context.workspace.is_copy();
    let bless_by_variable = reader.switch(variables::BLESS) == Some(true) && !is_copy;
    let export_by_variable = reader.switch(variables::EXPORT) == Some(true) && !is_copy;
    let bless = bless_by_variable || (matches!(task, Some(Task::Bless)) && !is_dependency);
    let export = export_by_variable || (matches!(task, Some(Task::Export)) && !is_dependency);
    if bless_by_variable && is_strict {
        let title = "KERNELSMITH_BLESS accepts every finding, so KERNELSMITH_LINTS=deny would check nothing";
        let error = Error::new(ErrorCode::InvalidConfig, title).help("unset one of them");
        reader.mistakes.add(error);
    }

    let is_editor = reader.switch(variables::EDITOR);
    let needs_code = task.is_some() || bless || export || is_strict;
    VariableSettings {
        is_check: lists_commands || (!needs_code && caller::is_editor_check(context, is_editor)),
        bless,
        export,
        is_strict,
        capped,
        cache_bytes: reader.size(variables::CACHE_SIZE).unwrap_or(DEFAULT_CACHE_BYTES),
        memory: reader.size(variables::MEMORY),
        task,
    }
}

struct VariableReader<'a> {
    context: &'a Context,
    mistakes: &'a mut Mistakes,
}

impl VariableReader<'_> {
    fn override_keys(&mut self, general: &mut TopLevelKeys) {
        let env = &self.context.env;
        general.verbose = self.switch(variables::VERBOSE).or(general.verbose);
        general.cache = self.get(variables::CACHE, "`on` or `off`", switch).or(general.cache);
        // The variable is not ours, so a value that is no switch is no mistake.
        if let Some(docs_rs) = env.text(&variables::DOCS_RS)
            && switch(&docs_rs.trim().to_ascii_lowercase()) != Some(false)
        {
            general.stub = Some(true);
        }
        general.stub = self.switch(variables::STUB).or(general.stub);
        if let Some(folder) = env.path(&variables::CACHE_DIR) {
            general.cache_dir = Some(folder);
        }
        if let Some(folder) = env.path(&variables::DUMP_DIR) {
            general.dump_dir = Some(folder);
        }
        if let Some(jobs) = self.get(variables::JOBS, "a number, 1 or more", positive_number) {
            general.jobs = Some(jobs);
        }
        let whole_number = |text: &str| text.parse().ok();
        if let Some(seconds) = self.get(variables::TIME_LIMIT, "a number of seconds", whole_number)
        {
            general.time_limit = Some(Duration::from_secs(seconds));
        }
    }

    fn switch(&mut self, variable: Variable) -> Option<bool> {
        self.get(variable, "`1` or `0`", switch)
    }

    fn size(&mut self, variable: Variable) -> Option<u64> {
        self.get(variable, "a size such as `500M` or `10G`", size)
    }

    /// A value that `parse` refuses is a mistake, which says what is `expected`.
    fn get<T>(
        &mut self,
        variable: Variable,
        expected: &str,
        parse: fn(&str) -> Option<T>,
    ) -> Option<T> {
        let text = self.context.env.text(&variable)?;
        let value = parse(&text.trim().to_ascii_lowercase());
        if value.is_none() {
            self.refuse(variable, &text, expected);
        }
        value
    }

    fn refuse(&mut self, variable: Variable, text: &str, expected: &str) {
        let title = format!("{variable} is `{text}`, and must be {expected}");
        self.mistakes.add(Origin::Variable(variable).mistake(title));
    }
}

fn warn_or_deny(text: &str) -> Option<Level> {
    match text.parse() {
        Ok(Level::Allow) | Err(_) => None,
        Ok(level) => Some(level),
    }
}

fn positive_number(text: &str) -> Option<u32> {
    match text.parse() {
        Ok(0) | Err(_) => None,
        Ok(number) => Some(number),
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
        "windows" => absolute(&variables::LOCAL_APP_DATA)?,
        "macos" => absolute(&variables::HOME)?.join("Library/Caches"),
        _ => match absolute(&variables::XDG_CACHE_HOME) {
            Some(folder) => folder,
            None => absolute(&variables::HOME)?.join(".cache"),
        },
    };
    Some(base.join("kernelsmith"))
}

/// The variable, else the `setting`, else Cargo's wrapper for rustc if that is sccache.
pub(crate) fn launcher(context: &Context, setting: Option<PathBuf>) -> Option<PathBuf> {
    let chosen = match context.env.path(&variables::LAUNCHER).or(setting) {
        Some(chosen) => chosen,
        None => sccache_of_cargo(context)?,
    };
    match switch(&chosen.to_string_lossy().to_ascii_lowercase()) {
        Some(true) => Some("sccache".into()),
        Some(false) => None,
        None if chosen.components().count() > 1 => Some(context.workspace.root.join(chosen)),
        None => Some(chosen),
    }
}

fn sccache_of_cargo(context: &Context) -> Option<PathBuf> {
    let wrapper = context.env.path(&variables::RUSTC_WRAPPER)?;
    if wrapper.file_stem()? == "sccache" { Some(wrapper) } else { None }
}

/// Cargo's `-j`, or outside Cargo the number of cores.
pub(crate) fn cores(context: &Context) -> usize {
    if let Some(jobs) = context.env.text(&variables::NUM_JOBS)
        && let Ok(jobs @ 1..) = jobs.parse::<usize>()
    {
        return jobs;
    }
    thread::available_parallelism().map_or(1, NonZero::get)
}
