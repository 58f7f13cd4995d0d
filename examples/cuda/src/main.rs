//! Prints the embedded kernels with their figures, and launches one if there is a GPU.

use std::error::Error;
use std::sync::Arc;

use cudarc::driver::{CudaContext, LaunchConfig, sys};

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

fn main() -> Result<(), Box<dyn Error>> {
    for module in kernels::MODULES {
        println!("{}::{}", module.backend, module.name);
        for image in module.images {
            println!("  {} for {}, {} bytes", image.format, image.target, image.bytes.len());
            image.kernels.iter().for_each(print_figures);
        }
    }
    // SAFETY: this only tries to open the driver's library.
    let has_driver = unsafe { sys::is_culib_present() };
    match has_driver.then(|| CudaContext::new(0)) {
        Some(Ok(context)) => launch(&context)?,
        Some(Err(error)) => println!("Nothing is launched: {}", kernels::LoadError::from(error)),
        None => println!("Nothing is launched: there is no NVIDIA driver."),
    }
    Ok(())
}

fn print_figures(kernel: &kernels::Kernel) {
    if let (Some(registers), Some(spilled), Some(occupancy)) =
        (kernel.registers, kernel.spill_bytes, kernel.occupancy)
    {
        let name = kernel.name;
        let percent = occupancy.percent;
        let threads = occupancy.block_size;
        println!(
            "    {name}: {registers} registers, {spilled} bytes spilled, {percent}% occupancy at {threads} threads"
        );
    }
}

fn launch(context: &Arc<CudaContext>) -> Result<(), Box<dyn Error>> {
    use kernels::cuda::saxpy;

    let kernels = saxpy::Kernels::load(context)?;
    let stream = context.default_stream();
    let x = stream.clone_htod(&[1.0_f32, 2.0, 3.0, 4.0])?;
    let mut y = stream.clone_htod(&[10.0_f32; 4])?;
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: both arrays have 4 elements.
    unsafe { kernels.saxpy(&stream, config, 2.0, &x, &mut y, 4) }?;
    println!("On {}, 2x + y = {:?}", context.name()?, stream.clone_dtoh(&y)?);

    // What a refusal by the driver looks like: machine code for a GPU of another generation.
    let foreign =
        if context.compute_capability()?.0 == 7 { saxpy::CUBIN_SM_90 } else { saxpy::CUBIN_SM_75 };
    if let Err(error) = foreign.load(context) {
        println!("The cubin for {} alone gives {error}", foreign.target);
    }
    Ok(())
}
