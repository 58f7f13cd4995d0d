//! Tells the headers of a toolkit from those of a project, by their paths alone.

/// Whether a path on another machine is in a layout that only toolkits and compilers have. A project
/// may well have an `include` or a `cuda/include` of its own.
pub(super) fn is_toolkit(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']) {
        if !part.is_empty() {
            parts.push(part);
        }
    }
    let is_installed = match parts[..] {
        ["usr", "include" | "lib", ..] => true,
        ["usr", "local", root, "include", ..] | ["opt", root, "include", ..] => {
            root == "cuda" || root.starts_with("cuda-")
        }
        _ => false,
    };
    let starts_layout = |at: usize| match parts[at..] {
        ["targets", system, "include", ..] => system.contains("-linux") || system.contains("-qnx"),
        // How nvcc names its own headers, wherever it is.
        ["bin", "..", "include", ..]
        | ["nvidia gpu computing toolkit", "cuda", _, "include", ..]
        | ["site-packages" | "dist-packages", "nvidia", _, "include", ..]
        | ["lib" | "lib64", "clang", _, "include", ..]
        | ["msvc", _, "include", ..]
        | ["include", "c++" | "cccl", ..]
        | ["include", "cuda", "std", ..] => true,
        _ => false,
    };
    is_installed && path.starts_with('/') || (0..parts.len()).any(starts_layout)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn toolkits_are_known_by_their_layouts() {
        for path in [
            "/usr/local/cuda-12.4/include/cuda_fp16.hpp",
            "/usr/include/cuda_fp16.hpp",
            "/env/targets/sbsa-linux/include/mma.h",
            "/env/bin/..//include/mma.h",
            "/env/lib/python3.12/site-packages/nvidia/cu13/include/mma.h",
            "/llvm/lib/clang/22/include/__clang_cuda_math.h",
            r"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA\v12.4\include\mma.h",
        ] {
            assert!(is_toolkit(path), "{path}");
        }
        for path in
            ["/app/cuda/include/a.h", "/opt/app/include/a.h", "/app/targets/gpu/include/a.h"]
        {
            assert!(!is_toolkit(path), "{path}");
        }
    }
}
