//! The process in which RADV runs, so that a crash or a hang of it loses one result and no more.
//!
//! A build script has no other program to start, so the child is the script itself. It answers from
//! an initialiser, and exits before the script's `main` can run a second time.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::{Error, ErrorCode, Image, Result, impl_json, impl_stored, json};

use crate::spirv_meter::{self, ToolExit};
use crate::vulkan_driver::{Adapter, Gpu, Instance, Statistics};

/// Names the file of the question. The answers go beside it.
const QUESTION: &str = "KERNELSMITH_RADV_QUESTION";

static HAS_INITIALISER: AtomicBool = AtomicBool::new(false);

#[cfg(target_os = "linux")]
#[expect(
    unsafe_code,
    reason = "the loader calls what this section lists, with no arguments needed"
)]
#[unsafe(link_section = ".init_array")]
#[used]
static INITIALISER: extern "C" fn() = answer_if_asked;

#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "RADV runs on Linux alone"))]
extern "C" fn answer_if_asked() {
    HAS_INITIALISER.store(true, Ordering::Relaxed);
    #[expect(clippy::disallowed_methods, reason = "no build runs in the child")]
    if let Some(file) = std::env::var_os(QUESTION) {
        std::process::exit(answer(file.as_ref()).is_err().into());
    }
}

/// A driver, and the variables that make it pose as a GPU.
#[derive(Clone)]
pub(super) struct Setup {
    pub(super) library: PathBuf,
    pub(super) env: Vec<(String, String)>,
    /// The part of the GPU's name that tells it from any real one.
    pub(super) family: String,
}

impl_stored!(Setup { library, env, family });

struct Question {
    setup: Setup,
    /// The image, with the kernels to compile, and the file of its bytes.
    work: Option<(Image, PathBuf)>,
}

impl_json!(Question { setup, work });

/// The child writes a line for each, so a crash shows how far it got.
pub(super) enum Answer {
    Opened { driver: String, minor_version: u32 },
    Compiled { statistics: Option<Statistics> },
    Refused { why: String },
}

impl_json!(enum Answer tagged "answer" {
    Opened as "opened" { driver, minor_version },
    Compiled as "compiled" { statistics },
    Refused as "refused" { why },
});

/// The answers of one child.
pub(super) struct Reply {
    pub(super) answers: Vec<Answer>,
    /// How the child ended, if that was not well: "crashed (signal: 11)".
    pub(super) failure: Option<String>,
}

impl Setup {
    /// The first answer is about the device, and the others are about the kernels of `work`.
    pub(super) fn ask(&self, work: Option<(Image, PathBuf)>, worker: &Worker<'_>) -> Result<Reply> {
        let program = match std::env::current_exe() {
            Ok(program) if HAS_INITIALISER.load(Ordering::Relaxed) => program,
            _ => return Err(Error::new(ErrorCode::CompilerNotFound, "RADV runs on Linux alone")),
        };
        let question = json::to_string(&Question { setup: self.clone(), work });
        let file = worker.scratch.write("question.json", question.as_bytes())?;
        let answers = worker.scratch.write("question.answers", b"")?;
        let mut command = Command::new(program).env(QUESTION, file);
        for (name, value) in &self.env {
            command = command.env(name, value);
        }
        let failure = match spirv_meter::run_tool(&command, worker)? {
            ToolExit::Success(_) => None,
            ToolExit::Failure(why) => Some(why),
        };

        let lines = fs::read_to_string(&answers).map_err(Error::io("read", &answers))?;
        let mut answers = Vec::new();
        for line in lines.lines() {
            // A crash may have cut the last line short.
            let Ok(answer) = json::parse(line) else { break };
            answers.push(answer);
        }
        Ok(Reply { answers, failure })
    }

    /// In the child.
    fn open(&self) -> Result<(Gpu, Adapter), AnyError> {
        let instance = Instance::of_driver(&self.library)?;
        for adapter in instance.adapters()? {
            if adapter.name.to_lowercase().contains(&self.family) {
                return Ok((instance.open(&adapter)?, adapter));
            }
        }
        Err("it offers no such GPU".into())
    }
}

type AnyError = Box<dyn std::error::Error>;

fn answer(file: &Path) -> Result<(), AnyError> {
    let Question { setup, work } = json::parse(&fs::read_to_string(file)?)?;
    let answers = File::create(file.with_extension("answers"))?;
    let say = |answer: Answer| writeln!(&answers, "{}", json::to_string(&answer));
    let (gpu, adapter) = match setup.open() {
        Ok(opened) => opened,
        Err(why) => return Ok(say(Answer::Refused { why: why.to_string() })?),
    };
    say(Answer::Opened { driver: adapter.driver, minor_version: adapter.minor_version })?;
    let Some((image, file)) = work else { return Ok(()) };
    let bytes = fs::read(file)?;
    for kernel in &image.kernels {
        say(match gpu.compile(&image, &bytes, kernel) {
            Ok(statistics) => Answer::Compiled { statistics },
            Err(why) => Answer::Refused { why: why.to_string() },
        })?;
    }
    Ok(())
}
