//! Why a file is compiled whole.

use kernelsmith_model::{Error, ErrorCode, impl_binary};

/// A clause for the verbose log, such as "it is not UTF-8".
#[derive(Clone, Debug)]
pub struct Unshardable(pub String);

impl_binary!(Unshardable(_));

impl From<&str> for Unshardable {
    fn from(why: &str) -> Self {
        Self(why.to_owned())
    }
}

impl From<String> for Unshardable {
    fn from(why: String) -> Self {
        Self(why)
    }
}

pub enum ShardingError {
    Unshardable(Unshardable),
    /// An error that a whole compile would not fix, such as a full disk or a hang.
    Error(Error),
}

impl ShardingError {
    /// `reason` stands for `error` if a whole compile may do better.
    pub fn of(error: Error, reason: &str) -> Self {
        if may_have_caused(&error) { Self::Unshardable(reason.into()) } else { Self::Error(error) }
    }
}

impl From<Unshardable> for ShardingError {
    fn from(reason: Unshardable) -> Self {
        Self::Unshardable(reason)
    }
}

impl From<Error> for ShardingError {
    fn from(error: Error) -> Self {
        Self::of(error, "a shard failed")
    }
}

/// Whether sharding may have caused `error`, so that a whole compile might succeed.
pub fn may_have_caused(error: &Error) -> bool {
    matches!(error.code(), ErrorCode::CompileFailed | ErrorCode::BadOutput)
}

/// The remark for the log.
pub fn why_whole(reason: &str) -> String {
    format!("compiled whole: {reason}")
}
