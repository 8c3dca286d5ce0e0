// Kernels that keep state in __device__ variables. Each faulty one is right on its first launch.

// Blocks take tiles from a counter. The fault: the counter is never reset, so the next launch finds no tile left.
__device__ unsigned next_tile;

template <bool FAULTY>
__global__ void work_counter(const float* x, float* y, unsigned n) {
    __shared__ unsigned tile;
    const unsigned tiles = (n + blockDim.x - 1) / blockDim.x;
    // Each block draws once past the end, and the last such draw wraps the counter to 0.
    const unsigned last_draw = FAULTY ? ~0u : tiles + gridDim.x - 1;
    while (true) {
        __syncthreads();
        if (threadIdx.x == 0) tile = atomicInc(&next_tile, last_draw);
        __syncthreads();
        if (tile >= tiles) return;
        const unsigned i = tile * blockDim.x + threadIdx.x;
        if (i < n) y[i] = x[i] * x[i];
    }
}

// Results pass through a table. The fault: an entry that is filled is never computed again.
__device__ float table[4096];
__device__ bool is_filled[4096];

template <bool FAULTY>
__global__ void kept_results(const float* x, float* y, unsigned n) {
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        if (!FAULTY || !is_filled[i]) table[i] = x[i] * x[i];
        is_filled[i] = true;
        y[i] = table[i];
    }
}

// An element is written when its stamp is older than this launch. The fault: stamps saturate after 15 launches,
// which only timing reaches.
__device__ unsigned stamps[4096];

template <bool FAULTY>
__global__ void worn_stamps(const float* x, float* y, unsigned n) {
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        const unsigned now = FAULTY ? min(stamps[i] + 1, 15u) : stamps[i] + 1;
        if (stamps[i] < now) y[i] = x[i] * x[i];
        stamps[i] = now;
    }
}

// Adds the number of earlier launches, as a random-number generator adds its offset. One block.
__device__ unsigned offset;

extern "C" __global__ void add_offset(const float* x, float* y) {
    const unsigned earlier = offset;
    y[threadIdx.x] = x[threadIdx.x] + earlier;
    __syncthreads();
    if (threadIdx.x == 0) offset = earlier + 1;
}
