//! The reports of one run of a build script.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use kernelsmith::{ErrorCode, Report, tool};

const DEFAULT_BUILD: &str = "kernels";

pub(crate) struct Outcome {
    pub(crate) places: Places,
    /// Never empty.
    pub(crate) builds: Vec<Built>,
}

/// One of a script's builds.
pub(crate) struct Built {
    pub(crate) name: String,
    pub(crate) report: Report,
}

/// What a report's paths are relative to.
pub(crate) struct Places {
    pub(crate) root: PathBuf,
    pub(crate) top: PathBuf,
    pub(crate) out_dir: PathBuf,
}

impl Outcome {
    pub(super) fn read(root: &Path, top: &Path, reports: &[PathBuf]) -> Result<Self> {
        let Some(out_dir) = reports.first().and_then(|file| file.parent()) else {
            bail!(
                "the build script ran no kernelsmith build; `cargo kernelsmith init` sets one up"
            );
        };
        let places = Places { root: root.into(), top: top.into(), out_dir: out_dir.into() };
        let builds = reports.iter().map(|file| Built::read(file)).collect::<Result<_>>()?;
        Ok(Self { places, builds })
    }

    /// A report that was kept. Its sources are looked for in the current folder.
    pub(crate) fn saved(file: &Path) -> Result<Self> {
        let here = super::here()?;
        let mut outcome = Self::read(&here, &here, &[here.join(file)])?;
        DEFAULT_BUILD.clone_into(&mut outcome.builds[0].name);
        Ok(outcome)
    }

    /// All builds as one.
    pub(crate) fn merged(&self) -> Report {
        let mut reports = self.builds.iter().map(Built::qualified);
        let mut all = reports.next().expect("an outcome has a build");
        for report in reports {
            all.jobs.compiled += report.jobs.compiled;
            all.jobs.cached += report.jobs.cached;
            for compiler in report.compilers {
                if !all.compilers.contains(&compiler) {
                    all.compilers.push(compiler);
                }
            }
            all.modules.extend(report.modules);
            all.findings.extend(report.findings);
            all.waived.extend(report.waived);
            all.notices.extend(report.notices);
            all.errors.extend(report.errors);
        }
        all.findings.sort_by_key(|finding| std::cmp::Reverse(finding.level));
        all
    }
}

impl Built {
    fn read(file: &Path) -> Result<Self> {
        let report = tool::read_report(file)?;
        let errors = report.errors.iter().filter(|error| error.code != ErrorCode::PolicyDenied);
        let errors: Vec<_> = errors.map(|error| error.rendered.as_str()).collect();
        if !errors.is_empty() {
            bail!(errors.join("\n"));
        }
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let name = stem.strip_prefix("kernelsmith-report-").unwrap_or(DEFAULT_BUILD);
        Ok(Self { name: name.to_owned(), report })
    }

    /// Two builds may each have a module of one name, so a named build's are `build:module`.
    pub(crate) fn qualify(&self, module: &str) -> String {
        match self.name.as_str() {
            DEFAULT_BUILD => module.to_owned(),
            build => format!("{build}:{module}"),
        }
    }

    fn qualified(&self) -> Report {
        let mut report = self.report.clone();
        let waived = report.waived.iter_mut().map(|waived| &mut waived.finding);
        let named = report.findings.iter_mut().chain(waived).filter_map(|it| it.module.as_mut());
        for name in named.chain(report.modules.iter_mut().map(|module| &mut module.name)) {
            *name = self.qualify(name);
        }
        report
    }
}

impl Places {
    /// The file that a report spells so.
    pub(crate) fn resolve(&self, file: &str) -> PathBuf {
        match file.strip_prefix("$OUT_DIR/") {
            Some(generated) => self.out_dir.join(generated),
            None => self.root.join(file),
        }
    }

    /// The lines of a source, or none if it is gone, or is no file of a source's size.
    pub(crate) fn lines(&self, file: &str) -> Vec<String> {
        const MOST_BYTES: u64 = 64 << 20;
        let path = self.resolve(file);
        let is_source = path.metadata().is_ok_and(|it| it.is_file() && it.len() <= MOST_BYTES);
        let bytes = is_source.then(|| fs::read(path).ok()).flatten().unwrap_or_default();
        String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect()
    }
}
