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
    has_request: bool,
    reported: Vec<Reported>,
}

/// A build that has ended.
struct Reported {
    root: PathBuf,
    file: PathBuf,
    version: Option<String>,
}

/// Sends a status line, as a verb and the rest.
pub(super) type Statuses = Sender<(String, String)>;

impl Progress {
    pub(super) fn follow(file: &Path, has_request: bool) -> Result<Self> {
        let events = Events::follow(file)?;
        let began = Instant::now();
        Ok(Self { events, began, pending: None, has_request, reported: Vec::new() })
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
        if self.has_request {
            for build in &self.reported {
                check_fit(build.version.as_deref())?;
            }
        }
        Ok((result, self.reported.into_iter().map(|build| build.file).collect()))
    }

    fn read_events(&mut self) {
        for event in &mut self.events {
            match event {
                Event::Job { title, number, total, .. } => {
                    self.pending = Some(("Building".into(), format!("[{number}/{total}] {title}")));
                }
                Event::Reported { root, file, version } => {
                    self.reported.push(Reported { root, file, version });
                }
                _ => {}
            }
        }
    }

    fn show(&mut self) {
        if self.began.elapsed() > SILENCE
            && let Some((verb, rest)) = self.pending.take()
        {
            terminal::status(&verb, rest);
        }
    }
}

/// A build of another series of versions may have misread the request, or ignored a part of it.
fn check_fit(theirs: Option<&str>) -> Result<()> {
    const SERIES: &str =
        concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));
    ensure!(
        theirs.is_some_and(|version| version.starts_with(&format!("{SERIES}."))),
        "the crate has kernelsmith {}, and this command is for {SERIES}: \
         update the one that is older, with `cargo install cargo-kernelsmith` or in Cargo.toml",
        theirs.unwrap_or("0.1.1 or older")
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::check_fit;

    #[test]
    fn only_a_crate_of_the_command_s_own_series_fits() {
        assert!(check_fit(Some(env!("CARGO_PKG_VERSION"))).is_ok());
        assert!(check_fit(Some("99.0.0")).unwrap_err().to_string().contains("kernelsmith 99.0.0"));
        assert!(check_fit(None).is_err());
    }
}
