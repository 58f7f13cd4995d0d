//! Runs the compiler: on one shard for its code, and on the whole file for its messages and the
//! list of its kernels.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::super::arguments::ArgumentsKey;
use super::super::tool_run::{self, ToolRun};
use super::super::{Arguments, Toolkit, declarations, front_end, messages};
use super::assign::Selection;
use super::meaning::Meaning;
use super::merge::ShardPtx;
use super::rewrite::Rewriter;
use super::{ShardingError, Unshardable, names};
use crate::backend::shared::moved_lines::MovedLines;
use crate::error::Result;
use crate::exec::{Blob, Digest, Record, Worker};
use crate::files;
use crate::inspect::declarations::cudafe;
use crate::inspect::preprocessed::LineMap;
use crate::model::{CompilerWarning, Kernel};

/// What a shard must not warn of: declarations that are unused, since another shard may use them, and
/// a slice's `if constexpr` in C++14.
const SUPPRESSED: &str = "--diag-suppress=177,550,2912";

/// The result of the syntax check of the whole file, as the user wrote it.
pub(super) struct SyntaxCheck {
    pub(super) module_id: String,
    pub(super) meaning: Meaning,
    warnings: Vec<CompilerWarning>,
    /// With their names alone, sorted by symbol.
    pub(super) kernels: Vec<Kernel>,
    pub(super) variables: Vec<String>,
    /// In the device code, once its templates are instantiated.
    pub(super) statements: Option<u64>,
    pub(super) record: Record,
}

/// A compiled shard, and the current line map of its text.
pub(super) struct Shard {
    key: Digest,
    cached: CachedShard,
    lines: LineMap,
}

/// A shard's cache entry. Its locations refer to the text that `lines` maps.
#[derive(Serialize, Deserialize)]
struct CachedShard {
    code: ShardCode,
    /// From [`Meaning::to_lines`].
    meaning: Blob,
    warnings: Vec<CompilerWarning>,
    lines: LineMap,
}

#[derive(Serialize, Deserialize)]
enum ShardCode {
    Ready(Box<Result<ShardPtx, Unshardable>>),
    /// The PTX's symbols still need the whole file's module id, which is in no shard's cache key.
    WithOwnId {
        with_lines: Blob,
        module_id: String,
    },
}

/// What one run of the front end gave.
struct Translation {
    ptx: String,
    module_id: String,
    /// The `.gpu` file, which may be abridged.
    device_code: String,
    warnings: Vec<CompilerWarning>,
}

/// All that a shard's code depends on, but for the tools.
#[derive(Hash)]
struct ShardKey<'a> {
    text: Digest,
    arguments: ArgumentsKey<'a>,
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
    pub(super) fn meaning(&self) -> Meaning {
        Meaning::from_lines(&String::from_utf8_lossy(&self.cached.meaning))
    }
}

#[derive(Clone, Copy)]
pub(super) struct ShardCompiler<'a> {
    pub(super) toolkit: &'a Toolkit,
    pub(super) arguments: &'a Arguments<'a>,
}

impl ShardCompiler<'_> {
    /// Parses a text and instantiates its templates, which takes a fraction of compiling it. The
    /// declarations are left beside `file`.
    pub(super) fn check(self, file: &Path, worker: &Worker<'_>) -> Result<SyntaxCheck> {
        let cicc = self.command(file, "--fdevice-syntax-only", &["stub.c"]);
        // The messages are logged only if the shards are used, since a whole compile repeats them.
        let check = || worker.steps().confirming(|| self.run(&cicc, worker), |_| true);
        let (checked, record) = worker.log.capture(check);
        let Translation { module_id, device_code, warnings, .. } = checked?;
        let meaning = Meaning::read(&device_code, &module_id);
        let headers = cudafe::abridge(&device_code);
        let kernels = cudafe::kernels(&headers);
        let variables = cudafe::variables(&headers).map(str::to_owned).collect();
        let statements = cudafe::statements(&headers);
        Ok(SyntaxCheck { module_id, meaning, warnings, kernels, variables, statements, record })
    }

    pub(super) fn shard(
        self,
        rewriter: &Rewriter<'_>,
        selection: &Selection,
        worker: &Worker<'_>,
    ) -> Result<Shard> {
        let (text, lines) = rewriter.key(selection);
        let module = &self.arguments.unit.name;
        let key = Digest::of(&ShardKey { text, arguments: self.arguments.key(), module });
        let cached = worker.steps().run(key, || {
            let text = rewriter.text(selection, self.toolkit.device_attribute(worker.context()));
            let file = worker.scratch.write("module.cup", text.as_bytes())?;
            // It has megabytes, and many shards wait for their compilers at once.
            drop(text);
            let mut cicc = self.command(&file, SUPPRESSED, &[]);
            cicc.command = cicc.command.quiet();
            let Translation { ptx, module_id, device_code, warnings } = self.run(&cicc, worker)?;
            let meaning = Meaning::read(&device_code, &module_id).to_lines().into();
            let code = if ptx.contains(&module_id) {
                ShardCode::WithOwnId { with_lines: ptx.into(), module_id }
            } else {
                ShardCode::Ready(Box::new(self.piece(&ptx, worker)?))
            };
            Ok(CachedShard { code, meaning, warnings, lines: lines.clone() })
        });
        Ok(Shard { key, cached: cached?, lines })
    }

    /// Gives the shard the whole file's symbols and the current line numbers.
    pub(super) fn finish(
        self,
        Shard { key, cached, lines }: Shard,
        whole: &SyntaxCheck,
        worker: &Worker<'_>,
    ) -> Result<ShardPtx, ShardingError> {
        let workspace = &worker.context().workspace;
        let moved = MovedLines { then: &cached.lines, now: &lines, workspace };
        for mut warning in cached.warnings {
            moved.update(&mut warning.location);
            if !whole.warnings.contains(&warning) {
                let reason = format!("a shard alone warns: {}", warning.message);
                return Err(Unshardable::from(reason).into());
            }
        }
        let mut piece = match cached.code {
            ShardCode::Ready(piece) => *piece,
            ShardCode::WithOwnId { with_lines, module_id } => {
                let key = RenamedKey {
                    shard: key,
                    ptx_with_lines: Digest::of_bytes(&with_lines),
                    module_id: &whole.module_id,
                };
                worker.steps().run(key, || {
                    let ptx = files::text(with_lines.to_vec());
                    match names::with_module_id(&ptx, &module_id, &whole.module_id) {
                        Ok(ptx) => self.piece(&ptx, worker),
                        Err(reason) => Ok(Err(reason)),
                    }
                })?
            }
        }?;
        moved.update(piece.facts.kernels.iter_mut().flat_map(Kernel::locations_mut));
        piece.located.note_move(moved);
        Ok(piece)
    }

    fn piece(self, with_lines: &str, worker: &Worker<'_>) -> Result<Result<ShardPtx, Unshardable>> {
        Ok(ShardPtx::new(with_lines, front_end::facts(self.toolkit, with_lines, worker)?))
    }

    /// Compiles `file` with `flag`. The files for the host are large, so only those with the extensions
    /// in `more` are kept.
    fn command(self, file: &Path, flag: &str, more: &[&str]) -> ToolRun {
        // cicc writes the module id only along with the files for the host compiler.
        let mut cicc = declarations::with_host_files(front_end::translation(self.arguments, file));
        cicc.command = cicc.command.args([flag, "--keep", "--keep-dir"]).args(file.parent());
        let extensions = ["ptx", "module_id", "gpu"].iter().chain(more);
        cicc.outputs = extensions.map(|it| file.with_extension(it)).collect();
        cicc.keeps_meaning = true;
        cicc
    }

    fn run(self, cicc: &ToolRun, worker: &Worker<'_>) -> Result<Translation> {
        let (ptx, printed) = cicc.translate(self.toolkit, self.arguments, worker)?;
        let device_code = cicc.outputs[0].with_extension("gpu");
        let module_id = tool_run::module_id(&device_code, worker)?;
        let device_code = worker.text_product(&device_code)?;
        Ok(Translation { ptx, module_id, device_code, warnings: messages::warnings(&printed) })
    }
}
