//! Generated sources: in-memory sources, and the text that `transform` hooks return.
//!
//! They become files in `OUT_DIR`. So any compiler can read them, the cache keys them as it does
//! every source, and a message about one points at the text that was compiled, unless line marks say
//! where that came from.

use std::path::Path;

use kernelsmith_context::{Context, Workspace, files};
use kernelsmith_model::diagnostic::Excerpt;
use kernelsmith_model::{Backend, Digest, Error, ErrorCode, Location, Result, limits, text};

use super::hooks::{Hook, SourceText, Transform, TransformError};
use super::source_map::{self, SourceMap};
use super::unit::Unit;
use crate::glob::Globs;
use crate::mistakes::Mistakes;
use crate::written::Written;

pub(super) struct Generator<'a> {
    context: &'a Context,
    folder: &'a Path,
    hooks: Vec<(Globs, &'a Hook)>,
}

impl<'a> Generator<'a> {
    pub(super) fn new(
        context: &'a Context,
        folder: &'a Path,
        transforms: &'a [Transform],
    ) -> Result<Self> {
        let mut hooks = Vec::new();
        let mut mistakes = Mistakes::default();
        for Transform { glob, hook } in transforms {
            let text = Written::in_builder(context.workspace.portable(glob.as_str()));
            if let Some(glob) = mistakes.value_of(Globs::on_path(&text)) {
                hooks.push((glob, &**hook));
            }
        }
        mistakes.finish()?;
        Ok(Self { context, folder, hooks })
    }

    /// Writes the text of the source `origin`, and gives its portable path. Each `owner` has a
    /// folder, so that a source cannot include a stale file that was generated for another.
    pub(super) fn write(&self, owner: &str, origin: &str, contents: &[u8]) -> Result<String> {
        let folder = self.folder.join(format!("{:.12}", Digest::of_bytes(owner.as_bytes())));
        let file = folder.join(Path::new(origin).file_name().unwrap_or_default());
        files::write_if_changed(&file, contents)?;
        Ok(self.context.workspace.portable(file.as_path()))
    }

    /// Runs the hooks that match `unit`, and takes the line marks out of generated text. If that
    /// changes its text, the new text becomes its source.
    pub(super) fn transform(&self, unit: &mut Unit) -> Result<()> {
        let workspace = &self.context.workspace;
        let path = workspace.resolve(&unit.source);
        if self.hooks.iter().any(|(glob, _)| glob.covers_or_names(&unit.origin)) {
            self.context.watch(&path);
        } else if !Workspace::is_generated(&unit.source) {
            return Ok(());
        }
        let original = text::lossy(files::read(&path, limits::SOURCE_BYTES)?);
        let mut text = original.clone();
        for (glob, hook) in &self.hooks {
            if glob.covers_or_names(&unit.origin) {
                let source = SourceText { context: self.context, unit, text: &text };
                text = hook(source).map_err(|why| failure(&*why, unit, workspace))?;
            }
        }
        // The compilers of the C family read `#line` themselves.
        let is_shader = matches!(unit.backend, Backend::Vulkan | Backend::Wgsl);
        let (text, mut map) = SourceMap::extract(&text, &unit.origin, is_shader, workspace);
        if text != original {
            // The headers beside the original file must still be found.
            let beside = workspace.portable(path.parent().unwrap_or(&path));
            unit.options.include.insert(0, workspace.argument(&beside));
            let owner = format!("{}::{}", unit.backend, unit.name);
            unit.source = self.write(&owner, &unit.origin, text.as_bytes())?;
            unit.size = text.len() as u64;
        }
        map.generated.clone_from(&unit.source);
        unit.source_map = map;
        Ok(())
    }
}

fn failure(why: &(dyn std::error::Error + 'static), unit: &Unit, workspace: &Workspace) -> Error {
    let Some(TransformError { location: Location { file, line }, message }) = why.downcast_ref()
    else {
        let title = format!("the transform of {} failed", unit.origin);
        return Error::new(ErrorCode::BadSource, title).output(why.to_string());
    };
    // The error names no unit, so that it is shown once however many import the file.
    let location = Location::new(workspace.tidy(file.as_str()), *line);
    let excerpt = source_map::text_at(&location, workspace).map(|line| Excerpt::of_line(&line));
    Error::new(ErrorCode::BadSource, message).at(location, excerpt)
}
