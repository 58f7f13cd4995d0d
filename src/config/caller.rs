//! How Cargo was called. It tells a build script little of that, so on Linux its command line is read.

use std::path::{Path, PathBuf};
use std::{fs, iter};

use super::{Context, cargo_manifest, variables};
use crate::files;

/// Whether an editor runs this build, to type-check the crate. `said` is what the user's variable says.
pub(super) fn is_editor_check(context: &Context, said: Option<bool>) -> bool {
    const EDITOR: &str = "rust-analyzer";
    let cargo = cargo(context);
    // An editor also runs tests, and may hand its variables to a terminal.
    if cargo.as_ref().is_some_and(|cargo| !matches!(subcommand(&cargo.arguments), "check" | "c")) {
        return false;
    }
    said.unwrap_or_else(|| {
        let wrapper = context.env.path(&variables::RUSTC_WRAPPER).unwrap_or_default();
        // `cargo clippy` puts a process of its own between the two.
        let mut callers = iter::successors(cargo, Process::parent);
        wrapper.file_name().is_some_and(|name| name.to_string_lossy().starts_with(EDITOR))
            || callers.find(|it| !it.is_called("cargo")).is_some_and(|it| it.is_called(EDITOR))
    })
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
pub(crate) fn why_offline(context: &Context) -> Option<String> {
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
    let called_in = cargo(context).and_then(|cargo| fs::read_link(cargo.folder.join("cwd")).ok());
    let start = called_in.as_deref().unwrap_or(&workspace.root);
    let home = env.path(&variables::CARGO_HOME);
    let home = home.or_else(|| Some(env.path(&variables::HOME)?.join(".cargo")));
    let folders = start.ancestors().map(|folder| folder.join(".cargo")).chain(home);
    folders.flat_map(|folder| ["config", "config.toml"].map(|name| folder.join(name))).collect()
}

/// The Cargo that runs this build script.
fn cargo(context: &Context) -> Option<Process> {
    let is_script = context.env.path(&variables::OUT_DIR)? == context.workspace.out_dir;
    Process::at("/proc/self".into())?.parent().filter(|it| is_script && it.is_called("cargo"))
}

struct Process {
    folder: PathBuf,
    program: String,
    arguments: Vec<String>,
}

impl Process {
    fn at(folder: PathBuf) -> Option<Self> {
        let line = files::text(fs::read(folder.join("cmdline")).ok()?);
        let mut words = line.split_terminator('\0').map(str::to_owned);
        Some(Self { folder, program: words.next()?, arguments: words.collect() })
    }

    fn parent(&self) -> Option<Self> {
        let status = fs::read_to_string(self.folder.join("status")).ok()?;
        let id = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
        Self::at(Path::new("/proc").join(id.trim()))
    }

    fn is_called(&self, start: &str) -> bool {
        self.program.rsplit('/').next().is_some_and(|name| name.starts_with(start))
    }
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
