//! Real output of the compilers, which both a reader's tests and the fuzzer start from.

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;

use crate::vendor::{ROOT, Recording, run};

/// The cubin of `fixtures/cuda/loops.cu`, and its listing.
pub fn sass_listing(target: &str) -> (Vec<u8>, String) {
    let cubin =
        run(&format!("nvcc -cubin -lineinfo -arch={target} fixtures/cuda/loops.cu -o OUT"), "")
            .file;
    let listing = run("nvdisasm --print-code --print-line-info-inline IN", &cubin).log;
    (cubin, listing)
}

/// The line of the fixture that ends in this comment.
pub fn line_of(comment: &str) -> u32 {
    let source = std::fs::read_to_string(format!("{ROOT}/fixtures/cuda/loops.cu")).unwrap();
    let mut lines = (1..).zip(source.lines());
    lines.find(|(_, line)| line.ends_with(comment)).unwrap().0
}

pub fn zebin(device: &str) -> Recording {
    let spirv =
        run("clang --target=spirv64 -cl-std=CL2.0 -O2 -c -o OUT fixtures/opencl/private.cl", "")
            .file;
    let flags = "--format zebin -output_no_suffix -output OUT";
    run(&format!("ocloc compile -spirv_input -file IN -device {device} {flags}"), spirv)
}

/// Apple's compiler does not run here, so LLVM writes the bitcode, from IR in Apple's form.
/// `scripts/corpus metal::` reads libraries that Apple built.
pub fn metallib() -> Vec<u8> {
    let bitcode =
        run("clang -w --target=spirv64 -c -emit-llvm -o OUT fixtures/metal/sum.ll", "").file;
    let size = (bitcode.len() as u64).to_le_bytes();
    let list = [
        b"\x01\0\0\0\0\0\0\0NAME\x04\0sum\0OFFT\x18\0",
        &[0; 24][..],
        b"MDSZ\x08\0",
        &size,
        b"ENDT",
    ]
    .concat();
    let mut header = [&b"MTLB"[..], &[0; 84]].concat();
    // The offsets of the list and of the bitcode.
    header[24] = 88;
    header[72] = 88 + u8::try_from(list.len()).unwrap();
    [header, list, bitcode].concat()
}

pub fn host_object(target: &str) -> Vec<u8> {
    let source = "extern \"C\" { int elsewhere(); int count = 1; inline int shared() { return 2; }
            static int own() { return 3; } int a_launcher() { return shared() + own() + elsewhere(); } }";
    let line = format!("clang++ --target={target} -ffunction-sections -c -x c++ IN -o OUT");
    run(&line, source).file
}

/// `fixtures/cuda/address_space.cu` for three targets, each compressed.
pub fn cuda_object() -> Vec<u8> {
    let targets = "-gencode arch=compute_90a,code=sm_90a -gencode arch=compute_100f,code=sm_100f \
                   -gencode arch=compute_80,code=compute_80";
    let flags = "-c -Xfatbin -compress-all";
    run(&format!("nvcc {flags} {targets} fixtures/cuda/address_space.cu -o OUT"), "").file
}

/// An archive in GNU's form, with every name in the table of long ones.
pub fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
    let member = |name: &str, bytes: &[u8]| {
        let header = format!("{name:48}{:<10}`\n", bytes.len());
        [header.as_bytes(), bytes, &b"\n"[..bytes.len() % 2]].concat()
    };
    let mut names = String::new();
    let mut rest = Vec::new();
    for (name, bytes) in members {
        rest.extend(member(&format!("/{}", names.len()), bytes));
        names += &[name, "/\n"].concat();
    }
    [b"!<arch>\n".to_vec(), member("//", names.as_bytes()), rest].concat()
}

/// `bundle` in the first version of the compressed form, with zlib, which today's clang does not write.
pub fn compressed_bundle(bundle: &[u8]) -> Vec<u8> {
    let size = u32::try_from(bundle.len()).unwrap().to_le_bytes();
    let header = [&b"CCOB\x01\0\0\0"[..], &size, &[0; 8]].concat();
    let mut encoder = ZlibEncoder::new(header, Compression::fast());
    encoder.write_all(bundle).unwrap();
    encoder.finish().unwrap()
}
