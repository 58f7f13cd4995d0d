//! How Cargo was called. It tells a build script little of that, so on Unix its command line is read.

use std::path::{Path, PathBuf};

use kernelsmith_context::{Context, Env, variables};

use super::manifest::{self, TomlFile};
use super::process::Process;

/// Whether Cargo itself runs the script. Bazel, Buck and Nix set Cargo's other variables too, and have
/// no jobserver to offer.
pub fn is_cargo(env: &Env) -> bool {
    env.get(&variables::CARGO_MAKEFLAGS).is_some() && env.get(&variables::OUT_DIR).is_some()
}

/// Whether an editor runs this build, to type-check the crate. `forced` is what the user's variable says.
pub(crate) fn is_editor_check(context: &Context, forced: Option<bool>) -> bool {
    const EDITOR: &str = "rust-analyzer";
    let env = &context.env;
    let cargo = cargo(context);
    // An editor also runs tests, and may hand its variables to a terminal.
    if let Some(cargo) = &cargo
        && !matches!(subcommand(&cargo.arguments), "check" | "c")
    {
        return false;
    }
    if let Some(is_editor) = forced {
        return is_editor;
    }
    let wrapper = env.path(&variables::RUSTC_WRAPPER).unwrap_or_default();
    if wrapper.file_name().is_some_and(|name| name.to_string_lossy().starts_with(EDITOR)) {
        return true;
    }
    // From Rust 1.89 on, rust-analyzer sets no wrapper. It passes an unstable flag, which it unlocks
    // with a variable.
    let Some(cargo) = cargo else {
        let is_unlocked = env.text(&variables::CARGO_CHANNEL).as_deref() == Some("nightly");
        // Windows never shows Cargo's command, so a second of rust-analyzer's variables must agree.
        let is_confirmed = env.text(&variables::RUSTUP_AUTO_INSTALL).as_deref() == Some("0");
        return is_unlocked && (cfg!(unix) || is_confirmed);
    };
    if cargo.arguments.iter().any(|word| word == "--compile-time-deps") {
        return true;
    }
    // `cargo clippy` puts a process of its own between the two.
    let mut caller = cargo;
    while caller.is_called("cargo") {
        let Some(parent) = caller.parent() else { return false };
        caller = parent;
    }
    caller.is_called(EDITOR)
}

fn subcommand(arguments: &[String]) -> &str {
    let mut is_value = false;
    for word in arguments {
        if !is_value && !word.starts_with('-') && !word.starts_with('+') {
            return word;
        }
        is_value = matches!(word.as_str(), "--config" | "--color" | "-C" | "-Z");
    }
    ""
}

/// Why Cargo may not use the network, if it may not.
pub fn why_offline(context: &Context) -> Option<String> {
    let cargo = cargo(context);
    if let Some(cargo) = &cargo
        && let Some(flag) = offline_flag(&cargo.arguments)
    {
        return Some(format!("Cargo was called with `{flag}`"));
    }
    if let Some(value) = context.env.text(&variables::NET_OFFLINE) {
        return (value == "true").then(|| format!("{} is set", variables::NET_OFFLINE));
    }
    for folder in &config_folders(context, cargo.as_ref()) {
        for name in &["config", "config.toml"] {
            let file = folder.join(*name);
            if let Some(is_offline) = offline_setting(&file) {
                return is_offline.then(|| format!("{} sets `net.offline`", file.display()));
            }
        }
    }
    None
}

fn offline_flag(arguments: &[String]) -> Option<&str> {
    const FLAGS: &[&str] =
        &["--offline", "--frozen", "net.offline=true", "--config=net.offline=true"];
    for word in arguments {
        if word == "--" {
            break;
        }
        if FLAGS.contains(&word.replace(' ', "").as_str()) {
            return Some(word);
        }
    }
    None
}

fn offline_setting(config_file: &Path) -> Option<bool> {
    let file = TomlFile::read(config_file)?;
    manifest::at(&file.parse()?, "net.offline")?.as_bool()
}

/// The folders of Cargo's configuration files, the one that takes precedence first.
fn config_folders(context: &Context, cargo: Option<&Process>) -> Vec<PathBuf> {
    let called_in = cargo.and_then(Process::working_directory);
    let mut folders = Vec::new();
    for folder in called_in.as_ref().unwrap_or(&context.workspace.root).ancestors() {
        folders.push(folder.join(".cargo"));
    }
    if let Some(cargo_home) = context.env.path(&variables::CARGO_HOME) {
        folders.push(cargo_home);
    } else if let Some(home) = context.env.path(&variables::HOME) {
        folders.push(home.join(".cargo"));
    }
    folders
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
