//! The reports of one run of a build script.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use kernelsmith::report::ErrorCode;
use kernelsmith::{Report, tool};

const DEFAULT_BUILD: &str = "kernels";

pub(crate) struct BuildReports {
    pub(crate) roots: ReportRoots,
    /// Never empty.
    pub(crate) builds: Vec<NamedReport>,
}

/// One of a build script's builds, with its report.
pub(crate) struct NamedReport {
    pub(crate) name: String,
    pub(crate) report: Report,
}

/// The folders that a report's paths are relative to.
pub(crate) struct ReportRoots {
    pub(crate) root: PathBuf,
    pub(crate) top: PathBuf,
    pub(crate) out_dir: PathBuf,
}

impl BuildReports {
    pub(super) fn read(root: &Path, top: &Path, reports: &[PathBuf]) -> Result<Self> {
        let Some(out_dir) = reports.first().and_then(|file| file.parent()) else {
            bail!(
                "the build script ran no kernelsmith build; `cargo kernelsmith init` sets one up"
            );
        };
        let roots = ReportRoots { root: root.into(), top: top.into(), out_dir: out_dir.into() };
        let builds = reports.iter().map(|file| NamedReport::read(file)).collect::<Result<_>>()?;
        Ok(Self { roots, builds })
    }

    pub(super) fn of_files(root: &Path, out_dir: PathBuf, report: Report) -> Self {
        let roots = ReportRoots { root: root.into(), top: root.into(), out_dir };
        Self { roots, builds: vec![NamedReport { name: DEFAULT_BUILD.to_owned(), report }] }
    }

    /// Reads a saved report. Its sources are looked for in the current folder.
    pub(crate) fn saved(file: &Path) -> Result<Self> {
        let here = super::here()?;
        let mut built = Self::read(&here, &here, &[here.join(file)])?;
        DEFAULT_BUILD.clone_into(&mut built.builds[0].name);
        Ok(built)
    }

    /// The reports of all builds, merged into one. Their modules and findings move there.
    pub(crate) fn merge(&mut self) -> Report {
        let mut reports = self.builds.iter_mut().map(NamedReport::take_qualified);
        let mut all = reports.next().expect("there is at least one build");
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

impl NamedReport {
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

    /// Two builds may have modules of the same name, so a named build's modules become
    /// `build:module`.
    pub(crate) fn qualify(&self, module: &str) -> String {
        match self.name.as_str() {
            DEFAULT_BUILD => module.to_owned(),
            build => format!("{build}:{module}"),
        }
    }

    fn take_qualified(&mut self) -> Report {
        let rest = Report { baseline: self.report.baseline.clone(), ..Report::new() };
        let mut report = std::mem::replace(&mut self.report, rest);
        for module in &mut report.modules {
            module.name = self.qualify(&module.name);
        }
        let waived = report.waived.iter_mut().map(|waived| &mut waived.finding);
        for finding in report.findings.iter_mut().chain(waived) {
            if let Some(name) = &mut finding.module {
                *name = self.qualify(name);
            }
        }
        report
    }
}

impl ReportRoots {
    /// The real path of a file that a report names.
    pub(crate) fn resolve(&self, file: &str) -> PathBuf {
        match file.strip_prefix("$OUT_DIR/") {
            Some(generated) => self.out_dir.join(generated),
            None => self.root.join(file),
        }
    }

    /// The lines of a source, or none if it is missing, too large or not a regular file.
    pub(crate) fn lines(&self, file: &str) -> Vec<String> {
        const MAX_BYTES: u64 = 64 << 20;
        let path = self.resolve(file);
        let is_source = path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_BYTES);
        if !is_source {
            return Vec::new();
        }
        let bytes = fs::read(path).unwrap_or_default();
        String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect()
    }
}
