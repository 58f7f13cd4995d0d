// 64 live floats, under a bound that leaves no room for them.
extern "C" __global__ void __launch_bounds__(1024, 1) starved(float* data, int rounds) {
  float live[64], *mine = data + threadIdx.x * 64;
#pragma unroll
  for (int j = 0; j < 64; j++) live[j] = mine[j];
  for (int round = 0; round < rounds; round++) {
#pragma unroll
    for (int j = 0; j < 64; j++) live[j] = live[j] * live[(j + 7) % 64] + live[(j + 13) % 64];
  }
#pragma unroll
  for (int j = 0; j < 64; j++) mine[j] = live[j];
}
