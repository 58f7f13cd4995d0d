//! What the compilers write about the declarations of the fixtures.

use crate::vendor::{Recording, run};

pub const KERNELS: &str = "fixtures/bindings/kernels";
pub const CLANG: &str =
    "-S -emit-llvm -g -fstandalone-debug -O2 -Xclang -disable-llvm-passes -nogpulib -w";
pub const NVCC: &str = "nvcc -ptx -w -arch=sm_90 --keep-device-functions -x cu";

pub fn text(recording: Recording) -> String {
    String::from_utf8(recording.file).unwrap()
}

/// The C that nvcc's front end writes for `source`, with `questions` after it.
pub fn device_code(flags: &str, source: &str, questions: &str) -> String {
    // The front end writes only to regular files, so the others go beside `IN`.
    let files = "-Xcicc --gen_c_file_name,/mnt/runs/c -Xcicc --stub_file_name,/mnt/runs/stub \
                 -Xcicc --gen_device_file_name -Xcicc OUT";
    text(run(&format!("{NVCC} {flags} -include {source} IN -o /dev/null {files}"), questions))
}

pub fn debug_ptx(source: &str, questions: &str) -> String {
    text(run(&format!("{NVCC} -G -include {source} IN -o OUT"), questions))
}

/// What GCC makes with the options `gcc`.
pub fn host_code(gcc: &str, questions: &str) -> Vec<u8> {
    let flags = format!("-c -w -arch=sm_90 -Xcompiler {gcc} -x cu");
    run(&format!("nvcc {flags} -include {KERNELS}/launchers.cu IN -o OUT"), questions).file
}

pub fn hipcc(source: &str, is_host: bool, flags: &str, questions: &str) -> String {
    let only = if is_host { "--cuda-host-only" } else { "--genco --no-gpu-bundle-output" };
    let input = format!("-x hip -include {KERNELS}/{source} IN");
    text(run(&format!("hipcc {only} --offload-arch=gfx90a {flags} {input} -o OUT"), questions))
}

/// An input for each reader, for the fuzzer to start from.
pub fn samples() -> Vec<Vec<u8>> {
    let source = format!("{KERNELS}/echo.cu");
    let of_nvcc = device_code("", &source, "") + &debug_ptx(&source, "");
    vec![of_nvcc.into(), hipcc("echo.cu", false, CLANG, "").into(), host_code("-gdwarf-4", "")]
}
