//! Lists what was embedded. This needs no GPU, and no compiler but Rust's.

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

fn main() {
    for module in kernels::MODULES {
        for image in module.images {
            let size = image.bytes.len();
            println!("{}: {size} bytes of {} for {}", module.name, image.format, image.target);
            image.kernels.iter().for_each(describe);
        }
    }
}

fn describe(kernel: &kernels::Kernel) {
    let (Some(threads), Some(shared), Some(shader)) =
        (kernel.workgroup_size, kernel.shared_bytes, kernel.shader)
    else {
        return println!("  {}", kernel.symbol);
    };
    println!("  {}: {threads:?} threads, {shared} bytes of workgroup memory", kernel.symbol);
    for binding in shader.bindings {
        let place = match binding.metal_slot {
            Some(slot) => format!("slot {slot}"),
            None => format!("group {}, binding {}", binding.set, binding.binding),
        };
        println!("    {place}: {} ({})", binding.kind, binding.access);
    }
}
