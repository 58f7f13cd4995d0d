//! Reads the request that a tool has left for this build.

use std::path::{Path, PathBuf};

use kernelsmith_context::{Context, files, variables};
use kernelsmith_model::json::{self, JsonError};
use kernelsmith_model::protocol::{Request, Task};
use kernelsmith_model::{Error, ErrorCode, Result, impl_json, limits};

/// The part of a request that says whom it is for.
struct Envelope {
    root: PathBuf,
}

impl_json!(Envelope { root });

/// The task for the crate that is being built, if there is one.
pub(crate) fn task(context: &Context) -> Result<Option<Task>> {
    let Some(path) = context.env.path(&variables::REQUEST) else { return Ok(None) };
    let json = files::read_utf8(&path, limits::PRODUCT_BYTES, ErrorCode::InvalidConfig)?;
    parse(&json, &context.workspace.root).map_err(|why| {
        let title = format!("the request {} cannot be read: {why}", path.display());
        Error::new(ErrorCode::InvalidConfig, title)
            .help("use the same version of kernelsmith and of `cargo kernelsmith`")
    })
}

/// The variable reaches every crate of a Cargo build, so a request for another crate is ignored
/// whatever it asks.
fn parse(text: &str, root: &Path) -> Result<Option<Task>, JsonError> {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if real(&json::parse::<Envelope>(text)?.root) != real(root) {
        return Ok(None);
    }
    Ok(Some(json::parse::<Request>(text)?.task))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FUTURE: &str = r#"{"root": "/app", "task": "teleport"}"#;

    #[test]
    fn a_request_that_is_written_by_hand_is_obeyed() {
        let task = parse(r#"{"root": "/app", "task": "bless"}"#, "/app".as_ref());
        assert!(matches!(task, Ok(Some(Task::Bless))));
    }

    #[test]
    fn an_unknown_task_is_refused_by_its_crate_and_ignored_by_the_others() {
        assert!(
            parse(FUTURE, "/app".as_ref())
                .unwrap_err()
                .to_string()
                .starts_with("unknown task `teleport`")
        );
        assert!(matches!(parse(FUTURE, "/library".as_ref()), Ok(None)));
    }
}
