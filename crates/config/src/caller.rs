//! How Cargo was called. It tells a build script little of that, so on Unix its command line is read.

use std::iter;
use std::path::PathBuf;

use kernelsmith_context::{Context, Env, variables};

use crate::cargo_manifest;
use crate::process::Process;

/// Whether Cargo itself runs the script. Bazel, Buck and Nix set Cargo's other variables too, and have
/// no jobserver to offer.
pub fn is_cargo(env: &Env) -> bool {
    env.get(&variables::CARGO_MAKEFLAGS).is_some() && env.get(&variables::OUT_DIR).is_some()
}

/// Whether an editor runs this build, to type-check the crate. `said` is what the user's variable says.
pub(crate) fn is_editor_check(context: &Context, said: Option<bool>) -> bool {
    const EDITOR: &str = "rust-analyzer";
    let env = &context.env;
    let cargo = cargo(context);
    // An editor also runs tests, and may hand its variables to a terminal.
    if cargo.as_ref().is_some_and(|cargo| !matches!(subcommand(&cargo.arguments), "check" | "c")) {
        return false;
    }
    if let Some(said) = said {
        return said;
    }
    let wrapper = env.path(&variables::RUSTC_WRAPPER).unwrap_or_default();
    if wrapper.file_name().is_some_and(|name| name.to_string_lossy().starts_with(EDITOR)) {
        return true;
    }
    // From Rust 1.89 on, rust-analyzer sets no wrapper. It passes an unstable flag, which it unlocks
    // with a variable.
    let Some(cargo) = cargo else {
        let is_unlocked = env.text(&variables::CARGO_CHANNEL).is_some_and(|it| it == "nightly");
        // Windows never shows Cargo's command, so a second of rust-analyzer's variables must agree.
        let is_confirmed = env.text(&variables::RUSTUP_AUTO_INSTALL).is_some_and(|it| it == "0");
        return is_unlocked && (cfg!(unix) || is_confirmed);
    };
    if cargo.arguments.iter().any(|word| word == "--compile-time-deps") {
        return true;
    }
    // `cargo clippy` puts a process of its own between the two.
    let mut callers = iter::successors(Some(cargo), Process::parent);
    callers.find(|it| !it.is_called("cargo")).is_some_and(|it| it.is_called(EDITOR))
}

fn subcommand(arguments: &[String]) -> &str {
    let is_value = |at: usize| {
        let takes_one = |flag: &String| ["--config", "--color", "-C", "-Z"].contains(&&**flag);
        arguments[..at].last().is_some_and(takes_one)
    };
    let mut words = arguments.iter().enumerate();
    words.find(|(at, word)| !word.starts_with(['-', '+']) && !is_value(*at)).map_or("", |it| it.1)
}

/// Why Cargo may not use the network, if it may not.
pub fn why_offline(context: &Context) -> Option<String> {
    let arguments = cargo(context).map(|cargo| cargo.arguments).unwrap_or_default();
    let mut own = arguments.iter().take_while(|word| *word != "--");
    let flags = ["--offline", "--frozen", "net.offline=true", "--config=net.offline=true"];
    if let Some(flag) = own.find(|word| flags.contains(&&*word.replace(' ', ""))) {
        return Some(format!("Cargo was called with `{flag}`"));
    }
    if let Some(value) = context.env.text(&variables::NET_OFFLINE) {
        return (value == "true").then(|| format!("{} is set", variables::NET_OFFLINE));
    }
    let (file, is_offline) = config_files(context).into_iter().find_map(|file| {
        let read = cargo_manifest::read_file(&file, |config| {
            cargo_manifest::at(config, "net.offline")?.as_bool()
        });
        Some((file, read??))
    })?;
    is_offline.then(|| format!("{} sets `net.offline`", file.display()))
}

/// Cargo's configuration files, the one that takes precedence first.
fn config_files(context: &Context) -> Vec<PathBuf> {
    let Context { env, workspace, .. } = context;
    let called_in = cargo(context).and_then(|cargo| cargo.working_directory());
    let start = called_in.as_deref().unwrap_or(&workspace.root);
    let home = env.path(&variables::CARGO_HOME);
    let home = home.or_else(|| Some(env.path(&variables::HOME)?.join(".cargo")));
    let folders = start.ancestors().map(|folder| folder.join(".cargo")).chain(home);
    folders.flat_map(|folder| ["config", "config.toml"].map(|name| folder.join(name))).collect()
}

/// The Cargo that runs this build script.
fn cargo(context: &Context) -> Option<Process> {
    if context.env.path(&variables::OUT_DIR)? != context.workspace.out_dir {
        return None;
    }
    Process::own_parent().filter(|parent| parent.is_called("cargo"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn cargo_s_subcommand_is_its_first_word_that_belongs_to_no_option() {
        for (line, expected) in [
            ("check --workspace", "check"),
            ("test check", "test"),
            ("--locked --color always -Z check build", "build"),
            ("--version", ""),
        ] {
            let words: Vec<_> = line.split(' ').map(String::from).collect();
            assert_eq!(super::subcommand(&words), expected);
        }
    }
}
