//! The compiler and the flags that the `cc` crate would use.

use kernelsmith_backend::Probe;
use kernelsmith_backend::c::flags;
use kernelsmith_config::plan::HostLanguage;
use kernelsmith_context::{Role, Variable};
use kernelsmith_exec::Command;
use kernelsmith_model::{Error, ErrorCode, Result};

use crate::HostFamily;

/// What cc or the compiler reads besides the language's own variables. Their effect is in the
/// compiler's description, so they only need to be watched.
const OTHER_VARIABLES: [&str; 5] = [
    "C_INCLUDE_PATH",
    "CROSS_COMPILE",
    "CRATE_CC_NO_DEFAULTS",
    "CC_SHELL_ESCAPED_FLAGS",
    "CC_PREFER_CLANG_CL_OVER_MSVC",
];

pub(crate) struct Choice {
    /// With cc's flags for the target. It has no level of optimisation.
    pub command: Command,
    /// Those of `CFLAGS` and the like. They go last, so that the machine's user has the last word.
    pub variable_flags: Vec<String>,
    pub family: HostFamily,
    /// The compiler takes MSVC's options.
    pub is_msvc: bool,
}

pub(crate) fn choose(language: HostLanguage, probe: &Probe<'_>) -> Result<Choice> {
    let env = &probe.context.env;
    let platform = &probe.context.platform;
    for name in OTHER_VARIABLES {
        env.watch(&Variable::new(name, Role::Setting));
    }
    // cc reads only the process's own environment, and not what the builder has set.
    let is_hidden = |variable: &Variable| env.overrides().contains_key(&*variable.name);

    let mut cc = cc::Build::new();
    cc.cpp(language == HostLanguage::Cpp).target(&platform.target.0).host(&platform.host.0);
    cc.opt_level(0).debug(false).inherit_rustflags(false).out_dir(probe.worker.scratch.folder()?);
    cc.cargo_metadata(false).cargo_warnings(false).emit_rerun_if_env_changed(false);
    let variables = language.compiler_variables(platform);
    for variable in &variables {
        let Some(program) = env.path(variable) else { continue };
        if is_hidden(variable) {
            cc.compiler(program);
        }
        break;
    }
    let not_found = |what: String| {
        let help = format!("install a C and C++ compiler, or name one in {}", variables[3]);
        Error::new(ErrorCode::CompilerNotFound, what).help(help)
    };
    let tool = cc.try_get_compiler().map_err(|cause| not_found(cause.to_string()))?;
    let Some(program) = probe.program_or_await(tool.path()) else {
        return Err(not_found(format!("cannot find {}, for `host = true`", tool.path().display())));
    };

    let whole = tool.to_command();
    let mut arguments = Vec::new();
    // A wrapper such as ccache is left out, since the result is cached here.
    for argument in whole.get_args().skip(usize::from(whole.get_program() != tool.path())) {
        arguments.push(argument.to_string_lossy().into_owned());
    }
    let mut variable_flags = Vec::new();
    let mut seen_by_cc = 0;
    for variable in language.flag_variables(platform).iter().rev() {
        let mut words = flags::raw_words(&env.text(variable).unwrap_or_default());
        if is_hidden(variable) {
            variable_flags.append(&mut words);
        } else {
            seen_by_cc += words.len();
        }
    }
    // cc puts the variables' flags last.
    let mut last = arguments.split_off(arguments.len().saturating_sub(seen_by_cc));
    last.append(&mut variable_flags);
    arguments.retain(|flag| !matches!(flag.as_str(), "-O0" | "-Od"));

    let mut command = Command::new(program).args(arguments);
    for (name, value) in tool.get_envs() {
        command = command.env(&name.to_string_lossy(), value);
    }
    let is_msvc = tool.is_like_msvc();
    let family = match (is_msvc, tool.is_like_clang()) {
        (true, _) => HostFamily::Other,
        (false, true) => HostFamily::Clang,
        (false, false) => HostFamily::Gcc,
    };
    Ok(Choice { command, variable_flags: last, family, is_msvc })
}
