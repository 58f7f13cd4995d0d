#version 450

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { uint numbers[]; };
layout(binding = 1) buffer Output { uint results[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < numbers.length()) {
        results[i] = FACTOR * numbers[i];
    }
}
