//! Shows the progress of a long build. A short build prints nothing.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use kernelsmith_model::protocol::Event;

use super::Events;
use crate::terminal;

const SILENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(200);

pub(super) struct Progress {
    events: Events,
    began: Instant,
    /// The newest status that has not been shown. Older ones are dropped.
    pending: Option<(String, String)>,
    /// The version of the request that was sent.
    request_version: u32,
    reported: Vec<Reported>,
}

/// A build that has ended.
struct Reported {
    root: PathBuf,
    file: PathBuf,
    protocol: u32,
}

/// Sends a status line, as a verb and the rest.
pub(super) type Statuses = Sender<(String, String)>;

impl Progress {
    pub(super) fn follow(file: &Path, request_version: u32) -> Result<Self> {
        let events = Events::follow(file)?;
        let began = Instant::now();
        Ok(Self { events, began, pending: None, request_version, reported: Vec::new() })
    }

    /// Runs `work`, and gives its result with the reports that the crate in `root` wrote meanwhile.
    pub(super) fn during<T>(
        mut self,
        root: &Path,
        work: impl FnOnce(&Statuses) -> T,
    ) -> Result<(T, Vec<PathBuf>)> {
        let (sender, statuses) = mpsc::channel();
        let result = thread::scope(|scope| {
            let progress = &mut self;
            scope.spawn(move || {
                loop {
                    match statuses.recv_timeout(TICK) {
                        Ok(status) => progress.pending = Some(status),
                        Err(RecvTimeoutError::Timeout) => {}
                        Err(RecvTimeoutError::Disconnected) => break,
                    }
                    progress.read_events();
                    progress.show();
                }
            });
            let sender = sender;
            work(&sender)
        });
        self.read_events();
        self.reported.retain(|build| super::is_same_folder(&build.root, root));
        // The first release would ignore the unknown parts of a request, and pass.
        ensure!(
            self.reported.iter().all(|build| build.protocol >= self.request_version),
            "the crate's kernelsmith is too old for this command: run `cargo update kernelsmith`"
        );
        Ok((result, self.reported.into_iter().map(|build| build.file).collect()))
    }

    fn read_events(&mut self) {
        for event in &mut self.events {
            match event {
                Event::Job { title, number, total, .. } => {
                    self.pending = Some(("Building".into(), format!("[{number}/{total}] {title}")));
                }
                Event::Reported { root, file, protocol, .. } => {
                    self.reported.push(Reported { root, file, protocol });
                }
                _ => {}
            }
        }
    }

    fn show(&mut self) {
        if let Some((verb, rest)) = self.pending.take_if(|_| self.began.elapsed() > SILENCE) {
            terminal::status(&verb, rest);
        }
    }
}
