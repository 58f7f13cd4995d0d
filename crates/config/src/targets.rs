//! Lists of targets, as users write them.

use kernelsmith_model::{Error, ErrorCode, Result, Target};

use crate::{Origin, Written};

/// One element of a list of targets.
#[derive(Clone, Debug, PartialEq)]
pub enum TargetChoice {
    /// The GPUs of this machine.
    Native,
    Exactly(Target),
}

impl std::fmt::Display for TargetChoice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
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
        let words =
            texts.iter().flat_map(|text| words(&text.value).map(|word| text.with(word.to_owned())));
        let choices = Error::gather(words.map(|word| {
            if word.value.eq_ignore_ascii_case("native") {
                return Ok(word.with(TargetChoice::Native));
            }
            Ok(word.with(TargetChoice::Exactly(parse(&word)?)))
        }))?;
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
    text.value.parse::<Target>().map_err(|bad| {
        let digits = text.value.trim_start_matches(|c: char| !c.is_ascii_digit());
        let guess = digits.parse::<Target>().ok().filter(|_| text.value.starts_with(['s', 'S']));
        text.origin.error(ErrorCode::BadTarget, bad.to_string()).help(match guess {
            Some(target) => format!("did you mean `{target}`?"),
            None => "targets look like `sm_90`, `compute_80`, `gfx90a`, `spirv64`, `vulkan1.2`, \
                     `macos` or `native`"
                .to_owned(),
        })
    })
}
