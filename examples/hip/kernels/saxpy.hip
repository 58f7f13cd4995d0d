#include <hip/hip_runtime.h>

extern "C" __global__ void __launch_bounds__(256) saxpy(float a, const float* x, float* y, unsigned n) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
