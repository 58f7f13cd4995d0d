//! Compiles one shard, and fits its result to the whole file.

use kernelsmith_backend::moved_lines::MovedLines;
use kernelsmith_exec::Worker;
use kernelsmith_inspect::preprocessed::LineMap;
use kernelsmith_model::{Blob, CompilerWarning, Digest, Result, impl_binary};
use kernelsmith_shards::assign::Selection;
use kernelsmith_shards::meaning::Meaning;
use kernelsmith_shards::proof::Evidence;
use kernelsmith_shards::rewrite::Rewriter;
use kernelsmith_shards::unshardable::{ShardingError, Unshardable};
use kernelsmith_shards::{lowered, names};

use super::merge::ShardPtx;
use super::route::Route;
use super::syntax_check::SyntaxCheck;
use crate::nvcc::{FlagsKey, Nvcc};
use crate::{cicc, messages};

/// A compiled shard, and the current line map of its text.
pub(super) struct Shard {
    key: Digest,
    cached: CachedShard,
    lines: LineMap,
}

/// A shard's cache entry. Its locations refer to the text that `lines` maps.
struct CachedShard {
    code: ShardCode,
    /// From [`Meaning::to_lines`].
    meaning: Blob,
    warnings: Vec<CompilerWarning>,
    lines: LineMap,
}

impl_binary!(CachedShard { code, meaning, warnings, lines });

enum ShardCode {
    Read(Reading),
    /// The PTX's symbols still need the whole file's module id, which is in no shard's cache key.
    WithOwnId {
        with_lines: Blob,
        module_id: String,
    },
}

impl_binary!(enum ShardCode { Read(reading), WithOwnId { with_lines, module_id } });

/// What has come of reading a shard's PTX.
enum Reading {
    Mergeable(Box<ShardPtx>),
    Refused(Unshardable),
}

impl_binary!(
    enum Reading {
        Mergeable(ptx),
        Refused(reason),
    }
);

/// All that a shard's code depends on, but for the tools.
#[derive(Hash)]
struct ShardKey<'a> {
    text: Digest,
    flags: FlagsKey<'a>,
    route: Digest,
    /// Some symbols hold the module's name.
    module: &'a str,
}

/// For a shard's code with the whole file's symbols.
#[derive(Hash)]
struct RenamedKey<'a> {
    shard: Digest,
    ptx_with_lines: Digest,
    module_id: &'a str,
}

impl Shard {
    pub(super) fn compile(
        rewriter: &Rewriter<'_>,
        selection: &Selection,
        route: &Route<'_>,
        nvcc: &Nvcc<'_>,
        worker: &Worker<'_>,
    ) -> Result<Self> {
        let (text, lines) = rewriter.key(selection);
        let key = Digest::of(&ShardKey {
            text,
            flags: nvcc.key(),
            route: route.key(),
            module: &nvcc.unit.name,
        });
        let cached = worker.steps().run(key, || {
            let text = rewriter.text(selection, nvcc.toolkit.device_attribute(worker.context()));
            let cicc = route.shard(&text, nvcc, worker)?;
            // It has megabytes, and many shards wait for their compilers at once.
            drop(text);
            let mut translation = cicc.run(nvcc, worker)?;

            let ptx = translation.take_ptx(nvcc, worker)?;
            let warnings = messages::warnings(translation.printed());
            let module_id = translation.module_id;
            let meaning = lowered::meaning_of(&translation.device_code, &module_id).to_lines();
            let code = if ptx.contains(&module_id) {
                ShardCode::WithOwnId { with_lines: ptx.into(), module_id }
            } else {
                ShardCode::Read(read(&ptx, nvcc, worker)?)
            };
            Ok(CachedShard { code, meaning: meaning.into(), warnings, lines: lines.clone() })
        })?;
        Ok(Self { key, cached, lines })
    }

    /// Gives the shard the whole file's symbols and the current line numbers.
    pub(super) fn finish(
        self,
        whole: &SyntaxCheck,
        nvcc: &Nvcc<'_>,
        worker: &Worker<'_>,
    ) -> Result<(ShardPtx, Evidence), ShardingError> {
        let Self { key, cached, lines } = self;
        let workspace = &worker.context().workspace;
        let moved = MovedLines { then: &cached.lines, now: &lines, workspace };
        for mut warning in cached.warnings {
            if let Some(location) = &mut warning.location {
                moved.update(location);
            }
            if !whole.warnings.contains(&warning) {
                let reason = format!("a shard alone warns: {}", warning.message);
                return Err(Unshardable(reason).into());
            }
        }
        let reading = match cached.code {
            ShardCode::Read(reading) => reading,
            ShardCode::WithOwnId { with_lines, module_id } => {
                let key = RenamedKey {
                    shard: key,
                    ptx_with_lines: Digest::of_bytes(&with_lines),
                    module_id: &whole.module_id,
                };
                worker.steps().run(key, || {
                    let ptx = String::from_utf8_lossy(&with_lines);
                    match names::with_module_id(&ptx, &module_id, &whole.module_id) {
                        Ok(ptx) => read(&ptx, nvcc, worker),
                        Err(reason) => Ok(Reading::Refused(reason)),
                    }
                })?
            }
        };
        let mut piece = match reading {
            Reading::Mergeable(piece) => *piece,
            Reading::Refused(reason) => return Err(reason.into()),
        };
        for kernel in &mut piece.facts.kernels {
            for location in kernel.locations_mut() {
                moved.update(location);
            }
        }
        piece.located.note_move(moved);
        let meaning = Meaning::from_lines(&String::from_utf8_lossy(&cached.meaning));
        let evidence = piece.evidence(meaning, &whole.module_id);
        Ok((piece, evidence))
    }
}

fn read(with_lines: &str, nvcc: &Nvcc<'_>, worker: &Worker<'_>) -> Result<Reading> {
    let facts = cicc::read_facts(with_lines, nvcc, worker)?;
    Ok(match ShardPtx::new(with_lines, facts) {
        Ok(piece) => Reading::Mergeable(Box::new(piece)),
        Err(reason) => Reading::Refused(reason),
    })
}
