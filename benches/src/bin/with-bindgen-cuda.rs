//! A build script that uses `bindgen_cuda`, which stops at PTX.

use bindgen_cuda::Builder;

fn main() {
    let builder = kernelsmith_benches::FLAGS.into_iter().fold(Builder::default(), Builder::arg);
    builder.build_ptx().expect("it compiles");
}
