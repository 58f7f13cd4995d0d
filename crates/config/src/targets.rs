//! Lists of targets, as users write them.

use std::fmt;

use kernelsmith_model::{ErrorCode, Result, Target};

use crate::mistakes::Mistakes;
use crate::written::{Origin, Written};

/// One element of a list of targets.
#[derive(Clone, Debug, PartialEq)]
pub enum TargetChoice {
    /// The GPUs of this machine.
    Native,
    Exactly(Target),
}

impl fmt::Display for TargetChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Native => f.write_str("native"),
            Self::Exactly(target) => target.fmt(f),
        }
    }
}

/// A list of targets that is not empty.
#[derive(Clone, Debug)]
pub struct TargetList(pub Vec<Written<TargetChoice>>);

impl TargetList {
    /// Each text may be a list itself, split by commas, semicolons or spaces.
    pub fn parse(texts: &[Written<String>], origin: &Origin) -> Result<Self> {
        let mut choices = Vec::new();
        let mut mistakes = Mistakes::default();
        for text in texts {
            for word in words(&text.value) {
                if word.eq_ignore_ascii_case("native") {
                    choices.push(text.with(TargetChoice::Native));
                } else if let Some(target) = mistakes.value_of(parse(&text.with(word.to_owned()))) {
                    choices.push(text.with(TargetChoice::Exactly(target)));
                }
            }
        }
        mistakes.finish()?;
        if choices.is_empty() {
            let error = origin.error(ErrorCode::NoTargets, "a list of targets is empty");
            return Err(
                error.help("name a target, or leave the backend out with `enabled = false`")
            );
        }
        Ok(Self(choices))
    }

    /// The targets other than `native`, which are known without probing for a GPU.
    pub fn exact(&self) -> impl Iterator<Item = &Target> {
        self.0.iter().filter_map(|choice| match &choice.value {
            TargetChoice::Exactly(target) => Some(target),
            TargetChoice::Native => None,
        })
    }
}

pub fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ';', ' ', '\t', '\r', '\n']).filter(|word| !word.is_empty())
}

pub fn parse(text: &Written<String>) -> Result<Target> {
    let why = match text.value.parse::<Target>() {
        Ok(target) => return Ok(target),
        Err(why) => why,
    };
    let help = match misspelt_sm(&text.value) {
        Some(target) => format!("did you mean `{target}`?"),
        None => "targets look like `sm_90`, `compute_80`, `gfx90a`, `spirv64`, `vulkan1.2`, \
                 `macos` or `native`"
            .to_owned(),
    };
    Err(text.origin.error(ErrorCode::BadTarget, why.to_string()).help(help))
}

/// The target that a text such as `sm-90` or `SM90` stands for.
fn misspelt_sm(text: &str) -> Option<Target> {
    if !text.starts_with('s') && !text.starts_with('S') {
        return None;
    }
    let first_digit = text.as_bytes().iter().position(u8::is_ascii_digit)?;
    text[first_digit..].parse().ok()
}
