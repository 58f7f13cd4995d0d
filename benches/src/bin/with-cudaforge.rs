//! A build script that uses cudaforge, which stops at PTX.

fn main() -> cudaforge::Result<()> {
    let builder = cudaforge::KernelBuilder::new().source_dir("src");
    builder.args(kernelsmith_benches::FLAGS).build_ptx().map(drop)
}
