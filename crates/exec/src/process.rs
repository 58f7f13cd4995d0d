//! Runs one command until it exits or times out, and leaves none of its processes behind.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::{self, Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{io, thread};

use kernelsmith_model::SortedMap;

use crate::capture::Capture;
use crate::command::{Command, Route};
use crate::tree::Tree;

/// How often a running command is looked at.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

/// How a command ended, and what it printed.
#[derive(Debug)]
pub struct Output {
    /// `None` if the command was killed at the time limit, or by its watcher.
    pub status: Option<ExitStatus>,
    /// Both streams, in the order in which they were written.
    pub text: String,
    /// `false` if the output was so long that the middle of `text` was dropped.
    pub is_complete: bool,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    /// Whether the command, or a child of it, seems to have run out of memory or met the OOM
    /// killer.
    pub(crate) fn ran_out_of_memory(&self) -> bool {
        const SIGNS: &[&str] =
            &["SIGKILL", "exit status: 137", "Killed", "signal 9", "out of memory", "bad_alloc"];
        const LAST_LINES: usize = 10;
        let has_sign = |text: &str| SIGNS.iter().any(|sign| text.contains(*sign));
        let mut lines = self.text.lines();
        for _ in 0..LAST_LINES {
            if has_sign(lines.next_back().unwrap_or_default()) {
                return true;
            }
        }
        self.status.is_some_and(|status| has_sign(&status.to_string()))
    }
}

pub(crate) struct Surroundings<'a> {
    pub root: &'a Path,
    pub scratch: &'a Path,
    pub env: &'a SortedMap<String, OsString>,
    pub time_limit: Option<Duration>,
}

/// What the watcher of a running command decides.
#[derive(PartialEq)]
pub(crate) enum Verdict {
    Continue,
    Stop,
}

/// `watch` is called with the process's id for as long as it runs.
pub(crate) fn run(
    command: &Command,
    around: &Surroundings<'_>,
    watch: &mut dyn FnMut(u32) -> Verdict,
) -> io::Result<Output> {
    let capture = Capture::start()?;
    let stdout: Stdio = match &command.stdout {
        Some(file) => File::create(file)?.into(),
        None => capture.stream()?.into(),
    };

    let mut process = process::Command::new(&command.program);
    set_variables(&mut process, command, around);
    process
        .args(&command.args)
        .current_dir(command.folder.as_deref().unwrap_or(around.root))
        .stdin(Stdio::null())
        .stdout(stdout)
        .stderr(capture.stream()?);

    let (mut child, tree) = Tree::spawn(&mut process)?;
    let status = wait(&mut child, around.time_limit, watch)?;
    tree.end(status.is_none());
    let (text, is_complete) = capture.finish()?;
    Ok(Output { status, text, is_complete })
}

fn set_variables(process: &mut process::Command, command: &Command, around: &Surroundings<'_>) {
    for (name, value) in around.env {
        process.env(name, value);
    }
    // nvcc.exe does not quote the paths of its temporary files.
    let is_usable = cfg!(not(windows)) || !around.scratch.to_string_lossy().contains(' ');
    // A client may start sccache's server, which outlives our folder.
    if command.route == Route::Direct && is_usable {
        process
            .env("TMPDIR", around.scratch)
            .env("TMP", around.scratch)
            .env("TEMP", around.scratch);
    }
    // Messages are parsed, so they must be in English.
    process.env_remove("LC_ALL").env("LC_MESSAGES", "C").env("LANGUAGE", "C").env("VSLANG", "1033");
    for (name, value) in &command.env {
        process.env(name, value);
    }
    for name in command.hidden_variables {
        process.env_remove(*name);
    }
}

fn wait(
    child: &mut Child,
    limit: Option<Duration>,
    watch: &mut dyn FnMut(u32) -> Verdict,
) -> io::Result<Option<ExitStatus>> {
    let started = Instant::now();
    let mut next_look = WATCH_INTERVAL;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        let elapsed = started.elapsed();
        let is_due = elapsed > next_look;
        if is_due {
            next_look = elapsed + WATCH_INTERVAL;
        }
        if limit.is_some_and(|limit| elapsed > limit)
            || (is_due && watch(child.id()) == Verdict::Stop)
        {
            child.kill()?;
            child.wait()?;
            return Ok(None);
        }
        // A long command is seldom asked, since each time costs the busy cores a switch of tasks.
        thread::sleep((elapsed / 200).clamp(Duration::from_millis(1), WATCH_INTERVAL / 2));
    }
}
