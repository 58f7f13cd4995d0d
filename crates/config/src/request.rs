//! Reads the request that a tool has left for this build.

use std::path::{Path, PathBuf};

use kernelsmith_context::{Context, files, variables};
use kernelsmith_model::protocol::{Request, Task};
use kernelsmith_model::{Error, ErrorCode, Result, limits};
use serde::Deserialize;

/// The part of a request that every version of the protocol has.
#[derive(Deserialize)]
struct Envelope {
    #[serde(default = "kernelsmith_model::protocol::first_version")]
    version: u32,
    root: PathBuf,
}

/// The task for the crate that is being built, if there is one.
pub(crate) fn task(context: &Context) -> Result<Option<Task>> {
    let Some(path) = context.env.path(&variables::REQUEST) else { return Ok(None) };
    let json = files::read_utf8(&path, limits::PRODUCT_BYTES, ErrorCode::InvalidConfig)?;
    parse(&json, &context.workspace.root).map_err(|why| {
        Error::new(ErrorCode::InvalidConfig, format!("the request {} {why}", path.display()))
            .help("use the same version of kernelsmith and of `cargo kernelsmith`")
    })
}

/// The variable reaches every crate of a Cargo build, so a request for another crate is ignored
/// whatever its version.
fn parse(json: &str, root: &Path) -> Result<Option<Task>, String> {
    let malformed = |why: serde_json::Error| format!("cannot be read: {why}");
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let envelope: Envelope = serde_json::from_str(json).map_err(malformed)?;
    if real(&envelope.root) != real(root) {
        return Ok(None);
    }
    if envelope.version > Request::VERSION {
        let theirs = envelope.version;
        let ours = Request::VERSION;
        return Err(format!("has version {theirs}, and this kernelsmith reads up to {ours}"));
    }
    serde_json::from_str(json).map(|request: Request| Some(request.task)).map_err(malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FUTURE: &str = r#"{"version": 99, "root": "/app", "task": "teleport"}"#;

    #[test]
    fn a_request_of_the_first_release_has_no_version_and_is_obeyed() {
        let task = parse(r#"{"root": "/app", "task": "bless"}"#, "/app".as_ref());
        assert!(matches!(task, Ok(Some(Task::Bless))));
    }

    #[test]
    fn a_newer_request_is_refused_by_its_crate_and_ignored_by_the_others() {
        assert!(parse(FUTURE, "/app".as_ref()).unwrap_err().starts_with("has version 99"));
        assert!(matches!(parse(FUTURE, "/library".as_ref()), Ok(None)));
    }
}
