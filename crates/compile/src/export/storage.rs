//! Between a manifest and its file, which has no value of a variable and no path that one gave.

use std::path::Path;

use kernelsmith_backend::Backends;
use kernelsmith_config::file;
use kernelsmith_context::Context;
use kernelsmith_model::{Error, ErrorCode, Result, json};

use super::manifest::{self, Manifest};
use super::{paths, variables};

impl Manifest {
    /// The manifest in `folder`, if there is one.
    pub fn load(backends: Backends, context: &Context, folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(manifest::NAME);
        context.watch(&path);
        if path.symlink_metadata().is_err() {
            return Ok(None);
        }
        let mut json = file::read_text(&path, ErrorCode::BadExport)?;
        paths::expand(&mut json, &variables::of_drivers(backends), context);
        let mut manifest = parse_file(&json, &path)?;
        // Only the manifest names the variables of a backend whose Cargo feature is off.
        let without_driver = variables::without_driver(backends, &manifest.modules);
        if !without_driver.is_empty() && paths::expand(&mut json, &without_driver, context) {
            manifest = parse_file(&json, &path)?;
        }

        if manifest.version < 3 {
            for entry in &mut manifest.modules {
                entry.replace_values_by_digests(backends, &context.workspace);
                entry.symbols_unknown = manifest.version == 1;
                entry.lacks_feature_macros = entry.is_embedded_with_features();
            }
        }
        Ok(Some(manifest))
    }

    /// The text of the manifest's file.
    pub(super) fn into_json(mut self, backends: Backends, context: &Context) -> String {
        self.version = manifest::VERSION;
        let mut recorded = Vec::new();
        for variable in variables::of_drivers(backends) {
            if self.modules.iter().any(|entry| entry.variables.contains_key(&*variable.name)) {
                recorded.push(variable);
            }
        }
        recorded.append(&mut variables::without_driver(backends, &self.modules));
        paths::abbreviate(json::to_pretty_string(&self), &recorded, context)
    }
}

fn parse_file(json: &str, path: &Path) -> Result<Manifest> {
    Manifest::parse(json).map_err(|why| {
        Error::new(ErrorCode::BadExport, format!("{} {why}", path.display())).help(
            "if it is an export's, delete it and export again with KERNELSMITH_EXPORT=1; \
             if it is not, set `export` to another folder",
        )
    })
}
