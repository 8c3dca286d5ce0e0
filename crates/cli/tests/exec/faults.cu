// Faults of host code, each beside its correct twin: `faults NAME bad|good`. No error is checked.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 256, BYTES = N * sizeof(int) };

__managed__ int counter = 40;
__device__ int last;
__constant__ int factors[2];

__global__ void fill(int *x, int stride = 1) { x[threadIdx.x * stride] = threadIdx.x; }
__global__ void twice(const int *x, int *y) { y[threadIdx.x] = 2 * x[threadIdx.x] + 2; }
__global__ void count(int *total) { atomicAdd(total ? total : &counter, 1); }
__global__ void note(int value) { last = value; }
__global__ void scale(int *x, int which) { x[threadIdx.x] *= factors[which]; }
__global__ void any_thread(int *x) { *x = threadIdx.x; }

static bool bad;
static int *x, *y, *pinned, host[N];
static cudaStream_t blocking, first, second;
static cudaEvent_t event;

static void two_streams() {
    fill<<<1, N, 0, first>>>(x);
    cudaEventRecord(event, first);
    if (!bad) cudaStreamWaitEvent(second, event);
    twice<<<1, N, 0, second>>>(x, y);
}

static void event_too_early() {
    if (bad) cudaEventRecord(event, first);
    twice<<<1, N, 0, first>>>(x, y);
    if (!bad) cudaEventRecord(event, first);
    cudaStreamWaitEvent(second, event);
    cudaMemsetAsync(x, 1, BYTES, second);
}

static void interleaved() {
    fill<<<1, N / 2, 0, first>>>(x, 2);
    fill<<<1, N / 4, 0, second>>>(x + (bad ? 2 : 1), 2);
}

static void default_stream() {
    fill<<<1, N, 0, bad ? first : blocking>>>(x);
    twice<<<1, N>>>(x, y);
}

static void per_thread_stream() {
    fill<<<1, N, 0, blocking>>>(x);
    twice<<<1, N, 0, bad ? cudaStreamPerThread : cudaStreamLegacy>>>(x, y);
}

static void memset_does_not_wait() {
    cudaMemset(x, 0, BYTES);
    if (!bad) cudaStreamSynchronize(0);
    count<<<1, N, 0, first>>>(x);
    count<<<1, N, 0, second>>>(x);
}

static void variable() {
    note<<<1, 1, 0, first>>>(1);
    note<<<1, 1, 0, bad ? second : first>>>(2);
}

static void constant() {
    scale<<<1, N, 0, first>>>(x, 1);
    cudaMemcpyToSymbolAsync(factors, host, 4, bad ? 4 : 0, cudaMemcpyHostToDevice, second);
}

static void graph_branches() {
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    if (!bad) fill<<<1, N, 0, first>>>(x);
    cudaEventRecord(event, first), cudaStreamWaitEvent(second, event);
    if (bad) fill<<<1, N, 0, first>>>(x);
    twice<<<1, N, 0, second>>>(x, y);
    cudaEventRecord(event, second), cudaStreamWaitEvent(first, event);
    cudaStreamEndCapture(first, &graph), cudaGraphInstantiate(&runnable, graph);
    cudaGraphLaunch(runnable, first), cudaGraphLaunch(runnable, first);
}

static void freed_on_another_stream() {
    int *pooled;
    cudaMallocAsync(&pooled, BYTES, first);
    fill<<<1, N, 0, first>>>(pooled);
    cudaFreeAsync(pooled, bad ? second : first);
}

static void early_read() {
    cudaMemcpyAsync(pinned, x, BYTES / 2, cudaMemcpyDeviceToHost, first);
    cudaMemcpyAsync(pinned + N / 2, y, BYTES / 2, cudaMemcpyDeviceToHost, second);
    cudaStreamSynchronize(first);
    printf("%d\n", pinned[bad ? N / 2 : N / 2 - 1]);
}

static void early_read_of_registered() {
    int *own = (int *)aligned_alloc(1 << 16, 1 << 16), *big;
    cudaHostRegister(own, 1 << 16, 0), cudaMalloc(&big, 1 << 16), cudaMemsetAsync(big, 0, 1 << 16, first);
    cudaMemcpyAsync(own, big, 1 << 16, cudaMemcpyDeviceToHost, first);
    if (!bad) cudaStreamSynchronize(first);
    printf("%d\n", own[7]);
}

static void early_write() {
    cudaMemcpyAsync(x, pinned, BYTES, cudaMemcpyHostToDevice, first);
    printf("%d\n", pinned[3]);
    if (!bad) cudaEventRecord(event, first), cudaEventSynchronize(event);
    pinned[3] = 1;
}

static void early_read_of_managed() {
    int *managed;
    cudaMallocManaged(&managed, BYTES);
    for (int i = 0; i < N; i++) managed[i] = i;
    twice<<<1, N>>>(managed, managed);
    if (!bad) cudaDeviceSynchronize();
    if (managed[N - 1] != 2 * N) abort();
}

static void early_read_of_variable() {
    counter += 1;
    count<<<1, 1>>>(nullptr);
    if (!bad) cudaDeviceSynchronize();
    if (counter != 42) abort();
}

static void kernel_after_free() {
    if (bad) cudaFree(x);
    fill<<<1, N>>>(x);
    if (!bad) cudaFree(x);
}

static void copy_after_free() {
    cudaFree(bad ? x : y);
    cudaMemcpy(host, x, BYTES, cudaMemcpyDeviceToHost);
}

static void host_after_free() {
    if (bad) cudaFreeHost(pinned);
    printf("%d\n", pinned[1]);
}

static void double_free() { cudaFree(x), cudaFree(bad ? x : y); }

static void destroyed_stream() {
    cudaStreamDestroy(first);
    cudaMemsetAsync(x, 0, BYTES, bad ? first : second);
}

static void long_copy() { cudaMemcpy(x + bad, host, BYTES, cudaMemcpyHostToDevice); }
static void long_memset() { cudaMemset2D(x, 64, 0, 64, 16 + bad); }
static void long_kernel() { fill<<<1, N + bad>>>(x); }
static void past_pinned() { fill<<<1, N + bad>>>(pinned); }
static void swapped_copy() { cudaMemcpy(bad ? host : x, bad ? x : host, BYTES, cudaMemcpyHostToDevice); }
static void host_pointer() { fill<<<1, N>>>(bad ? (int *)malloc(BYTES) : pinned); }

static void unread_error() {
    fill<<<1, 2048>>>(x);
    cudaDeviceSynchronize();
    if (!bad && cudaGetLastError() != cudaSuccess) fill<<<1, N>>>(x);
}

static void unread_copy_error() { cudaMemcpyToSymbol(bad ? (const void *)"last" : (const void *)&last, host, 4); }

static void uninitialised() {
    int *fresh;
    cudaMalloc(&fresh, BYTES);
    twice<<<1, N>>>(bad ? fresh : x, y);
    cudaMemcpy(host, y, BYTES, cudaMemcpyDeviceToHost);
}

static void kernel_race() { any_thread<<<1, bad ? N : 1>>>(y); }

static void not_served() {
    cudaIpcMemHandle_t handle;
    if (bad) cudaIpcGetMemHandle(&handle, x);
}

static void too_large() { cudaMalloc(&x, bad ? 3ull << 30 : 3); }

__global__ void add_one(int *total, bool retries) {
    int seen = atomicAdd(total, 0), before;
    do before = seen, seen = atomicCAS(total, before, before + 1);
    while (retries && seen != before);
}

// No rule is broken, so only the program's own check can fail.
static void lost_update() {
    add_one<<<8, 1>>>(x, !bad);
    cudaMemcpy(host, x, sizeof(int), cudaMemcpyDeviceToHost);
    if (host[0] != 8) exit(3);
}

__global__ void wait_for(volatile int *flag) { while (!*flag) {} }

static void waits_for_host() {
    *pinned = !bad;
    wait_for<<<1, 1>>>(pinned);
    *pinned = 1;
    cudaDeviceSynchronize();
}

static void ignored_query() {
    cudaMemcpyAsync(pinned, x, BYTES, cudaMemcpyDeviceToHost, first);
    while (cudaStreamQuery(first) == cudaErrorNotReady && !bad) {}
    if (cudaGetLastError() == cudaSuccess) printf("%d\n", pinned[0]);
}

static void timing_is_no_wait() {
    float milliseconds;
    cudaMemcpyAsync(pinned, x, BYTES, cudaMemcpyDeviceToHost, first);
    cudaEventRecord(event, first);
    if (!bad) cudaDeviceSynchronize();
    if (cudaEventElapsedTime(&milliseconds, event, event) != (bad ? cudaErrorNotReady : cudaSuccess)) exit(3);
    printf("%d\n", pinned[0]);
}

static void pool_free_is_no_wait() {
    int *pooled;
    cudaMallocAsync(&pooled, BYTES, first);
    if (bad) fill<<<1, N, 0, first>>>(pooled);
    cudaFree(pooled);
}

static void long_queue() {
    int *slots;
    cudaMalloc(&slots, 600 * sizeof(int));
    fill<<<1, N, 0, first>>>(x);
    for (int i = 0; i < 600; i++) cudaMemsetAsync(slots + i, 0, sizeof(int), first);
    twice<<<1, N, 0, bad ? second : first>>>(x, y);
}

static void begun_is_not_ended() {
    cudaLaunchAttribute begun = {cudaLaunchAttributeLaunchCompletionEvent};
    cudaEventCreateWithFlags(&begun.val.launchCompletionEvent.event, cudaEventDisableTiming);
    cudaLaunchConfig_t configuration = {1, N, 0, first, &begun, 1};
    cudaMemsetAsync(y, 0, BYTES, first), cudaLaunchKernelEx(&configuration, fill, x, 1);
    cudaStreamWaitEvent(second, begun.val.launchCompletionEvent.event);
    cudaMemsetAsync(bad ? x : y, 0, BYTES, second);
}

static cudaGraph_t captured(bool ends, bool waits) {
    cudaGraph_t graph = nullptr;
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    fill<<<1, N, 0, first>>>(x);
    if (waits) cudaDeviceSynchronize();
    if (ends) cudaStreamEndCapture(first, &graph);
    return graph;
}

static void open_capture() { captured(!bad, false); }
static void failed_capture() { captured(true, bad); }

// The launches of one instance are ordered, whatever their streams.
static void graph_on_two_streams() {
    cudaGraph_t graph = captured(true, false);
    cudaGraphExec_t one, other;
    cudaGraphInstantiate(&one, graph), cudaGraphInstantiate(&other, graph);
    cudaGraphLaunch(one, first), cudaGraphLaunch(bad ? other : one, second);
}

static void overlapping_copy() { cudaMemcpy(x + (bad ? 1 : N / 2), x, BYTES / 2, cudaMemcpyDeviceToDevice); }
static void unread_memset_error() { if (cudaMemset2D(x, 16, 0, 64, 4) != cudaSuccess && !bad) cudaGetLastError(); }

static void stream_after_reset() {
    cudaDeviceReset(), cudaMalloc(&x, BYTES);
    cudaMemcpyAsync(x, host, BYTES, cudaMemcpyHostToDevice, bad ? first : 0);
    cudaStreamDestroy(second);
}

static void another_error_is_read() {
    fill<<<1, bad ? 2048 : N>>>(x);
    cudaSetDevice(1), cudaGetLastError();
}

static void clear_as_thrust_does();

static void error_cleared_by_thrust() {
    fill<<<1, 2048>>>(x);
    if (!bad) cudaPeekAtLastError();
    clear_as_thrust_does();
}

static void host_function_calls_cuda() {
    cudaLaunchHostFunc(first, [](void *) { bad ? (void)cudaMemset(x, 0, 4) : (void)puts(cudaGetErrorName(cudaSuccess)); }, nullptr);
}

static void host_function_reads_early() {
    cudaMemcpyAsync(pinned, x, BYTES, cudaMemcpyDeviceToHost, first);
    cudaLaunchHostFunc(bad ? second : first, [](void *) { host[0] = pinned[0]; }, nullptr);
}

static void uninitialised_in_pinned() {
    int *fresh;
    cudaMalloc(&fresh, BYTES);
    twice<<<1, N>>>(bad ? fresh : x, pinned);
}

// The host may use the rest of the page meanwhile.
static void early_read_in_a_used_page() {
    cudaMemcpyAsync(pinned + N / 2, x, BYTES / 2, cudaMemcpyDeviceToHost, first);
    for (int i = 0; i < N / 2 + bad; i++) pinned[i] += i;
}

__global__ void say(const char *text) { printf("%s\n", text); }

static void managed_text() {
    char *text;
    cudaMallocManaged(&text, 4);
    memcpy(text, bad ? "four" : "one", 4);
    say<<<1, 1>>>(text);
}

__global__ void store_last_row(const __grid_constant__ CUtensorMap map) {
    __shared__ alignas(128) int row[16];
    for (int i = 0; i < 16; i++) row[i] = i;
    asm volatile("fence.proxy.async; cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, 3}], [%1];"
                 "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
                 ::"l"(&map), "r"((unsigned)__cvta_generic_to_shared(row)) : "memory");
}

static void managed_tensor() {
    int *rows;
    CUtensorMap map;
    const cuuint64_t dims[] = {16, 4}, strides[] = {64};
    const cuuint32_t tile[] = {16, 1}, steps[] = {1, 1};
    cudaMallocManaged(&rows, (bad ? 3 : 4) * 64);
    cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, rows, dims, strides, tile, steps, {}, {}, {}, {});
    store_last_row<<<1, 1>>>(map);
    if (cudaDeviceSynchronize() == cudaSuccess && rows[63] != 15) exit(3);
}

static void no_context() {
    if (bad) cuCtxSetCurrent(nullptr);
    cuMemsetD32((CUdeviceptr)x, 1, N);
}

int main(int argc, char **argv) {
    if (argc != 3) return 9;
    bad = !strcmp(argv[2], "bad");
    cudaMalloc(&x, BYTES);
    cudaMalloc((void **)&y, BYTES);
    cudaMallocHost(&pinned, BYTES);
    cudaMemcpy(x, host, BYTES, cudaMemcpyHostToDevice), cudaMemcpy(y, host, BYTES, cudaMemcpyHostToDevice);
    cudaStreamCreate(&blocking);
    cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
    cudaEventCreate(&event);
#define CASE(name) if (!strcmp(argv[1], #name)) return name(), 0;
    CASE(two_streams) CASE(event_too_early) CASE(interleaved) CASE(default_stream) CASE(per_thread_stream)
    CASE(memset_does_not_wait) CASE(variable) CASE(graph_branches) CASE(freed_on_another_stream) CASE(early_read)
    CASE(early_read_of_registered) CASE(early_write) CASE(early_read_of_managed) CASE(early_read_of_variable)
    CASE(kernel_after_free) CASE(copy_after_free) CASE(host_after_free) CASE(double_free) CASE(destroyed_stream)
    CASE(long_copy) CASE(long_memset) CASE(long_kernel) CASE(past_pinned) CASE(swapped_copy) CASE(host_pointer)
    CASE(unread_error) CASE(uninitialised) CASE(kernel_race) CASE(not_served) CASE(too_large)
    CASE(constant) CASE(unread_copy_error) CASE(lost_update) CASE(waits_for_host)
    CASE(ignored_query) CASE(timing_is_no_wait) CASE(pool_free_is_no_wait) CASE(long_queue) CASE(begun_is_not_ended)
    CASE(open_capture) CASE(failed_capture) CASE(graph_on_two_streams) CASE(overlapping_copy) CASE(unread_memset_error)
    CASE(stream_after_reset) CASE(another_error_is_read) CASE(error_cleared_by_thrust) CASE(host_function_calls_cuda)
    CASE(host_function_reads_early) CASE(uninitialised_in_pinned) CASE(managed_text)
    CASE(early_read_in_a_used_page) CASE(managed_tensor) CASE(no_context)
    return 9;
}

// Thrust itself takes too long to compile.
#line 1 "include/thrust/util.h"
static void clear_as_thrust_does() { cudaGetLastError(); }
