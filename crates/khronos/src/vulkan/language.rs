//! What a file's name says about the shader in it.

use kernelsmith_config::plan::SHADER_STAGES;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ShaderLanguage {
    Glsl,
    Hlsl,
    Slang,
    Assembly,
}

impl ShaderLanguage {
    pub(super) fn of(path: &str) -> Self {
        match extensions(path).first().map(String::as_str) {
            Some("hlsl") => Self::Hlsl,
            Some("slang") => Self::Slang,
            Some("spvasm") => Self::Assembly,
            _ => Self::Glsl,
        }
    }
}

/// A file that names no stage is for compute.
pub(super) fn stage(path: &str) -> &'static str {
    named_stage(path).unwrap_or("comp")
}

/// `frag` for `blur.frag` and for `blur.frag.hlsl`.
pub(super) fn named_stage(path: &str) -> Option<&'static str> {
    for extension in extensions(path) {
        if let Some(stage) = SHADER_STAGES.iter().find(|stage| **stage == extension) {
            return Some(stage);
        }
    }
    None
}

/// The last two extensions of the file's name, last first, in lower case.
fn extensions(path: &str) -> Vec<String> {
    let mut name = path.rsplit_once('/').map_or(path, |(_, name)| name);
    let mut extensions = Vec::new();
    while extensions.len() < 2
        && let Some((stem, extension)) = name.rsplit_once('.')
    {
        extensions.push(extension.to_ascii_lowercase());
        name = stem;
    }
    extensions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stage_is_in_the_last_two_extensions() {
        let paths = ["a.FRAG", "a.vert.hlsl", "a.hlsl", "mesh.hlsl", "x.frag/a.glsl"];
        assert_eq!(paths.map(stage), ["frag", "vert", "comp", "comp", "comp"]);
    }
}
