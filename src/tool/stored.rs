//! Reads the reports and baselines that builds write.

use std::path::Path;

use kernelsmith_context::files;
use kernelsmith_model::text::without_bom;
use kernelsmith_model::{Error, ErrorCode, Report, Result, impl_json, json, limits};

use super::newer_report;

/// Reads a report's JSON.
///
/// A later kernelsmith may have written rules, figures or backends that this one does not know.
/// Those parts are left out, and [`Report::notices`] says so. A denied finding that is left out
/// becomes one of [`Report::errors`].
///
/// # Errors
///
/// If the file cannot be read, is not a report, or has a schema other than [`Report::SCHEMA`].
pub fn read_report(path: impl AsRef<Path>) -> Result<Report> {
    struct Versioned {
        schema: u32,
    }
    impl_json!(Versioned { schema });

    let path = path.as_ref();
    let text = files::read_utf8(path, limits::PRODUCT_BYTES, ErrorCode::BadReport)?;
    let text = without_bom(&text);
    let refuse =
        |why: String| Error::new(ErrorCode::BadReport, format!("{} {why}", path.display()));
    let malformed = |why| refuse(format!("is not a kernelsmith report: {why}"));
    match json::parse(text).map_err(malformed)? {
        Versioned { schema: Report::SCHEMA } => newer_report::parse(text).map_err(malformed),
        Versioned { schema } => {
            let why = format!("has schema {schema}, and this version reads {}", Report::SCHEMA);
            Err(refuse(why).help("read it with the version of kernelsmith that wrote it"))
        }
    }
}
