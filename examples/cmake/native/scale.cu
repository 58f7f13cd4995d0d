__global__ void scale(float* values, float factor, int count) {
    if (threadIdx.x < count) values[threadIdx.x] *= factor;
}

// Scales up to 1024 values on the GPU. Returns null, or the runtime's error.
extern "C" const char* scale_all(float* values, float factor, int count) {
    size_t bytes = count * sizeof(float);
    float* on_device = nullptr;
    cudaError_t error = cudaMalloc(&on_device, bytes);
    if (!error) error = cudaMemcpy(on_device, values, bytes, cudaMemcpyHostToDevice);
    if (!error) {
        scale<<<1, count>>>(on_device, factor, count);
        error = cudaMemcpy(values, on_device, bytes, cudaMemcpyDeviceToHost);
    }
    cudaFree(on_device);
    return error ? cudaGetErrorString(error) : nullptr;
}
