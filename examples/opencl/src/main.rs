//! Runs a kernel from its SPIR-V, and again from its source, as a driver with no SPIR-V would.

use std::error::Error;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

use kernels::opencl::reverse::{OPENCL_TEXT, REVERSE, SPIRV};

fn main() -> Result<(), Box<dyn Error>> {
    let device = *get_all_devices(CL_DEVICE_TYPE_ALL)?.first().ok_or("no OpenCL device")?;
    let context = Context::from_device(&Device::new(device))?;

    let from_spirv = Program::create_and_build_from_il(&context, SPIRV.bytes, "")?;
    println!("SPIR-V: {:?}", run(&context, &from_spirv)?);
    let from_source = Program::create_and_build_from_source(&context, OPENCL_TEXT, "")?;
    println!("source: {:?}", run(&context, &from_source)?);
    Ok(())
}

fn run(context: &Context, program: &Program) -> Result<[f32; 8], Box<dyn Error>> {
    let queue = CommandQueue::create_default_with_properties(context, 0, 0)?;
    let kernel = Kernel::create(program, REVERSE.symbol)?;
    let [tile, ..] = REVERSE.targets[0].workgroup_size.ok_or("the kernel has no fixed size")?;
    let mut values = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0];
    let count = values.len();
    let host = values.as_mut_ptr().cast();
    // SAFETY: the kernel takes one buffer of floats, and each work-item touches one of them.
    unsafe {
        let buffer = Buffer::<f32>::create(context, CL_MEM_COPY_HOST_PTR, count, host)?;
        ExecuteKernel::new(&kernel)
            .set_arg(&buffer)
            .set_global_work_size(count)
            .set_local_work_size(tile as usize)
            .enqueue_nd_range(&queue)?;
        queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut values, &[])?;
    }
    Ok(values)
}
