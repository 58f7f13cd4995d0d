//! Finding and reading `kernelsmith.toml`.

pub(crate) mod misplaced;
pub(crate) mod name;

use std::path::{Path, PathBuf};

use kernelsmith_context::Context;
use kernelsmith_model::{Backend, Error, ErrorCode, Result, limits};

pub use self::name::NAME;
pub use crate::document::{Document, Node, Read, read_text};
use crate::mistakes::Mistakes;
use crate::settings::{Options, Settings, Table, TopLevelKeys};
use crate::written::Written;

/// The settings of `chosen`, or else of the crate's own file if it has one.
pub(crate) fn load(
    context: &Context,
    chosen: Option<&Path>,
    mistakes: &mut Mistakes,
) -> Result<Settings> {
    let path = context.workspace.root.join(chosen.unwrap_or(Path::new(NAME)));
    // A dangling symlink is a file that cannot be read, and not the absence of a policy.
    if chosen.is_none() && path.symlink_metadata().is_err() {
        context.watch(&path);
        name::refuse_near_misses(context)?;
        return Ok(Settings::default());
    }
    load_chain(context, &path, 1, mistakes)
}

/// The settings of the file at `path`, over those that it inherits through `extends`.
fn load_chain(
    context: &Context,
    path: &Path,
    depth: usize,
    mistakes: &mut Mistakes,
) -> Result<Settings> {
    let workspace = &context.workspace;
    context.watch(path);
    let text = read_text(path, ErrorCode::InvalidConfig)?;
    let (file, own_mistakes) = parse(&workspace.tidy(path), &text);
    mistakes.add_all(own_mistakes);
    let Some(extends) = &file.extends else { return Ok(file.settings) };

    let base_path = path.parent().unwrap_or(path).join(extends.value.as_path());
    let is_outside_package = workspace.is_packaged()
        && (workspace.tidy(base_path.as_path()).starts_with("..") || !base_path.exists());
    let mut merged = Settings::default();
    if is_outside_package {
        // A packaged crate has left its workspace, so a file at that path is an unrelated one.
    } else if depth == limits::EXTENDS_DEPTH {
        mistakes.add(extends.origin.mistake("`extends` forms a cycle, or is nested too deeply"));
    } else if base_path.exists() {
        let base = load_chain(context, &base_path, depth + 1, mistakes)?;
        misplaced::check_base(context, extends, &base_path, &base);
        merged.general.lints = base.general.lints;
        merged.overrides = base.overrides;
        for entry in &mut merged.overrides {
            entry.shared = true;
        }
    } else {
        let title = format!("there is no file {}", base_path.display());
        mistakes.add(extends.origin.mistake(title).help("`extends` is relative to this file"));
    }
    merged.overlay(&file.settings);
    Ok(merged)
}

#[derive(Default)]
pub struct PolicyFile {
    settings: Settings,
    extends: Option<Written<PathBuf>>,
}

/// What `text` sets, and its mistakes. `file` is its name in messages.
pub fn parse(file: &str, text: &str) -> (PolicyFile, Vec<Error>) {
    let mut policy = PolicyFile::default();
    let mistakes =
        Document::walk(file, text, ErrorCode::InvalidConfig, &mut |root| policy.read(root));
    (policy, mistakes)
}

impl PolicyFile {
    fn read(&mut self, root: Node<'_>) {
        let mut keys = TopLevelKeys::KEYS.to_vec();
        keys.extend_from_slice(&["extends", "source", "override", "require_targets"]);
        for backend in Backend::ALL {
            keys.push(backend.as_str());
        }

        let Self { settings, extends } = self;
        let mut require_targets = None;
        root.visit_fields("key", &keys, &mut |key, node| match key {
            "extends" => *extends = node.read(),
            "source" => settings.sources = node.read().unwrap_or_default(),
            "override" => settings.overrides = node.read().unwrap_or_default(),
            "require_targets" => require_targets = node.read(),
            _ => match key.parse::<Backend>() {
                Ok(backend) => {
                    settings.backends.insert(backend, Options::read(node, backend));
                }
                Err(_) => settings.general.read_key(key, node),
            },
        });
        for backend in Backend::ALL {
            let choices = &mut settings.backends.entry(*backend).or_default().choices;
            choices.require_targets = choices.require_targets.or(require_targets);
        }
    }
}
