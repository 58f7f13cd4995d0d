//! The files that a build leaves in `OUT_DIR`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::rust;
use crate::compile::Product;
use crate::config::{self, Config, Context};
use crate::error::{Error, Result};
use crate::exec::Digest;
use crate::model::{Format, Image, Module, Report, Target};
use crate::plan::names;
use crate::{files, sync};

/// The paths of one build's files. Each build of a script has its own.
pub(crate) struct Outputs {
    out_dir: PathBuf,
    name: String,
}

impl Outputs {
    pub(crate) fn new(out_dir: PathBuf, name: String) -> Self {
        Self { out_dir, name }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// A folder that no other build of the script uses.
    pub(crate) fn folder(&self, purpose: &str) -> PathBuf {
        self.out_dir.join(self.relative(purpose))
    }

    fn relative(&self, purpose: &str) -> String {
        format!("kernelsmith/{}/{purpose}", self.name)
    }

    pub(crate) fn report_file(&self) -> PathBuf {
        self.out_dir.join(config::file_name("kernelsmith-report", &self.name, "json"))
    }

    fn code_file(&self) -> PathBuf {
        self.out_dir.join(format!("{}.rs", self.name))
    }

    /// Writes each image, sets its `file`, and removes the images of earlier builds.
    pub(crate) fn write_images(&self, products: &mut [Product]) -> Result<()> {
        let mut contents = BTreeMap::new();
        for Product { module, bytes, .. } in products {
            for (at, bytes) in bytes.iter().enumerate() {
                let file = self.relative(&image_file(module, &module.images[at]));
                let image = &mut module.images[at];
                image.file = file;
                if let Some((file, bytes)) = rust::companion(image, bytes) {
                    contents.insert(self.out_dir.join(file), Cow::Owned(bytes));
                }
                contents.entry(self.out_dir.join(&image.file)).or_insert(Cow::Borrowed(&**bytes));
            }
        }
        let write =
            |(file, bytes): &(&PathBuf, &Cow<'_, [u8]>)| files::write_if_changed(file, bytes);
        sync::map(&Vec::from_iter(&contents), write).into_iter().collect::<Result<()>>()?;

        let all = fs::read_dir(self.folder("images"))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        all.filter(|file| !contents.contains_key(file))
            .try_for_each(|file| fs::remove_file(&file).map_err(Error::io("remove", &file)))
    }

    pub(crate) fn write_code(
        &self,
        context: &Context,
        config: &Config,
        products: &[Product],
        declared: &[rust::DeclaredModule],
    ) -> Result<()> {
        let (code, warnings) = rust::generate(config, products, declared);
        for warning in warnings {
            context.notice(warning);
        }
        files::write_if_changed(&self.code_file(), code.as_bytes())
    }

    /// After a failure, a script that ignores the error must not embed stale code.
    pub(crate) fn remove_code(&self) {
        fs::remove_file(self.code_file()).ok();
    }

    pub(crate) fn write_report(&self, report: &Report) -> Result<()> {
        write_report_to(&self.report_file(), report)
    }
}

pub(crate) fn write_report_to(file: &Path, report: &Report) -> Result<()> {
    let json = to_json(report).map_err(|cause| Error::io("write", file)(cause.into()))?;
    files::write_if_changed(file, json.as_bytes())
}

/// What `serde_json::to_string` gives. The modules are nearly all of it, and a fifth of a cached
/// build's time, so they are serialised on all cores.
fn to_json(report: &Report) -> serde_json::Result<String> {
    let modules = sync::map(&report.modules, serde_json::to_string);
    let modules = modules.into_iter().collect::<serde_json::Result<Vec<_>>>()?.join(",");
    let frame = serde_json::to_string(&report.without_modules())?;
    // Inside a JSON string, these quotes would be escaped.
    Ok(frame.replacen(r#""modules":[]"#, &format!(r#""modules":[{modules}]"#), 1))
}

/// A short path that is valid on every file system. Its file name is unique, as an archive needs.
fn image_file(module: &Module, image: &Image) -> String {
    let mut name = names::words(&module.name);
    name.truncate(100);
    // One object holds the code of all targets.
    let target = if image.format == Format::Object { &Target::All } else { &image.target };
    let tag = Digest::of_bytes(format!("{} {target}", module.name).as_bytes());
    let target = names::words(&target.to_string());
    format!("images/{}-{name}-{tag:.8}.{target}.{}", module.backend, image.format.extension())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_that_is_serialised_in_parts_equals_one_that_is_serialised_whole() {
        let stored = include_str!("../../fixtures/formats/v1/kernelsmith-report.json");
        let mut report: Report = serde_json::from_str(stored).unwrap();
        report.modules.extend_from_within(..);
        report.baseline = Some(r#""modules":[]"#.to_owned());
        assert_eq!(to_json(&report).unwrap(), serde_json::to_string(&report).unwrap());
    }
}
