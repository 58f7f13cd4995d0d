//! A build script that checks an archive which another build has made.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let report = kernelsmith::Build::new().file("libkernels.a").try_run()?;
    println!("{} kernels", report.kernels().count());
    Ok(())
}
