// Two blocks of 1024 threads leave each thread 32 registers, and the window needs more.
__global__ void __launch_bounds__(1024, 2) smooth(float* values, int rounds) {
    constexpr int WIDTH = 48;
    float window[WIDTH];
#pragma unroll
    for (int i = 0; i < WIDTH; i++) window[i] = values[i * blockDim.x + threadIdx.x];
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < WIDTH; i++) window[i] = (window[i] + window[(i + 1) % WIDTH]) / 2;
    }
#pragma unroll
    for (int i = 0; i < WIDTH; i++) values[i * blockDim.x + threadIdx.x] = window[i];
}
