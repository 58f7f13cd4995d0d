//! nvcc's view of a source, in the flags that clang takes.

use std::path::Path;

use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::Result;

use crate::nvcc::Nvcc;
use crate::planned::Tool;

/// The preprocessor's options that take a value.
const OPTIONS: [&str; 7] = ["-I", "-D", "-U", "-isystem", "-iquote", "-include", "-std="];

/// How the values start that only make sense to nvcc. clang has its own in their place.
const ONLY_FOR_NVCC: [&str; 6] =
    ["__CUDACC", "__NVCC", "__CUDA_ARCH", "__CUDA_API_VER", "CUDA_DOUBLE_MATH", "cuda_runtime.h"];

/// nvcc's flags have many spellings and sources, so they are taken from its preprocessor's command.
pub(crate) fn command(nvcc: &Nvcc<'_>, worker: &Worker<'_>) -> Result<Command> {
    let run = nvcc.preprocessing(worker)?;
    let Some(preprocessor) = run.command(Tool::Preprocessor) else {
        return Err(worker.bad_output("nvcc would not preprocess"));
    };
    let headers = nvcc.toolkit.installation.include_dirs.first();
    let home = headers.map(Path::new).and_then(Path::parent);
    Ok(Command::new("clang++")
        .args(["-x", "cuda", "--cuda-host-only", "-nocudalib", "-Wno-unknown-cuda-version"])
        .arg(format!("--cuda-gpu-arch={}", nvcc.architecture))
        .args(home.map(|home| format!("--cuda-path={}", home.display())))
        .args(for_clang(&preprocessor.arguments)))
}

fn for_clang(preprocessor: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut words = preprocessor.iter();
    while let Some(word) = words.next() {
        let split = OPTIONS.iter().find_map(|&option| Some((option, word.strip_prefix(option)?)));
        let Some((option, attached)) = split else { continue };
        let value =
            if attached.is_empty() { words.next().map_or("", String::as_str) } else { attached };
        if !ONLY_FOR_NVCC.iter().any(|&own| value.starts_with(own)) {
            kept.push(format!("{option}{value}"));
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_user_s_preprocessor_flags_stay_in_order_and_nvcc_s_own_go() {
        let words = "gcc -std=c++17 -D__CUDA_ARCH__=900 -E -x c++ -D__CUDACC__ -Ia -isystem b \
                     -D X=1 -U __CUDA_NO_HALF_OPERATORS__ -include cuda_runtime.h -include c.h -m64 k.cu";
        let words: Vec<_> = words.split(' ').map(String::from).collect();
        assert_eq!(
            super::for_clang(&words).join(" "),
            "-std=c++17 -Ia -isystemb -DX=1 -U__CUDA_NO_HALF_OPERATORS__ -includec.h"
        );
    }
}
