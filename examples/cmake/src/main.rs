//! Calls a library that CMake builds. kernelsmith only checks its kernels.

use std::ffi::{CStr, c_char, c_int};

unsafe extern "C" {
    fn scale_all(values: *mut f32, factor: f32, count: c_int) -> *const c_char;
}

fn main() {
    let mut values = [1.0, 2.0, 3.0, 4.0];
    // SAFETY: the function reads and writes 4 elements, and returns null or a static string.
    let error =
        unsafe { scale_all(values.as_mut_ptr(), 2.0, 4).as_ref().map(|text| CStr::from_ptr(text)) };
    match error {
        None => println!("The doubles are {values:?}"),
        Some(error) => println!("The CUDA runtime says: {}", error.to_string_lossy()),
    }
}
