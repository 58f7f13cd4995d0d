//! A build script that checks an archive of 1,000 kernels.

use std::fs;
use std::process::Command;

use crate::Result;
use crate::arena::{Arena, Timed};
use crate::table::{Comparison, in_rounds};

const FILES: usize = 10;
const KERNELS_PER_FILE: usize = 100;
const TEMPLATE: &str =
    "template <int N> __global__ void scale(float* x, const float* y, int count) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        x[i] = expf(x[i] * N) / y[i];
}
";

pub fn unchanged(arena: &Arena) -> Result {
    let root = arena.work.join("archive");
    fs::create_dir_all(&root)?;
    for file in 0..FILES {
        let numbers = file * KERNELS_PER_FILE..(file + 1) * KERNELS_PER_FILE;
        let instance =
            |n| format!("template __global__ void scale<{n}>(float*, const float*, int);\n");
        let instances: String = numbers.map(instance).collect();
        fs::write(root.join(format!("k{file}.cu")), format!("{TEMPLATE}{instances}"))?;
    }
    let make = "nvcc -c -arch=sm_90 *.cu && ar rcs libkernels.a *.o";
    Timed::wall(Command::new("sh").current_dir(&root).args(["-c", make]))?;
    in_rounds(|| {
        arena.clear_cache();
        let cold = arena.script("with-gate", &root)?;
        let cached = arena.script("with-gate", &root)?;
        Ok(vec![Comparison::new("an unchanged archive of 1,000 kernels", &cached, "cold", &cold)])
    })
}
