//! Queries GPU drivers. Each image gets a child process, since a driver may crash or hang on it.

mod cuda;
mod hip;
mod vulkan;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, ValueEnum};
use kernelsmith::report::{Figure, Image};
use serde::{Deserialize, Serialize};
use wait_timeout::ChildExt;

use crate::{Status, project};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Api {
    Cuda,
    Hip,
    Vulkan,
}

/// What a driver says of one kernel.
pub(crate) type Figures = BTreeMap<Figure, u32>;

fn known(figures: impl IntoIterator<Item = (Figure, Option<u32>)>) -> Figures {
    figures.into_iter().filter_map(|(figure, value)| Some((figure, value?))).collect()
}

/// What a driver says of one image.
#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    /// The figures of each kernel, in the image's order.
    Loaded(Vec<Figures>),
    /// The image is not for this device, or not of a kind that can be probed.
    Unfit(String),
    Refused(String),
    /// The driver crashed or hung: "crashed (signal: 11)".
    Lost(String),
}

trait Driver {
    /// Each device's name, and why it cannot be probed, if so.
    fn devices(&self) -> Result<Vec<(String, Option<&'static str>)>>;

    fn open(&self, device: usize) -> Result<Box<dyn Device + '_>>;
}

trait Device {
    fn load(&self, image: &Image, bytes: Vec<u8>) -> Result<Answer>;
}

#[derive(Default, Serialize, Deserialize)]
struct Question {
    device: Option<String>,
    out_dir: PathBuf,
    image: Option<Image>,
    /// With no image, whether to open the chosen device and not to list all.
    chooses: bool,
}

/// The child process writes one message per line, so a crash shows how far it got.
#[derive(Serialize, Deserialize)]
enum ChildMessage {
    Device(String),
    Image(Answer),
    Failed(String),
}

impl Api {
    pub(crate) const ALL: [Self; 3] = [Self::Cuda, Self::Hip, Self::Vulkan];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Hip => "hip",
            Self::Vulkan => "vulkan",
        }
    }

    fn driver(self) -> Result<Box<dyn Driver>> {
        Ok(match self {
            Self::Cuda => Box::new(cuda::Cuda::load()?),
            Self::Hip => Box::new(hip::Hip::load()?),
            Self::Vulkan => Box::new(vulkan::Vulkan::load()?),
        })
    }
}

pub(crate) fn devices(api: Api) -> Result<Vec<String>> {
    ask(api, &Question::default(), Some(LISTING_LIMIT))?.into_devices()
}

/// The name of the device, and an answer for each image.
pub(crate) fn load(
    api: Api,
    device: Option<&str>,
    images: &[&Image],
    out_dir: &Path,
    time_limit: Option<Duration>,
) -> Result<(String, Vec<Answer>)> {
    let about = |image: Option<&Image>, time_limit| {
        let device = device.map(str::to_owned);
        let image = image.cloned();
        ask(api, &Question { device, out_dir: out_dir.into(), image, chooses: true }, time_limit)
    };
    let name = about(None, Some(LISTING_LIMIT))?.into_devices()?.concat();
    let mut answers = Vec::new();
    for &image in images {
        let reply = about(Some(image), time_limit)?;
        answers.push(reply.answer.unwrap_or(Answer::Lost(reply.ending)));
    }
    Ok((name, answers))
}

/// A wedged driver hangs even when it is only asked for its GPUs.
const LISTING_LIMIT: Duration = Duration::from_secs(60);

/// What one child said, and how it ended.
struct Reply {
    devices: Vec<String>,
    answer: Option<Answer>,
    ending: String,
}

impl Reply {
    fn into_devices(self) -> Result<Vec<String>> {
        ensure!(!self.devices.is_empty(), "the driver {}", self.ending);
        Ok(self.devices)
    }
}

fn ask(api: Api, question: &Question, time_limit: Option<Duration>) -> Result<Reply> {
    let folder = project::scratch()?;
    let log = folder.path().join("log");
    fs::write(folder.path().join(QUESTION), serde_json::to_vec(question)?)?;
    let mut child = Command::new(std::env::current_exe()?);
    child.args(["driver", api.name()]).arg(folder.path());
    child.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);
    let mut child = child.spawn().context("cannot start a process for the driver")?;
    let status = match time_limit {
        Some(limit) => child.wait_timeout(limit)?,
        None => Some(child.wait()?),
    };
    let ending = if let Some(status) = status {
        format!("crashed ({status})\n{}", String::from_utf8_lossy(&fs::read(log)?))
            .trim_end()
            .to_owned()
    } else {
        child.kill().and_then(|()| child.wait())?;
        format!("was stopped after {} s", time_limit.unwrap_or_default().as_secs())
    };

    let mut reply = Reply { devices: Vec::new(), answer: None, ending };
    let lines = fs::read_to_string(folder.path().join(ANSWERS)).unwrap_or_default();
    for line in lines.lines().map_while(|line| serde_json::from_str(line).ok()) {
        match line {
            ChildMessage::Device(name) => reply.devices.push(name),
            ChildMessage::Image(answer) => reply.answer = Some(answer),
            ChildMessage::Failed(why) => bail!(why),
        }
    }
    Ok(reply)
}

const QUESTION: &str = "question.json";
const ANSWERS: &str = "answers.jsonl";

/// The child process's side of [`ask`].
#[derive(Args)]
pub(crate) struct Child {
    api: Api,
    folder: PathBuf,
}

impl Child {
    pub(crate) fn run(self) -> Result<Status> {
        let question = serde_json::from_slice(&fs::read(self.folder.join(QUESTION))?)?;
        let answers = File::create(self.folder.join(ANSWERS))?;
        let say = |line: ChildMessage| Ok(writeln!(&answers, "{}", serde_json::to_string(&line)?)?);
        if let Err(error) = self.answer(&question, say) {
            say(ChildMessage::Failed(format!("{error:#}")))?;
        }
        Ok(Status::Passed)
    }

    fn answer(&self, question: &Question, say: impl Fn(ChildMessage) -> Result<()>) -> Result<()> {
        let driver = self.api.driver()?;
        let devices = driver.devices()?;
        let described = devices.iter().map(|(name, lack)| match lack {
            Some(lack) => format!("{name}, which {lack}"),
            None => name.clone(),
        });
        if devices.is_empty() {
            bail!("the driver finds no GPU");
        } else if !question.chooses {
            return described.map(ChildMessage::Device).try_for_each(say);
        }
        let wanted = question.device.as_deref().unwrap_or_default().to_lowercase();
        let is_wanted = |(name, lack): &(String, Option<_>)| {
            lack.is_none() && name.to_lowercase().contains(&wanted)
        };
        let chosen = devices.iter().position(is_wanted).ok_or_else(|| {
            anyhow!(
                "no suitable device; the driver has:\n  {}",
                described.collect::<Vec<_>>().join("\n  ")
            )
        })?;
        let device = driver.open(chosen)?;
        say(ChildMessage::Device(devices[chosen].0.clone()))?;
        if let Some(image) = &question.image {
            let answer = device.load(image, fs::read(question.out_dir.join(&image.file))?);
            say(ChildMessage::Image(
                answer.unwrap_or_else(|error| Answer::Refused(format!("{error:#}"))),
            ))?;
        }
        Ok(())
    }
}
