// y = 1.5 x + w
#include "study.cuh"

KERNEL(scalar) {
    const int i = thread_index();
    if (i < cols) y[i] = 1.5f * x[i] + w[i];
}
KERNEL(wide_index) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= size_t(cols)) return;
    y[i] = fmaf(x[i], 1.5f, w[i]);
}
KERNEL(double_literal) {
    const int i = thread_index();
    if (i < cols) y[i] = 1.5000001 * x[i] + w[i];
}
KERNEL(vector2) {
    const int i = thread_index();
    if (i >= cols / 2) return;
    const float2 a = ((const float2*)x)[i], b = ((const float2*)w)[i];
    ((float2*)y)[i] = make_float2(1.5f * a.x + b.x, 1.5f * a.y + b.y);
}
KERNEL(vector4) {
    const int i = thread_index();
    if (i >= cols / 4) return;
    const float4 a = ((const float4*)x)[i], b = ((const float4*)w)[i];
    ((float4*)y)[i] = make_float4(1.5f * a.x + b.x, 1.5f * a.y + b.y, 1.5f * a.z + b.z, 1.5f * a.w + b.w);
}
RESTRICTED(four_apart) {
    const int first = 4 * blockIdx.x * blockDim.x + threadIdx.x;
    for (int k = 0; k < 4; ++k) y[first + k * blockDim.x] = 1.5f * x[first + k * blockDim.x] + w[first + k * blockDim.x];
}
KERNEL(four_aliased) {
    const int first = 4 * blockIdx.x * blockDim.x + threadIdx.x;
    for (int k = 0; k < 4; ++k) y[first + k * blockDim.x] = 1.5f * x[first + k * blockDim.x] + w[first + k * blockDim.x];
}
RESTRICTED(eight_in_a_row) {
    const int first = 8 * thread_index();
    for (int k = 0; k < 8; ++k) y[first + k] = 1.5f * x[first + k] + w[first + k];
}
KERNEL(grid_stride) {
    for (int i = thread_index(); i < cols; i += gridDim.x * blockDim.x) y[i] = 1.5f * x[i] + w[i];
}
KERNEL(scale) { y[thread_index()] = 1.5f * x[thread_index()]; }
KERNEL(accumulate) { y[thread_index()] += w[thread_index()]; }
KERNEL(accumulate_atomically) { atomicAdd(&y[thread_index()], w[thread_index()]); }
KERNEL(fenced) {
    const int i = thread_index();
    if (i < cols) y[i] = 1.5f * x[i] + w[i];
    __threadfence();
}
KERNEL(sleeping) {
    const int i = thread_index();
    if (i < cols) y[i] = 1.5f * x[i] + w[i];
    __nanosleep(1000);
}
KERNEL(allocating) {
    const int i = thread_index();
    if (i < cols) y[i] = 1.5f * x[i] + w[i];
    if (i % 16384 == 0) {
        void* volatile memory = malloc(16);
        free(memory);
    }
}
