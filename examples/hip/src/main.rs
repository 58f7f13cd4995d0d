//! Prints what the build measured, and loads the bundle if this machine has an AMD GPU.

use std::error::Error;
use std::ffi::{CString, c_char, c_void};
use std::ptr::null_mut;

use libloading::Library;

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

use kernels::hip::saxpy::{BUNDLE, SAXPY};

type Handle = *mut c_void;
type LoadData = unsafe extern "C" fn(*mut Handle, *const u8) -> i32;
type GetFunction = unsafe extern "C" fn(*mut Handle, Handle, *const c_char) -> i32;

fn main() {
    for kernel in SAXPY.targets {
        if let (Some(registers), Some(occupancy)) = (kernel.registers, kernel.occupancy) {
            println!("{}: {registers} registers, {}% occupancy", kernel.target, occupancy.percent);
        }
    }
    match load() {
        Ok(()) => println!("`{}` is ready to launch", SAXPY.name),
        Err(why) => println!("not loaded: {why}"),
    }
}

fn load() -> Result<(), Box<dyn Error>> {
    let check =
        |call, status| if status == 0 { Ok(()) } else { Err(format!("{call} gave {status}")) };
    let mut module = null_mut();
    let mut function = null_mut();
    let symbol = CString::new(SAXPY.symbol)?;
    // SAFETY: the types are those of hip_runtime_api.h, and the bundle lives as long as the program.
    unsafe {
        let hip = Box::leak(Box::new(Library::new(libloading::library_filename("amdhip64"))?));
        let load_data = hip.get::<LoadData>(b"hipModuleLoadData")?;
        let get_function = hip.get::<GetFunction>(b"hipModuleGetFunction")?;
        check("hipModuleLoadData", load_data(&mut module, BUNDLE.bytes.as_ptr()))?;
        check("hipModuleGetFunction", get_function(&mut function, module, symbol.as_ptr()))?;
    }
    Ok(())
}
