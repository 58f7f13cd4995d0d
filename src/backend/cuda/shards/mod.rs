//! Compiles a file in shards of a few kernels, which run in parallel and are cached one by one.
//!
//! A shard is the preprocessed file without the functions that its kernels cannot reach, or a
//! [slice](slices) of that. The shards' PTX is merged and assembled once. Messages come from a syntax
//! check of the whole file, against which the shards are [proved](proof). On any [`Unshardable`], the
//! file is compiled whole.

mod assign;
mod brackets;
mod compile;
#[cfg(all(any(test, fuzzing), feature = "spirv"))]
pub(crate) mod fuzz;
mod graph;
mod items;
mod layout;
mod lowered;
pub(super) mod meaning;
mod merge;
mod names;
mod proof;
mod reach;
mod rewrite;
mod screen;
mod slices;
mod statics;
mod tokens;
mod work;

use std::path::PathBuf;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use self::assign::Selection;
use self::compile::{Shard, ShardCompiler, SyntaxCheck};
use self::graph::Graph;
pub(super) use self::merge::Merged;
use self::reach::Reach;
use self::rewrite::Rewriter;
use self::tokens::Tokens;
use self::work::Work;
use super::{Arguments, Toolkit, declarations};
use crate::error::{Error, Result};
use crate::exec::Worker;
use crate::model::ErrorCode;
use crate::plan::Kind;

const TOO_SMALL: &str = "it has too little work to gain from shards";

/// A preprocessed file.
pub(super) struct PreprocessedFile<'a> {
    pub(super) text: &'a str,
    pub(super) is_utf8: bool,
    /// The code depends on its line numbers.
    pub(super) lines_matter: bool,
}

/// Why a file is not compiled in shards.
#[derive(Debug, Serialize, Deserialize)]
struct Unshardable(String);

impl Unshardable {
    /// For a declaration, at token `start`, that would put its `static` variable in every shard.
    fn common_state(tokens: &Tokens<'_>, start: usize) -> Self {
        let token = tokens.list[start];
        let file = tokens.origins[token.origin].file;
        Self(format!("every shard would have the `static` variable below {file}:{}", token.line))
    }
}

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

enum ShardingError {
    Unshardable(Unshardable),
    /// An error that a whole compile would not fix, such as a full disk or a hang.
    Error(Error),
}

impl From<Unshardable> for ShardingError {
    fn from(reason: Unshardable) -> Self {
        Self::Unshardable(reason)
    }
}

impl From<Error> for ShardingError {
    fn from(error: Error) -> Self {
        if may_have_caused(&error) {
            Self::Unshardable("a shard failed".into())
        } else {
            Self::Error(error)
        }
    }
}

/// Whether sharding may have caused `error`, so that a whole compile might succeed.
pub(super) fn may_have_caused(error: &Error) -> bool {
    matches!(error.code(), ErrorCode::CompileFailed | ErrorCode::BadOutput)
}

pub(super) fn why_whole(reason: &str) -> String {
    format!("compiled whole: {reason}")
}

/// The file's PTX and facts, or `None` if it is to be compiled whole. Its declarations are left in
/// the files of [`declarations::STEM`].
pub(super) fn translate(
    toolkit: &Toolkit,
    arguments: &Arguments<'_>,
    source: &PreprocessedFile<'_>,
    worker: &Worker<'_>,
) -> Result<Option<Merged>> {
    match in_shards(ShardCompiler { toolkit, arguments }, source, worker) {
        Ok(module) => Ok(Some(module)),
        Err(ShardingError::Error(error)) => Err(error),
        Err(ShardingError::Unshardable(Unshardable(reason))) => {
            worker.log.remark(why_whole(&reason));
            Ok(None)
        }
    }
}

fn in_shards(
    compiler: ShardCompiler<'_>,
    source: &PreprocessedFile<'_>,
    worker: &Worker<'_>,
) -> Result<Merged, ShardingError> {
    let installation = &compiler.toolkit.installation;
    check_shardable(compiler, source)?;
    let is_toolkit = |file: &str| installation.owns(file);
    if let Some(weight @ ..=assign::SMALL) = screen::weight(source.text, &is_toolkit) {
        // A file's size says little about its compile time, so let a slower one go first.
        worker.scheduling().go_last(weight / work::PER_MILLISECOND);
        return Err(Unshardable::from(TOO_SMALL).into());
    }
    // The tokens are large, and are dropped before the shards' PTX is read.
    let (shards, whole) = compile_all(compiler, &Tokens::read(source.text, &is_toolkit)?, worker)?;
    let remark = format!("compiled in {} shards", shards.len());
    let mut pieces = Vec::new();
    let mut evidence = Vec::new();
    for shard in shards {
        let meaning = shard.meaning();
        let piece = compiler.finish(shard, &whole, worker)?;
        evidence.push(piece.evidence(meaning, &whole.module_id));
        pieces.push(piece);
    }
    proof::check(&whole.meaning, &evidence)?;
    let module = merge::merge(pieces, &whole.variables)?;
    let [ours, theirs] = [&module.facts.kernels, &whole.kernels].map(|all| all.iter());
    if !ours.map(|it| &it.symbol).eq(theirs.map(|it| &it.symbol)) {
        return Err(Unshardable::from("the shards do not give the file's kernels").into());
    }
    worker.log.remark(remark);
    worker.log.append(whole.record);
    Ok(module)
}

/// Compiles the shards and checks the whole file, side by side.
fn compile_all(
    compiler: ShardCompiler<'_>,
    tokens: &Tokens<'_>,
    worker: &Worker<'_>,
) -> Result<(Vec<Shard>, SyntaxCheck), ShardingError> {
    let items = items::find(tokens)?;
    let file =
        worker.scratch.write(&format!("{}.cup", declarations::STEM), tokens.text.as_bytes())?;
    let whole = WholeFile { compiler, file, check: OnceLock::new() };
    let selections = select(&Graph::new(tokens, &items), &whole, worker)?;

    let workspace = &worker.context().workspace;
    let name = |file: &str| compiler.toolkit.installation.describe_file(workspace, file);
    let rewriter = Rewriter::new(tokens, &items, &name);
    // Later tasks start first: the syntax check, whose failure spares the rest, and then heavy shards.
    let tasks: Vec<_> = selections.iter().map(Some).chain([None]).zip(0..).collect();
    let run = |worker: &Worker<'_>, (selection, _): &(Option<&Selection>, u64)| {
        if selection.is_none() {
            whole.check(worker);
        }
        let selection = selection.filter(|_| !whole.has_failed())?;
        Some(compiler.shard(&rewriter, selection, worker))
    };
    let shards = worker.each(&tasks, |(_, place)| *place, run);
    let whole = whole.into_check(worker)?;
    Ok((shards.into_iter().flatten().collect::<Result<_>>()?, whole))
}

/// Chooses the shards. Where that takes a template's instances, it waits for the syntax check.
fn select(
    graph: &Graph<'_>,
    whole: &WholeFile<'_>,
    worker: &Worker<'_>,
) -> Result<Vec<Selection>, Unshardable> {
    let (reach, mut work) = (Reach::new(graph)?, Work::estimate(graph));
    let mut selections = assign::shards(&reach, &work, graph.items.len());
    let has_slices = selections.iter().any(|it| it.slice.is_some());
    if (has_slices || !selections.is_empty() && work.is_a_guess())
        && let Ok(SyntaxCheck { kernels, statements, .. }) = whole.check(worker)
    {
        work.count(kernels);
        work.fit(statements.unwrap_or_default());
        selections = assign::shards(&reach, &work, graph.items.len());
    }
    match selections.len() {
        0 if assign::affordable(&work, &reach.joined()) < 2 => Err(TOO_SMALL.into()),
        0 => Err("its kernels cannot be divided into parts that are worth it".into()),
        _ => Ok(selections),
    }
}

fn check_shardable(
    ShardCompiler { toolkit, arguments }: ShardCompiler<'_>,
    source: &PreprocessedFile<'_>,
) -> Result<(), Unshardable> {
    if toolkit.release < (13, 0) {
        Err("nvcc is older than 13.0".into())
    } else if arguments.unit.kind == Kind::Linked || arguments.flags.is_relocatable() {
        Err("it is to be linked".into())
    } else if arguments.keeps_lines {
        Err("it keeps line or debug information".into())
    } else if !source.is_utf8 {
        Err("it is not UTF-8".into())
    } else if source.lines_matter {
        Err("it uses `std::source_location` or `__builtin_LINE`".into())
    } else {
        Ok(())
    }
}

/// The file as the user wrote it. Its syntax is checked once, by whoever needs that first.
struct WholeFile<'a> {
    compiler: ShardCompiler<'a>,
    file: PathBuf,
    check: OnceLock<Result<SyntaxCheck>>,
}

impl WholeFile<'_> {
    fn check(&self, worker: &Worker<'_>) -> &Result<SyntaxCheck> {
        self.check.get_or_init(|| self.compiler.check(&self.file, worker))
    }

    fn has_failed(&self) -> bool {
        self.check.get().is_some_and(Result::is_err)
    }

    fn into_check(self, worker: &Worker<'_>) -> Result<SyntaxCheck, ShardingError> {
        let Self { compiler, file, check } = self;
        check.into_inner().unwrap_or_else(|| compiler.check(&file, worker)).map_err(|error| {
            if may_have_caused(&error) {
                Unshardable::from("its syntax check failed").into()
            } else {
                ShardingError::Error(error)
            }
        })
    }
}

/// Gives `check` the graph of `text`, in which `GLOBAL` marks a kernel.
#[cfg(test)]
fn with_graph<T>(text: &str, check: impl FnOnce(&Graph<'_>) -> T) -> T {
    let text = text.replace("GLOBAL", "__attribute__((global))");
    let tokens = Tokens::read(&text, &|_| false).unwrap();
    check(&Graph::new(&tokens, &items::find(&tokens).unwrap()))
}
