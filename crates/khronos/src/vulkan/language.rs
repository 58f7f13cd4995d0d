//! What a file's name says about the shader in it.

use kernelsmith_config::plan::SHADER_STAGES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ShaderLanguage {
    Glsl,
    Hlsl,
    Assembly,
}

impl ShaderLanguage {
    pub(super) fn of(path: &str) -> Self {
        match extensions(path).next().as_deref() {
            Some("hlsl") => Self::Hlsl,
            Some("spvasm") => Self::Assembly,
            _ => Self::Glsl,
        }
    }
}

/// `frag` for `blur.frag` and for `blur.frag.hlsl`. A file that names no stage is for compute.
pub(super) fn stage(path: &str) -> &'static str {
    let known = |extension: String| SHADER_STAGES.iter().find(|stage| **stage == extension);
    extensions(path).take(2).find_map(known).unwrap_or(&"comp")
}

/// The file name's extensions, last first, in lower case.
fn extensions(path: &str) -> impl Iterator<Item = String> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let extensions = name.split_once('.').into_iter().flat_map(|(_, rest)| rest.rsplit('.'));
    extensions.map(str::to_ascii_lowercase)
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
