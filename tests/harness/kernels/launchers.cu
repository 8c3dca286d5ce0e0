// Launchers of y = 2 x, right and wrong. `mistake` is an argument, so that one compilation serves them all.
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

extern "C" int cublasSscal_v2(void*, int, const float*, float*, int);
int defined_nowhere();

enum Mistake { NONE, FEW_BLOCKS, LITTLE_SHARED, DEFAULT_STREAM, NO_BLOCK, THROWS, RETURNS, VENDOR, READS_BACK, WORKSPACE, DESTROYS, RESETS, CAPTURES };

__constant__ float factor;

__global__ void staged(const float* x, float* y, int n) {
    extern __shared__ float tile[];
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    tile[threadIdx.x] = i < n ? x[i] : 0;
    if (i < n) y[i] = 2 * tile[threadIdx.x];
}

// It has padding, which holds what the stack did.
struct Job {
    bool is_scaled;
    const float* x;
    int n;
    float* y;
};

__global__ void by_factor(Job job) {
    for (int i = threadIdx.x; i < job.n; i += blockDim.x) job.y[i] += (job.is_scaled ? factor : 1) * job.x[i];
}

cudaError_t run(const float* x, float* y, int n, Mistake mistake, cudaStream_t stream, int block = 64) {
    int blocks = (n + block - 1) / block, shared = block * sizeof(float);
    switch (mistake) {
        case FEW_BLOCKS: blocks -= 1; break;
        case LITTLE_SHARED: shared /= 4; break;
        case DEFAULT_STREAM: stream = nullptr; break;
        case NO_BLOCK: blocks = 0; break;
        case THROWS: throw std::runtime_error("an unsupported layout");
        case RETURNS: return cudaErrorInvalidValue;
        case VENDOR: cublasSscal_v2(nullptr, n, x, y, 1); break;
        case READS_BACK: {
            float first;
            cudaMemcpyAsync(&first, x, sizeof first, cudaMemcpyDeviceToHost, stream);
            cudaStreamSynchronize(stream);
            break;
        }
        case WORKSPACE: {
            static float* sums;
            if (!sums) cudaMalloc(&sums, 1 << 16);
            const float two = 2;
            cudaMemcpyToSymbolAsync(factor, &two, sizeof two, 0, cudaMemcpyHostToDevice, stream);
            cudaMemsetAsync(sums, 0, n * sizeof(float), stream);
            Job job;
            memset(&job, 0xAB, sizeof job);
            job.is_scaled = true, job.x = x, job.n = n, job.y = sums + 0;
            by_factor<<<1, block, 0, stream>>>(job);
            return cudaMemcpyAsync(y, sums, n * sizeof(float), cudaMemcpyDeviceToDevice, stream);
        }
        case DESTROYS: cudaStreamDestroy(stream); break;
        case RESETS: cudaDeviceReset(); break;
        case CAPTURES: return cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
        case NONE: break;
    }
    staged<<<blocks, block, shared, stream>>>(x, y, n);
    if (mistake == LITTLE_SHARED && cudaStreamSynchronize(stream) != cudaSuccess) exit(1);
    return cudaSuccess;
}

template <class T> __global__ void scaled(const T* x, T* y, T by, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] = by * x[i];
}

struct Extent {
    int rows, cols;
};

namespace ops {
template <class T> void scale(const T* x, T* y, T by, const Extent& extent) {
    scaled<<<1, 32>>>(x, y, by, extent.rows * extent.cols);
}
template <class T> void scale(const T* x, T* y, T by, int n) { scaled<<<1, 32>>>(x, y, -by, n); }
}  // namespace ops

#include <cuda.h>

// Its padding is as large as the map's alignment leaves.
struct TileJob {
    float* y;
    CUtensorMap tiles;
    int n;
};

__global__ void by_tiles(const __grid_constant__ TileJob job) {
    __shared__ alignas(128) float tile[20];
    __shared__ unsigned long long arrived;
    const unsigned to = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&arrived);
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier) : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 80;" ::"r"(barrier) : "memory");
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0, %2}], [%3];"
                 ::"r"(to), "l"(&job.tiles), "r"(blockIdx.x), "r"(barrier) : "memory");
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }"
                 ::"r"(barrier) : "memory");
    for (int i = 0; i < 20 && blockIdx.x * 20 + i < job.n; ++i) job.y[blockIdx.x * 20 + i] = 2 * tile[i];
}

void tiled(float* x, float* y, int n) {
    TileJob job;
    memset(&job, rand(), sizeof job);
    job.y = y, job.n = n;
    const cuuint64_t dims[] = {20, cuuint64_t(n / 20)}, strides[] = {80};
    const cuuint32_t box[] = {20, 1}, steps[] = {1, 1};
    cuTensorMapEncodeTiled(&job.tiles, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, x, dims, strides, box, steps,
                           CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                           CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    by_tiles<<<n / 20, 1>>>(job);
}

__global__ void by_texels(cudaTextureObject_t x, float* y, int n) {
    for (int i = threadIdx.x; i < n / 2; i += blockDim.x) {
        const float2 pair = tex1Dfetch<float2>(x, i);
        y[2 * i] = 2 * pair.x, y[2 * i + 1] = 2 * pair.y;
    }
}

void textured(float* x, float* y, int n) {
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {x, cudaCreateChannelDesc<float2>(), n * sizeof(float)};
    const cudaTextureDesc sampler = {};
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, &resource, &sampler, nullptr);
    by_texels<<<1, 32>>>(texture, y, n);
}

CUresult by_driver(float*) { return CUDA_ERROR_NOT_FOUND; }

int main() { return defined_nowhere(); }
