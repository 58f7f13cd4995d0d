//! Queries GPU drivers. They run in a child process, since a driver may crash on an image.

mod cuda;
mod hip;
mod vulkan;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use clap::{Args, ValueEnum};
use kernelsmith::{Figure, Image};
use serde::{Deserialize, Serialize};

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
    images: Vec<Image>,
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
    ask(api, &Question::default()).map(|(devices, _)| devices)
}

/// The name of the device, and an answer for each image.
pub(crate) fn load(
    api: Api,
    device: Option<&str>,
    images: &[&Image],
    out_dir: &Path,
) -> Result<(String, Vec<Answer>)> {
    let images = images.iter().copied().cloned().collect();
    let question = Question { device: device.map(str::to_owned), out_dir: out_dir.into(), images };
    ask(api, &question).map(|(devices, answers)| (devices.concat(), answers))
}

fn ask(api: Api, question: &Question) -> Result<(Vec<String>, Vec<Answer>)> {
    let folder = project::scratch()?;
    fs::write(folder.path().join(QUESTION), serde_json::to_vec(question)?)?;
    let mut child = Command::new(std::env::current_exe()?);
    child.args(["driver", api.name()]).arg(folder.path()).stdin(Stdio::null());
    let output = child.output().context("cannot start a process for the driver")?;

    let (mut devices, mut answers) = (Vec::new(), Vec::new());
    let lines = fs::read_to_string(folder.path().join(ANSWERS)).unwrap_or_default();
    for line in lines.lines().map_while(|line| serde_json::from_str(line).ok()) {
        match line {
            ChildMessage::Device(name) => devices.push(name),
            ChildMessage::Image(answer) => answers.push(answer),
            ChildMessage::Failed(why) => bail!(why),
        }
    }
    let next = question.images.get(answers.len());
    if devices.is_empty() || next.is_some() {
        let image = next.filter(|_| !devices.is_empty()).map(|image| format!(" on {}", image.file));
        let said = String::from_utf8_lossy(&output.stderr);
        bail!("the driver crashed{} ({})\n{said}", image.unwrap_or_default(), output.status);
    }
    Ok((devices, answers))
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
        self.answer(&question, say)
            .or_else(|error| say(ChildMessage::Failed(format!("{error:#}"))))?;
        Ok(Status::Passed)
    }

    /// If the question has no images to load, this lists the devices.
    fn answer(&self, question: &Question, say: impl Fn(ChildMessage) -> Result<()>) -> Result<()> {
        let driver = self.api.driver()?;
        let devices = driver.devices()?;
        let described = devices.iter().map(|(name, lack)| match lack {
            Some(lack) => format!("{name}, which {lack}"),
            None => name.clone(),
        });
        if devices.is_empty() {
            bail!("the driver finds no GPU");
        } else if question.images.is_empty() {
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
        for image in &question.images {
            let answer = device.load(image, fs::read(question.out_dir.join(&image.file))?);
            say(ChildMessage::Image(
                answer.unwrap_or_else(|error| Answer::Refused(format!("{error:#}"))),
            ))?;
        }
        Ok(())
    }
}
