@group(0) @binding(0) var<storage, read_write> numbers: array<f32>;

var<workgroup> tile: array<array<f32, 128>, 128>;

@compute @workgroup_size(128)
fn hoard(@builtin(local_invocation_index) thread: u32) {
    tile[thread][0] = numbers[thread];
    workgroupBarrier();
    numbers[thread] = tile[127 - thread][0];
}
