//! Runs the compiler: on one shard for its code, and on the whole file for its messages.

use serde::{Deserialize, Serialize};

use super::super::{Arguments, Toolkit, front_end, messages};
use super::merge::Piece;
use super::rewrite::Rewriter;
use super::{Doubt, names};
use crate::error::Result;
use crate::exec::{Blob, Digest, Record, Worker};
use crate::files;
use crate::inspect::preprocessed::LineMap;
use crate::model::{CompilerWarning, Kernel};

/// What the front end says of the file as the user wrote it.
pub(super) struct Checked {
    module_id: String,
    warnings: Vec<CompilerWarning>,
    pub(super) record: Record,
}

/// A compiled shard, and the lines that its text has now.
pub(super) struct Shard {
    key: Digest,
    cached: Cached,
    lines: LineMap,
}

/// Its locations are those of the text that `lines` maps.
#[derive(Serialize, Deserialize)]
struct Cached {
    code: Code,
    warnings: Vec<CompilerWarning>,
    lines: LineMap,
}

#[derive(Serialize, Deserialize)]
enum Code {
    Ready(Result<Piece, Doubt>),
    /// Its symbols wait for the whole file's id, which is in no shard's key.
    WithOwnId {
        with_lines: Blob,
        module_id: String,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Compiler<'a> {
    pub(super) toolkit: &'a Toolkit,
    pub(super) arguments: &'a Arguments<'a>,
}

impl Compiler<'_> {
    /// Parses the text and instantiates its templates, which takes a fraction of compiling it.
    pub(super) fn check(self, text: &str, worker: &Worker<'_>) -> Result<Checked> {
        let (_, module_id) = self.run(text, "--fdevice-syntax-only", worker)?;
        let warnings = messages::warnings(&worker.printed());
        Ok(Checked { module_id, warnings, record: worker.take_record() })
    }

    pub(super) fn shard(
        self,
        rewriter: &Rewriter<'_>,
        kept: &[bool],
        worker: &Worker<'_>,
    ) -> Result<Shard> {
        let (code, lines) = rewriter.key(kept);
        let key = Digest::of(&(code, self.arguments.key(), &self.arguments.unit.name));
        let cached = worker.step(key, || {
            // What a shard leaves unused, another may use.
            let (ptx, module_id) =
                self.run(&rewriter.text(kept), "--diag-suppress=177,550", worker)?;
            let warnings = messages::warnings(&worker.printed());
            worker.amend_output(|_| String::new());
            let code = if ptx.contains(&module_id) {
                Code::WithOwnId { with_lines: ptx.into(), module_id }
            } else {
                Code::Ready(self.piece(&ptx, worker)?)
            };
            Ok(Cached { code, warnings, lines: lines.clone() })
        });
        // Not even a failure's output is shown: the whole file's will be.
        worker.amend_output(|_| String::new());
        Ok(Shard { key, cached: cached?, lines })
    }

    /// The shard with the whole file's symbols and today's lines.
    pub(super) fn finish(
        self,
        Shard { key, cached, lines }: Shard,
        whole: &Checked,
        worker: &Worker<'_>,
    ) -> Result<Result<Piece, Doubt>> {
        let workspace = &worker.context().workspace;
        let carry = |file: &str, line| cached.lines.carry(&lines, &workspace.tidy(file), line);
        for mut warning in cached.warnings {
            if let Some(location) = &mut warning.location {
                location.line = carry(&location.file, location.line);
            }
            if !whole.warnings.contains(&warning) {
                return Ok(Err(format!("a shard alone warns: {}", warning.message).into()));
            }
        }
        let mut piece = match cached.code {
            Code::Ready(piece) => piece,
            Code::WithOwnId { with_lines, module_id } => {
                worker.step((key, Digest::of_bytes(&with_lines), &whole.module_id), || {
                    let ptx = files::text(with_lines.to_vec());
                    match names::with_module_id(&ptx, &module_id, &whole.module_id) {
                        Ok(ptx) => self.piece(&ptx, worker),
                        Err(doubt) => Ok(Err(doubt)),
                    }
                })?
            }
        };
        let kernels = piece.iter_mut().flat_map(|piece| &mut piece.facts.kernels);
        for location in kernels.flat_map(Kernel::locations_mut) {
            location.line = carry(&location.file, location.line);
        }
        Ok(piece)
    }

    fn piece(self, with_lines: &str, worker: &Worker<'_>) -> Result<Result<Piece, Doubt>> {
        Ok(Piece::new(with_lines, front_end::facts(self.toolkit, with_lines, worker)?))
    }

    /// The text's PTX, and its module id.
    fn run(self, text: &str, flag: &str, worker: &Worker<'_>) -> Result<(String, String)> {
        let file = worker.write("module.cup", text.as_bytes())?;
        let beside = |extension| file.with_extension(extension);
        let mut command = front_end::translation(self.arguments, &file, &beside("ptx"));
        // The id is only written along with the files for the host compiler.
        for (option, extension) in [("gen_c", "c"), ("stub", "stub.c"), ("gen_device", "gpu")] {
            let option = format!("--{option}_file_name,\"{}\"", beside(extension).display());
            command = command.args(["-Xcicc", &option]);
        }
        worker.run(&command.args([flag, "--keep", "--keep-dir"]).arg(worker.scratch()?))?;
        let read = |extension| worker.product(&beside(extension)).map(files::text);
        Ok((read("ptx")?, read("module_id")?.trim().to_owned()))
    }
}
