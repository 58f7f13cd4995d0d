// As short as a kernel can be, so that the time is the host's.
extern "C" __global__ void tiny(size_t n, const float* x, const float* y, float* z, float a, float b) {
  if (n) *z = a * *x + b * *y;
}

// The same with 16 members, for a launch that is chosen at run time.
#define MEMBER(NAME, OP, T) \
  extern "C" __global__ void NAME##_##T(size_t n, const T* x, const T* y, T* z, T a, T b) { \
    if (n) *z = a * *x OP b * *y; \
  }
#define MEMBERS(T) MEMBER(add, +, T) MEMBER(sub, -, T) MEMBER(mul, *, T) MEMBER(div, /, T)
MEMBERS(short) MEMBERS(int) MEMBERS(double) MEMBERS(float)
