@group(0) @binding(0) var<storage, read> numbers: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;

const THREADS = 256u;
var<workgroup> partial: array<f32, THREADS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) group: vec3<u32>) {
    let at = group.x * THREADS + thread;
    partial[thread] = select(0.0, numbers[at], at < arrayLength(&numbers));
    for (var step = THREADS / 2; step > 0; step /= 2) {
        workgroupBarrier();
        if thread < step {
            partial[thread] += partial[thread + step];
        }
    }
    if thread == 0 {
        sums[group.x] = partial[0];
    }
}
