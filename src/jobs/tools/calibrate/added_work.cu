// Work whose time is in proportion to `steps`, and which touches no memory: each multiply-add waits for the last.
extern "C" __global__ void kernelgate_ballast(unsigned steps, float* never) {
    float x = threadIdx.x;
#pragma unroll 1
    for (unsigned i = 0; i < steps; i++) x = fmaf(x, 0.5f, 1.0f);
    if (x < 0) *never = x;
}
