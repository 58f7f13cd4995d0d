//! One job: from the cache if all that it read is unchanged, else from its backend.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::Tools;
use crate::backend::shared::moved_lines::Located;
use crate::backend::shared::{defines, flags};
use crate::backend::{Compiled, Job};
use crate::config::Context;
use crate::error::Result;
use crate::exec::cache::{Inputs, Snapshot, Store};
use crate::exec::{Digest, Record, Worker};

/// How many lists of inputs are kept per job, for branches whose headers include different files.
const LISTS_KEPT: usize = 4;

pub(super) struct Runner<'a> {
    pub(super) context: &'a Context,
    pub(super) store: &'a Store,
    pub(super) snapshot: Snapshot<'a>,
    pub(super) dumping: bool,
}

pub(super) struct Made {
    pub(super) compiled: Compiled,
    pub(super) inputs: Inputs,
}

pub(super) struct Done {
    pub(super) result: Result<Made>,
    pub(super) record: Record,
    /// `None` if no code was generated.
    pub(super) took: Option<Duration>,
}

impl Runner<'_> {
    pub(super) fn run(&self, job: &Job<'_>, tools: &Tools, worker: &Worker<'_>) -> Done {
        let unit = job.unit;
        let flags = [unit.options.flags.as_slice(), &tools.ambient_flags].concat();
        let named = self.files_named_in(&flags);
        let digests = |files: &[String]| {
            files.iter().map(|file| self.snapshot.file(file).digest).collect::<Vec<_>>()
        };
        let identity = Digest::of(&(tools.identity, digests(&named)));
        let source = self.snapshot.file(&unit.source).digest;
        let key = Digest::of(&(
            identity,
            &unit.source,
            source,
            &unit.name,
            unit.kind,
            &unit.options,
            &job.targets,
            self.dumping,
        ));

        let lists: Vec<Inputs> = self.store.get(key).unwrap_or_default();
        if let Some((made, record)) = lists.iter().find_map(|inputs| self.look_up(key, inputs)) {
            return Done { result: Ok(made), record, took: None };
        }

        worker.assign(job.to_string(), identity);
        let started = Instant::now();
        let (result, record) = worker.log.capture(|| tools.toolchain.compile(job, worker));
        let took = (!worker.steps().all_were_cached()).then(|| started.elapsed());
        let result = result.map(|mut compiled| {
            for location in compiled.locations_mut() {
                location.file = self.context.workspace.tidy(&location.file);
            }
            let inputs = self.inputs(job, tools, &compiled, &flags, named);
            let made = Made { compiled, inputs };
            self.keep(key, lists, &made, &record);
            made
        });
        Done { result, record, took }
    }

    fn look_up(&self, key: Digest, inputs: &Inputs) -> Option<(Made, Record)> {
        let (compiled, record) =
            self.store.get(Digest::of(&(key, self.snapshot.fingerprint(inputs).digest)))?;
        self.snapshot.watch(inputs);
        Some((Made { compiled, inputs: inputs.clone() }, record))
    }

    fn keep(
        &self,
        key: Digest,
        mut lists: Vec<Inputs>,
        Made { compiled, inputs }: &Made,
        record: &Record,
    ) {
        self.snapshot.watch(inputs);
        let fingerprint = self.snapshot.fingerprint_afresh(inputs);
        if !fingerprint.is_settled {
            self.context.run_again_next_time();
        } else if inputs.is_reusable()
            && compiled.artifacts.iter().all(|it| it.image.unread.is_empty())
        {
            self.store.put(Digest::of(&(key, fingerprint.digest)), &(compiled, record));
            lists.retain(|older| older != inputs);
            lists.insert(0, inputs.clone());
            lists.truncate(LISTS_KEPT);
            self.store.put(key, &lists);
        }
    }

    /// Files that flags point to, as `--options-file=x` and `@x` do.
    fn files_named_in(&self, flags: &[String]) -> Vec<String> {
        let workspace = &self.context.workspace;
        let words = flags.iter().flat_map(|flag| flag.split(['=', ',', '@']));
        words
            .filter(|word| workspace.root.join(word).is_file())
            .map(|file| workspace.portable(file))
            .collect()
    }

    fn inputs(
        &self,
        job: &Job<'_>,
        tools: &Tools,
        compiled: &Compiled,
        flags: &[String],
        named: Vec<String>,
    ) -> Inputs {
        let Context { workspace, .. } = self.context;
        let options = &job.unit.options;
        let read = compiled
            .read
            .iter()
            .filter(|file| !defines::is_ours(file, workspace))
            .map(|file| workspace.portable(file));
        let read: BTreeSet<_> = read.chain(named).chain([job.unit.source.clone()]).collect();
        let searched =
            options.include.iter().chain(&tools.searched).map(|folder| workspace.portable(folder));
        let searched = searched
            .chain(flags::include_dirs(flags).into_iter().map(|folder| workspace.portable(folder)));
        let words: Vec<_> =
            flags.iter().chain(options.defines.values()).map(String::as_str).collect();
        Inputs::new(workspace, read, searched, |file| tools.toolchain.installation().owns(file))
            .with(compiled.names_checkout, &words.join(" "))
    }
}
