//! The CUDA backend, and through it the parts of a build that all backends share.

mod cargo;

/// The smallest kernel that does something. `VALUE` shows in its PTX.
pub(crate) const FILL: &str = "#ifndef VALUE\n#define VALUE 1111\n#endif\n\
                               extern \"C\" __global__ void fill(int* out) { out[threadIdx.x] = VALUE; }\n";
