//! Finding and reading `kernelsmith.toml`.

pub(crate) mod misplaced;
pub(crate) mod near_miss;
mod node;
mod values;

use std::path::{Path, PathBuf};

pub use node::{Document, Node, Read};

use kernelsmith_context::{Context, files};
use kernelsmith_model::{Backend, Error, ErrorCode, Result, limits};

use crate::lints::OverrideKeys;
use crate::options::{BackendKeys, CompileOptions};
use crate::settings::TopLevelKeys;
use crate::source::SourceKeys;
use crate::{Options, Override, Settings, Source, Table, Written};

pub const NAME: &str = "kernelsmith.toml";

/// The settings of `chosen`, or else of the crate's own file if it has one, with their mistakes.
pub fn load(context: &Context, chosen: Option<&Path>) -> Result<(Settings, Vec<Error>)> {
    let path = context.workspace.root.join(chosen.unwrap_or(NAME.as_ref()));
    // A dangling symlink is a file that cannot be read, and not the absence of a policy.
    if chosen.is_none() && path.symlink_metadata().is_err() {
        context.watch(path);
        return near_miss::refuse(context).map(|()| Default::default());
    }
    load_chain(context, &path, 1)
}

fn load_chain(context: &Context, path: &Path, depth: usize) -> Result<(Settings, Vec<Error>)> {
    context.watch(path);
    let file = context.workspace.tidy(path);
    let text = read_text(path, ErrorCode::InvalidConfig)?;
    let (PolicyFile { settings, extends }, mut mistakes) = parse(&file, &text);
    let Some(extends) = extends else { return Ok((settings, mistakes)) };

    let base_path = path.parent().unwrap_or(path).join(&extends.value);
    let is_outside_package = context.workspace.is_packaged()
        && (context.workspace.tidy(&base_path).starts_with("..") || !base_path.exists());
    let mut merged = Settings::default();
    if is_outside_package {
        // A packaged crate has left its workspace, so a file at that path is an unrelated one.
    } else if depth == limits::EXTENDS_DEPTH {
        mistakes.push(extends.origin.mistake("`extends` forms a cycle, or is nested too deeply"));
    } else if base_path.exists() {
        let (base, base_mistakes) = load_chain(context, &base_path, depth + 1)?;
        mistakes.extend(base_mistakes);
        misplaced::check_base(context, &extends, &base_path, &base);
        merged.general.lints = base.general.lints;
        let shared = base.overrides.into_iter().map(|entry| Override { shared: true, ..entry });
        merged.overrides = shared.collect();
    } else {
        let title = format!("there is no file {}", base_path.display());
        mistakes.push(extends.origin.mistake(title).help("`extends` is relative to this file"));
    }
    merged.overlay(&settings);
    Ok((merged, mistakes))
}

/// The text of a file that the user edits, which must be UTF-8.
pub fn read_text(path: &Path, code: ErrorCode) -> Result<String> {
    files::read_utf8(path, limits::SETTINGS_BYTES, code)
}

#[derive(Default)]
pub struct PolicyFile {
    settings: Settings,
    extends: Option<Written<PathBuf>>,
}

pub fn parse(file: &str, text: &str) -> (PolicyFile, Vec<Error>) {
    Document::read(file, text, ErrorCode::InvalidConfig, |root| {
        let mut keys = TopLevelKeys::keys_for(&());
        keys.extend(["extends", "source", "override", "require_targets"]);
        keys.extend(Backend::ALL.iter().map(|backend| backend.as_str()));

        let PolicyFile { mut settings, mut extends } = PolicyFile::default();
        let mut require_targets = None;
        root.fields("key", &keys, |key, node| match (key, key.parse::<Backend>()) {
            ("extends", _) => extends = node.read(),
            ("source", _) => settings.sources = node.read().unwrap_or_default(),
            ("override", _) => settings.overrides = node.read().unwrap_or_default(),
            ("require_targets", _) => require_targets = node.read(),
            (_, Ok(backend)) => drop(settings.backends.insert(backend, options(node, backend))),
            _ => settings.general.read_key(key, node),
        });
        for backend in Backend::ALL {
            let choices = &mut settings.backends.entry(*backend).or_default().choices;
            choices.require_targets = choices.require_targets.or(require_targets);
        }
        PolicyFile { settings, extends }
    })
}

fn options(node: Node<'_>, backend: Backend) -> Options {
    let keys = [BackendKeys::keys_for(&backend), CompileOptions::keys_for(&backend)].concat();
    let mut options = Options::new();
    node.fields("key", &keys, |key, node| {
        options.choices.read_key(key, node);
        options.compile.read_key(key, node);
    });
    options
}

impl Read for Source {
    fn read(node: Node<'_>) -> Option<Self> {
        let keys = SourceKeys::KEYS.iter().chain(CompileOptions::KEYS).map(|(key, _)| *key);
        let keys: Vec<_> = keys.chain(BackendKeys::PER_SOURCE.iter().copied()).collect();
        let mut source =
            Self { keys: SourceKeys::default(), options: Options::new(), origin: node.origin() };
        let mut has_files = false;
        node.fields("key", &keys, |key, node| {
            has_files |= key == "files";
            source.keys.read_key(key, node);
            source.options.choices.read_key(key, node);
            source.options.compile.read_key(key, node);
        })?;
        if !has_files {
            node.mistake::<()>(
                "this entry has no `files`",
                Some("add `files = [\"kernels/k.cu\"]`"),
            );
        }
        Some(source)
    }
}

impl Read for Override {
    fn read(node: Node<'_>) -> Option<Self> {
        let keys: Vec<_> = OverrideKeys::KEYS.iter().map(|(key, _)| *key).collect();
        for entry in node.entries()?.iter().filter(|entry| entry.node.elements().is_empty()) {
            entry.mistake(
                "an empty list would select everything",
                Some("remove the override, or this key"),
            );
        }
        Some(Self { keys: node.table(&keys)?, origin: node.origin(), shared: false })
    }
}
