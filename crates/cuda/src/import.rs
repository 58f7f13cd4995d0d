//! Reads precompiled PTX, cubins and fatbins.

use kernelsmith_backend::Artifact;
use kernelsmith_inspect::Malformed;
use kernelsmith_model::text::without_bom;
use kernelsmith_model::{Blob, Figure, Format, Image, Target, Unread};
use kernelsmith_nvidia::fatbin::{self, Kind};
use kernelsmith_nvidia::{cubin, imports, ptx};

pub(crate) fn import(format: Format, bytes: Blob) -> Result<Vec<Artifact>, Malformed> {
    match format {
        Format::Ptx => Ok(vec![of_ptx(&bytes)?]),
        Format::Cubin => Ok(vec![of_cubin(bytes)?]),
        _ => of_fatbin(bytes),
    }
}

fn of_ptx(bytes: &[u8]) -> Result<Artifact, Malformed> {
    let text = str::from_utf8(bytes).map_err(Malformed::new)?;
    let text = without_bom(text).trim_end_matches('\0');
    if text.contains('\0') {
        return Err(Malformed::new("it holds a NUL"));
    }
    let module = ptx::read(&text.replace('\r', ""), &is_toolkit)?;
    let target = module.target.ok_or_else(|| Malformed::new("it has no `.target`"))?;
    let undefined_symbols = imports::of_ptx(&module);
    let image = Image {
        undefined_symbols,
        ..Image::new(Target::Cuda(target.ptx()), Format::Ptx, module.kernels)
    };
    Ok(Artifact { image, bytes: text.to_owned().into() })
}

/// Whether a path on another machine is in a layout that only toolkits and compilers have. A project
/// may well have an `include` or a `cuda/include` of its own.
fn is_toolkit(path: &str) -> bool {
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

fn of_cubin(bytes: Blob) -> Result<Artifact, Malformed> {
    let cubin = cubin::read(&bytes)?;
    let may_hide_frames = cubin.may_hide_stack_frames();
    let mut image = Image::new(Target::Cuda(cubin.target), Format::Cubin, cubin.kernels);
    image.undefined_symbols = imports::of_cubin(&bytes);
    if may_hide_frames {
        let reason = "a kernel calls functions, whose recursion no cubin records";
        image.unread.push(Unread::new(Figure::DynamicStack, reason));
    } else {
        for kernel in &mut image.kernels {
            if !kernel.may_use_local_memory() {
                kernel.loop_accesses = Some(0);
            }
        }
    }
    Ok(Artifact { image, bytes })
}

/// The fatbin's image, and one image for each of its uncompressed entries.
fn of_fatbin(bytes: Blob) -> Result<Vec<Artifact>, Malformed> {
    let entries = fatbin::read(&bytes)?;
    let mut parts = Vec::<Artifact>::new();
    for entry in &entries {
        let part = match (entry.kind, entry.bytes) {
            (Kind::Cubin, Some(bytes)) => of_cubin(bytes.to_vec().into())?,
            (Kind::Ptx, Some(bytes)) => of_ptx(bytes)?,
            _ => continue,
        };
        // Concatenated fatbins have several entries for one target, whose names would collide.
        let Image { format, target, .. } = &part.image;
        if !parts.iter().any(|other| other.image.format == *format && other.image.target == *target)
        {
            parts.push(part);
        }
    }
    let mut image =
        Image::repackaging(Target::All, Format::Fatbin, parts.iter().map(|part| &part.image));
    // Compressed and duplicate entries were not read, and a denied rule must report that.
    if parts.len() < entries.len() {
        image.repackaged = false;
        image.kernels_unknown = image.kernels.is_empty();
    }
    parts.push(Artifact { image, bytes });
    Ok(parts)
}

#[cfg(test)]
mod tests {
    use kernelsmith_testing::vendor::run;

    use super::*;

    #[test]
    fn a_header_in_a_projects_include_folder_is_not_the_toolkits() {
        let source = "#include <cuda_fp16.h>
            extern \"C\" __global__ void halves(__half* p) { atomicAdd(p, p[1]); }
            #line 1 \"/home/me/app/include/load.cuh\"
            extern \"C\" __global__ void own(float* p) { asm(\"ld.f32 %0, [%1];\" : \"=f\"(p[1]) : \"l\"(p)); }";
        let ptx = run("nvcc -x cu -ptx -lineinfo -arch=sm_90 IN -o OUT", source).file;
        let kernels = of_ptx(&ptx).unwrap().image.kernels;
        let counts = kernels.iter().map(|it| (it.generic_accesses, it.unexcused_sites().count()));
        assert_eq!(counts.collect::<Vec<_>>(), [(Some(1), 0), (Some(1), 1)]);
    }

    #[test]
    fn ptx_with_a_bom_and_crlf_reads_as_it_does_without() {
        let ptx = kernelsmith_testing::nvcc::ptx_of("calls", "-arch=sm_90");
        let saved = of_ptx(format!("\u{feff}{}", ptx.replace('\n', "\r\n")).as_bytes()).unwrap();
        assert!(
            saved.bytes.starts_with(b"//")
                && saved.image.kernels.iter().any(|it| it.location.is_some())
        );
        assert_eq!(saved.image, of_ptx(ptx.as_bytes()).unwrap().image);
    }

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
