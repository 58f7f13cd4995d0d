//! Runs a SYCL kernel's SPIR-V through OpenCL, with no SYCL runtime.

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::program::Program;
use opencl3::svm::SvmVec;

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

use kernels::sycl::scale::{SCALE, SPIRV};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = *get_all_devices(CL_DEVICE_TYPE_ALL)?.first().ok_or("no OpenCL device")?;
    let context = Context::from_device(&Device::new(device))?;
    let queue = CommandQueue::create_default_with_properties(&context, 0, 0)?;
    let program = Program::create_and_build_from_il(&context, SPIRV.bytes, "")?;
    let kernel = Kernel::create(&program, SCALE.symbol)?;

    // Fine-grained shared virtual memory is what SYCL calls shared USM.
    let mut values = SvmVec::<f32>::allocate(&context, 4)?;
    assert!(values.is_fine_grained(), "this device needs its shared memory mapped first");
    values.copy_from_slice(&[1.0, 2.0, 3.0, 4.0]);
    // SAFETY: the arguments are the lambda's captures, and each work-item touches one value.
    unsafe {
        ExecuteKernel::new(&kernel)
            .set_arg_svm(values.as_mut_ptr())
            .set_arg(&2.5_f32)
            .set_global_work_size(values.len())
            .enqueue_nd_range(&queue)?
            .wait()?;
    }
    println!("{:?}", &values[..]);
    Ok(())
}
