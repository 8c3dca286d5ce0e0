// The kernels of the `cost` tests. Each test edits a line of its own copy.
__device__ char script[] = "@script micros=100@";

// Doubles x, by way of a tile that is written by rows and read by columns.
extern "C" __global__ void twice(const float* x, float* y, int n) {
    __shared__ float tile[32 * 33];
    const int pitch = 33;
    const int first = blockIdx.x * 1024, lane = threadIdx.x % 32;
    for (int row = threadIdx.x / 32; row < 32; row += 8) tile[row * pitch + lane] = x[first + row * 32 + lane];
    __syncthreads();
    for (int row = threadIdx.x / 32; row < 32; row += 8) tile[lane * pitch + row] *= 2;
    __syncthreads();
    for (int row = threadIdx.x / 32; row < 32; row += 8) y[first + row * 32 + lane] = tile[row * pitch + lane];
    if (n < 0) y[0] = script[-n];
}

// The largest of eight counts of the octal digits of a value's bits.
extern "C" __global__ void digits(const float* x, float* y, int n) {
    const int i = blockIdx.x * 256 + threadIdx.x, bits = __float_as_int(x[i]);
    float counts[8] = {}, most = 0;
    for (int place = 0; place < 7; ++place) {
        const int digit = bits >> 3 * place & 7;
        for (int d = 0; d < 8; ++d) counts[d] += d == digit;
    }
    for (float count : counts) most = fmaxf(most, count);
    y[i] = most;
}

// Loops as often as y says, so it can be counted only if all of y is there.
extern "C" __global__ void repeat(const float* x, float* y, int n) {
    const int i = blockIdx.x * 256 + threadIdx.x;
    while (y[i] < 5) y[i] += x[i];
}

// CUDA's own sine has an array on the stack.
extern "C" __global__ void sine(const float* x, float* y, int n) { y[threadIdx.x] = sinf(x[threadIdx.x]); }

template <int CHAINS> __device__ float iterate(float a, float b) {
    for (int step = 0; step < 5000; ++step) a = a * a - 1, CHAINS == 1 ? a = a * a - 1 : b = b * b - 1;
    return a + b;
}

// Copies x, and does one thing more.
enum Extra { NOTHING, FENCE, SLEEP, PRINT, ALLOCATE, ONE_CHAIN, TWO_CHAINS };
template <Extra EXTRA> __global__ void copy(const float* __restrict__ x, float* __restrict__ y, int n) {
    const int first = blockIdx.x * 256 + threadIdx.x;
    for (int i = first; i < n; i += gridDim.x * 256)
        y[i] = EXTRA >= ONE_CHAIN ? iterate<EXTRA == ONE_CHAIN ? 1 : 2>(x[i], i) : x[i];
    if (EXTRA == FENCE) __threadfence();
    if (EXTRA == SLEEP) __nanosleep(1000);
    if (EXTRA == PRINT && first == 0) printf("copied\n");
    if (EXTRA == ALLOCATE && first == 0) { void* volatile memory = malloc(4); free(memory); }
}
