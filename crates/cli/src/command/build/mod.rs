//! `build`: runs Cargo, and shows what its build scripts do meanwhile, which Cargo hides.

mod board;
mod screen;

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::Args;
use kernelsmith::report::ErrorCode;
use kernelsmith::tool;
use kernelsmith_model::protocol::Event;

use self::board::Board;
use self::screen::Screen;
use crate::Status;
use crate::project::{self, Events};

const TICK: Duration = Duration::from_millis(200);

#[derive(Args)]
pub(crate) struct Build {
    /// Arguments for `cargo build`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl Build {
    pub(super) fn run(self) -> Result<Status> {
        let scratch = project::scratch()?;
        let file = scratch.path().join("progress");
        let mut events = Events::follow(&file)?;
        let mut board = Board::default();
        let mut screen = Screen::new();

        let mut cargo = project::cargo("build");
        cargo.args(&self.arguments).env("KERNELSMITH_PROGRESS", &file).stderr(Stdio::piped());
        if screen.has_colour() {
            cargo.env("CARGO_TERM_COLOR", "always");
        }
        let mut cargo = cargo.spawn().context("cannot run cargo")?;
        let stderr = BufReader::new(cargo.stderr.take().expect("it is piped"));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            stderr.split(b'\n').map_while(Result::ok).try_for_each(|line| sender.send(line))
        });

        let mut reports = Vec::new();
        loop {
            let line = lines.recv_timeout(TICK);
            for event in &mut events {
                if let Event::Reported { file, .. } = &event {
                    reports.push(file.clone());
                }
                if let Some(news) = board.note(event, Instant::now()) {
                    screen.print(&news.to_string());
                }
            }
            match line {
                Ok(line) => screen.print(&String::from_utf8_lossy(&line)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            screen.show(&board.lines(Instant::now()));
        }
        screen.show(&[]);

        if cargo.wait()?.success() {
            return Ok(Status::Passed);
        }
        let reports = reports.iter().flat_map(tool::read_report);
        let errors: Vec<_> = reports.flat_map(|report| report.errors).collect();
        if errors.is_empty() || errors.iter().any(|error| error.code != ErrorCode::PolicyDenied) {
            bail!("`cargo build` failed");
        }
        Ok(Status::Findings)
    }
}
