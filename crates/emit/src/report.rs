//! The report as JSON.
//!
//! The modules are nearly all of it, and would take a fifth of a cached build's time. So each
//! module's JSON is cached by its contents, which are several times quicker to hash than to write.

use std::io;
use std::path::Path;

use kernelsmith_context::files;
use kernelsmith_context::sync::Threads;
use kernelsmith_exec::cache::Store;
use kernelsmith_model::{
    Blob, Compiler, Digest, Error, Failure, Finding, InOnePiece, Jobs, Module, Report, Result,
    Waived,
};
use serde::Serialize;
use serde_json::ser::Formatter;

/// The JSON of each module of a report.
pub struct ModulesJson(Vec<Blob>);

impl ModulesJson {
    /// `None` if a module cannot be serialised, which [`write`] then reports.
    pub fn of(modules: &[&Module], store: &Store, threads: Threads) -> Option<Self> {
        let json = threads.map(modules, |module| {
            let key = Digest::of(&("json", module));
            store.get(key).or_else(|| {
                let json = Blob::from(serde_json::to_vec(module).ok()?);
                store.put(key, &json);
                Some(json)
            })
        });
        json.into_iter().collect::<Option<_>>().map(Self)
    }
}

/// A [`Report`] whose modules are JSON already.
#[derive(Serialize)]
struct Frame<'a> {
    schema: &'a u32,
    jobs: &'a Jobs,
    compilers: &'a [Compiler],
    modules: Vec<InOnePiece<'a>>,
    findings: &'a [Finding],
    waived: &'a [Waived],
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time_limit: Option<u64>,
    notices: &'a [String],
    errors: &'a [Failure],
}

/// Takes bytes for JSON, and copies them as they are.
struct Verbatim;

impl Formatter for Verbatim {
    fn write_byte_array<W: io::Write + ?Sized>(
        &mut self,
        to: &mut W,
        json: &[u8],
    ) -> io::Result<()> {
        to.write_all(json)
    }
}

/// `modules` are the report's own, if they have been serialised.
pub fn write(file: &Path, report: &Report, modules: Option<ModulesJson>) -> Result<()> {
    let json = modules.map_or_else(|| serde_json::to_vec(report), |it| to_json(report, &it));
    files::write_if_changed(file, &json.map_err(|cause| Error::io("write", file)(cause.into()))?)
}

fn to_json(report: &Report, modules: &ModulesJson) -> serde_json::Result<Vec<u8>> {
    let Report {
        schema,
        jobs,
        compilers,
        modules: _,
        findings,
        waived,
        baseline,
        time_limit,
        notices,
        errors,
    } = report;
    let modules = modules.0.iter().map(|json| InOnePiece(json)).collect();
    let baseline = baseline.as_deref();
    let mut to = serde_json::Serializer::with_formatter(Vec::new(), Verbatim);
    Frame {
        schema,
        jobs,
        compilers,
        modules,
        findings,
        waived,
        baseline,
        time_limit: *time_limit,
        notices,
        errors,
    }
    .serialize(&mut to)?;
    Ok(to.into_inner())
}

#[cfg(test)]
mod tests {
    use kernelsmith_context::CacheConfig;

    use super::*;

    #[test]
    fn a_report_with_cached_modules_equals_one_that_is_serialised_whole() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(
            Some(&CacheConfig { folder: folder.path().into(), max_bytes: 1 << 30 }),
            "test",
        );
        let entries_after = |report: &Report| {
            let modules = ModulesJson::of(&Vec::from_iter(&report.modules), &store, Threads(2));
            assert_eq!(
                to_json(report, &modules.unwrap()).unwrap(),
                serde_json::to_vec(report).unwrap()
            );
            store.usage().0
        };
        let stored = include_str!("../../../fixtures/formats/v1/kernelsmith-report.json");
        let mut report: Report = serde_json::from_str(stored).unwrap();
        let count = report.modules.len();
        assert_eq!(entries_after(&report), count);
        report.baseline = Some("baseline.toml".to_owned());
        assert_eq!(entries_after(&report), count);
        report.modules[0].images[0].kernels[0].registers = Some(201);
        assert_eq!(entries_after(&report), count + 1);
    }
}
