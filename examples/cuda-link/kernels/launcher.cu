__device__ int square(int x);

__global__ void square_all(int* values, unsigned n) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) values[i] = square(values[i]);
}

// Returns null, or the runtime's words for what went wrong.
extern "C" const char* launch_square_all(int* values, unsigned n) {
  const size_t bytes = n * sizeof(int);
  int* on_device = nullptr;
  cudaError_t status = cudaMalloc(&on_device, bytes);
  if (!status) status = cudaMemcpy(on_device, values, bytes, cudaMemcpyHostToDevice);
  if (!status) {
    square_all<<<(n + 255) / 256, 256>>>(on_device, n);
    status = cudaGetLastError();
  }
  if (!status) status = cudaMemcpy(values, on_device, bytes, cudaMemcpyDeviceToHost);
  cudaFree(on_device);
  return status ? cudaGetErrorString(status) : nullptr;
}
