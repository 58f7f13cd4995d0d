@group(0) @binding(0) var<storage, read> numbers: array<u32>;
@group(0) @binding(1) var<storage, read_write> results: array<u32>;

var<workgroup> tile: array<u32, 32>;

@compute @workgroup_size(32)
fn square(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let is_inside = id.x < arrayLength(&numbers);
    tile[thread] = select(0, numbers[id.x], is_inside);
    workgroupBarrier();
    if is_inside {
        results[id.x] = tile[thread] * tile[thread];
    }
}
