//! Compiles a file in shards of a few kernels, which run in parallel and are cached one by one.
//!
//! A shard is the preprocessed file without the functions that its kernels cannot reach, or a
//! [slice](kernelsmith_shards::slices) of that. The shards' PTX is merged and assembled once. Messages come from a syntax
//! check of the whole file, against which the shards are [proved](proof). On any [`Unshardable`], the
//! file is compiled whole. A linked source's stub comes from that check too, so no host code is from a shard.

#[cfg(feature = "fuzz")]
pub mod fuzz;
mod merge;
mod route;
mod shard;
mod syntax_check;

use kernelsmith_exec::Worker;
use kernelsmith_model::{Blob, Kernel, Result};
use kernelsmith_shards::assign::{self, Selection};
use kernelsmith_shards::graph::Graph;
use kernelsmith_shards::reach::Reach;
use kernelsmith_shards::rewrite::Rewriter;
use kernelsmith_shards::tokens::Tokens;
use kernelsmith_shards::unshardable::{ShardingError, Unshardable, why_whole};
use kernelsmith_shards::work::Work;
use kernelsmith_shards::{items, proof, screen, work};

use self::merge::Merged;
pub(crate) use self::route::Route;
use self::shard::Shard;
use self::syntax_check::{SyntaxCheck, WholeFile};
use crate::nvcc::Nvcc;

const TOO_SMALL: &str = "it has too little work to gain from shards";
/// Through all of nvcc's passes. With Thrust's headers, even a light file takes eight seconds.
const HEADER_BYTES_PER_MILLISECOND: u64 = 1_500;

pub(crate) struct PreprocessedFile<'a> {
    pub text: &'a str,
    pub(crate) is_utf8: bool,
    /// The code depends on its line numbers.
    pub lines_matter: bool,
}

pub(crate) struct Sharded {
    pub module: Merged,
    /// That of the whole file, if it is linked.
    pub stub: Blob,
    pub module_id: String,
    /// That of the whole file.
    pub device_code: String,
}

/// `None` if the file is to be compiled whole.
pub(crate) fn compile(
    nvcc: &Nvcc<'_>,
    route: &Route<'_>,
    file: &PreprocessedFile<'_>,
    worker: &Worker<'_>,
) -> Result<Option<Sharded>> {
    match in_shards(nvcc, route, file, worker) {
        Ok(sharded) => Ok(Some(sharded)),
        Err(ShardingError::Error(error)) => Err(error),
        Err(ShardingError::Unshardable(Unshardable(reason))) => {
            worker.log.remark(why_whole(&reason));
            Ok(None)
        }
    }
}

fn in_shards(
    nvcc: &Nvcc<'_>,
    route: &Route<'_>,
    file: &PreprocessedFile<'_>,
    worker: &Worker<'_>,
) -> Result<Sharded, ShardingError> {
    check_shardable(nvcc, file)?;
    let is_toolkit = |file: &str| nvcc.toolkit.installation.owns(file);
    if let Some(weight) = screen::weight(file.text, &is_toolkit)
        && weight <= assign::SMALL
    {
        // A file's size says little about its compile time, so let a slower one go first.
        let for_headers = file.text.len() as u64 / HEADER_BYTES_PER_MILLISECOND;
        worker.scheduling().go_last_if_short(weight / work::PER_MILLISECOND + for_headers);
        return Err(Unshardable::from(TOO_SMALL).into());
    }
    // The tokens are large, and are dropped before the shards' PTX is read.
    let (shards, whole) = compile_all(nvcc, route, &Tokens::read(file.text, &is_toolkit)?, worker)?;

    let finish = |worker: &Worker<'_>, shard: Shard| shard.finish(&whole, nvcc, worker);
    let mut pieces = Vec::new();
    let mut evidence = Vec::new();
    for finished in worker.each_by_value(shards, finish) {
        let (piece, of_piece) = finished?;
        pieces.push(piece);
        evidence.push(of_piece);
    }
    proof::check(&whole.meaning, &evidence)?;
    proof::check_stub(&String::from_utf8_lossy(&whole.stub), &whole.module_id, &evidence)?;
    let module = merge::merge(pieces, &whole.variables)?;
    if !have_same_symbols(&module.facts.kernels, &whole.kernels) {
        return Err(Unshardable::from("the shards do not give the file's kernels").into());
    }
    worker.log.remark(format!("compiled in {} shards", evidence.len()));
    worker.log.append(whole.record);
    let SyntaxCheck { stub, module_id, device_code, .. } = whole;
    Ok(Sharded { module, stub, module_id, device_code })
}

fn have_same_symbols(ours: &[Kernel], theirs: &[Kernel]) -> bool {
    ours.len() == theirs.len()
        && (0..ours.len()).all(|index| ours[index].symbol == theirs[index].symbol)
}

enum Task<'a> {
    SyntaxCheck,
    Shard(&'a Selection),
}

/// Compiles the shards and checks the whole file, side by side.
fn compile_all(
    nvcc: &Nvcc<'_>,
    route: &Route<'_>,
    tokens: &Tokens<'_>,
    worker: &Worker<'_>,
) -> Result<(Vec<Shard>, SyntaxCheck), ShardingError> {
    let items = items::find(tokens)?;
    let whole = WholeFile::new(nvcc, route, tokens.text);
    let selections = select(&Graph::new(tokens, &items), &whole, worker)?;

    let workspace = &worker.context().workspace;
    let name = |file: &str| nvcc.toolkit.installation.describe_file(workspace, file);
    let rewriter = Rewriter::new(tokens, &items, &name);
    let mut tasks = vec![Task::SyntaxCheck];
    let mut longest = 0;
    for selection in &selections {
        tasks.push(Task::Shard(selection));
        longest = longest.max(milliseconds(selection));
    }
    let weight = |task: &Task<'_>| match task {
        // It starts first, since its failure spares the rest.
        Task::SyntaxCheck => longest + 1,
        Task::Shard(selection) => milliseconds(selection),
    };
    let run = |worker: &Worker<'_>, task: &Task<'_>| match task {
        Task::SyntaxCheck => {
            whole.check(worker);
            None
        }
        Task::Shard(_) if whole.has_failed() => None,
        Task::Shard(selection) => Some(Shard::compile(&rewriter, selection, route, nvcc, worker)),
    };
    let results = worker.each(&tasks, weight, run);

    let check = whole.into_check(worker);
    let check = check.map_err(|error| ShardingError::of(error, "its syntax check failed"))?;
    let mut shards = Vec::new();
    for result in results {
        let Some(shard) = result else { continue };
        shards.push(shard?);
    }
    Ok((shards, check))
}

fn milliseconds(selection: &Selection) -> u64 {
    selection.weight / work::PER_MILLISECOND
}

/// Chooses the shards. Where that takes a template's instances, it waits for the syntax check.
fn select(
    graph: &Graph<'_>,
    whole: &WholeFile<'_>,
    worker: &Worker<'_>,
) -> Result<Vec<Selection>, Unshardable> {
    let reach = Reach::new(graph)?;
    let mut work = Work::estimate(graph);
    let mut selections = assign::shards(&reach, &work, graph.items.len());
    let has_slices = selections.iter().any(|selection| selection.slice.is_some());
    if (has_slices || (!selections.is_empty() && work.is_a_guess()))
        && let Ok(check) = whole.check(worker)
    {
        work.count(&check.kernels);
        work.fit(check.statements.unwrap_or_default());
        selections = assign::shards(&reach, &work, graph.items.len());
    }
    if !selections.is_empty() {
        Ok(selections)
    } else if assign::affordable(&work, &reach.joined()) < 2 {
        Err(TOO_SMALL.into())
    } else {
        Err("its kernels cannot be divided into parts that are worth it".into())
    }
}

fn check_shardable(nvcc: &Nvcc<'_>, file: &PreprocessedFile<'_>) -> Result<(), Unshardable> {
    if nvcc.toolkit.release < (13, 0) {
        Err("nvcc is older than 13.0".into())
    } else if nvcc.flags.is_relocatable() {
        Err("its device code is relocatable".into())
    } else if nvcc.keeps_lines {
        Err("it keeps line or debug information".into())
    } else if !file.is_utf8 {
        Err("it is not UTF-8".into())
    } else if file.lines_matter {
        Err("it uses `std::source_location` or `__builtin_LINE`".into())
    } else {
        Ok(())
    }
}
