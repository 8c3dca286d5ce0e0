// The harness's own kernels. They include no header, so they compile in a few milliseconds.

typedef unsigned long long u64;

__device__ u64 now_ns() {
    u64 ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

// Keeps the stream waiting until the host writes `ticket`, or for 0.2 s should the host block first.
extern "C" __global__ void kernelgate_hold(const volatile unsigned* word, unsigned ticket) {
    u64 start = now_ns();
    while (*word != ticket && now_ns() - start < 200000000) {}
}

// Empties L2 by reading. Writing would leave dirty lines for the timed kernel to pay for.
extern "C" __global__ void kernelgate_evict(uint4* zeros, u64 count) {
    unsigned seen = 0;
    for (u64 i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        uint4 word = __ldcg(zeros + i);
        seen |= word.x | word.y | word.z | word.w;
    }
    if (seen) zeros->x = 0;
}

// Marks the end of a sample in a trace.
extern "C" __global__ void kernelgate_end() {}

struct Watch { u64 own_ns, stop, lost_ns; };

// Keeps a clock that leaves out other processes' turns, which this thread sees as jumps. Off, the clock reads 0.
extern "C" __global__ void kernelgate_watch(volatile Watch* watch, u64 most_ns) {
    u64 start = now_ns(), last = start, lost = 0;
    while (!watch->stop && last - start < most_ns) {
        u64 now = now_ns();
        if (now - last > 20000) lost += now - last;
        last = now;
        watch->own_ns = 1 + now - start - lost;
    }
    watch->own_ns = 0;
    watch->lost_ns = lost;
}

extern "C" __global__ void kernelgate_stamp(const volatile Watch* watch, u64* stamp) { *stamp = watch->own_ns; }

// The control workload that follows the clock. Stored figures rest on its time, so its work must never change.
extern "C" __global__ void kernelgate_spin(float* zero) {
    float x = threadIdx.x;
#pragma unroll 64
    for (int i = 0; i < 65536; i++) asm volatile("fma.rn.f32 %0, %0, 0f3F000000, 0f3F800000;" : "+f"(x));
    if (x < 0) *zero = x;
}

// A block takes all of a multiprocessor's shared memory, so one wave reaches every multiprocessor.
extern "C" __global__ void kernelgate_poison_shared(unsigned poison, unsigned words) {
    extern __shared__ unsigned shared[];
    for (unsigned i = threadIdx.x; i < words; i += blockDim.x) ((volatile unsigned*)shared)[i] = poison;
}

// The rest is plan/random.rs, plan/fill.rs and plan/minifloat.rs again, operation for operation.
// The _rn intrinsics are never fused, so the bits are the host's.

__device__ u64 mix(u64 z) {
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
}

__device__ double power_of_two(int exponent) { return __longlong_as_double((long long)(exponent + 1023) << 52); }
__device__ double multiply_add(double a, double b, double c) { return __dadd_rn(__dmul_rn(a, b), c); }

__device__ double ln(double x) {
    long long bits = __double_as_longlong(x);
    double mantissa = __longlong_as_double((bits & ((1ll << 52) - 1)) | (1022ll << 52));
    double t = __ddiv_rn(mantissa - 1, mantissa + 1), series = 0;
#pragma unroll
    for (int k = 9; k >= 0; k--) series = multiply_add(series, __dmul_rn(t, t), 1.0 / (2 * k + 1));
    return multiply_add(__dmul_rn(2, t), series, __dmul_rn((bits >> 52) - 1022, 0.6931471805599453));
}

struct Stream {
    u64 key;
    __device__ Stream fork(u64 number) const { return {mix(key ^ mix(~number))}; }
    __device__ u64 bits(u64 index) const { return mix(key + index * 0x9E3779B97F4A7C15); }
    __device__ double unit(u64 index) const { return __dmul_rn(bits(index) >> 11, power_of_two(-53)); }
    __device__ u64 below(u64 index, u64 end) const { return __umul64hi(bits(index), end); }
    __device__ double normal(u64 index) const {
        Stream tries = fork(index);
        for (u64 at = 0;; at += 2) {
            double u = multiply_add(2, tries.unit(at), -1), v = multiply_add(2, tries.unit(at + 1), -1);
            double square = multiply_add(u, u, __dmul_rn(v, v));
            if (square > 0 && square < 1) return __dmul_rn(u, __dsqrt_rn(__ddiv_rn(__dmul_rn(-2, ln(square)), square)));
        }
    }
};

enum Pattern { UNIFORM, NORMAL, CONSTANT, INDICES, WIDE };

__device__ double value_at(int pattern, double a, double b, Stream stream, u64 index) {
    switch (pattern) {
    case UNIFORM: return multiply_add(a, 1 - stream.unit(index), __dmul_rn(b, stream.unit(index)));
    case NORMAL: return multiply_add(b, stream.normal(index), a);
    case CONSTANT: return a;
    case INDICES: return stream.below(index, a);
    default:
        Stream draws = stream.fork(index);
        double magnitude = __dmul_rn(1 + draws.unit(2), power_of_two((int)a + (int)draws.below(0, b - a + 1)));
        return draws.bits(1) & 1 ? -magnitude : magnitude;
    }
}

// An integer has no exponent bits; `flag` says that it is signed, or that a float has infinities.
struct Format { int bytes, exponent_bits, mantissa_bits, flag; };

__device__ u64 encode(Format format, double value) {
    u64 sign = 1ull << (8 * format.bytes - 1);
    if (value != value) return format.exponent_bits ? sign - 1 : 0;
    if (!format.exponent_bits && format.flag) return max(min(__double2ll_rn(value), (long long)(sign - 1)), -(long long)(sign - 1) - 1);
    if (!format.exponent_bits) return min(__double2ull_rn(value), 2 * sign - 1);
    if (format.bytes == 8) return __double_as_longlong(value);
    int bias = (1 << (format.exponent_bits - 1)) - 1;
    int exponent = min(max((int)(__double_as_longlong(fabs(value)) >> 52) - 1023, 1 - bias), bias + 1);
    u64 steps = __double2ull_rn(fmin(__dmul_rn(fabs(value), power_of_two(format.mantissa_bits - exponent)), 0x1p40));
    u64 most = format.flag ? sign - (1ull << format.mantissa_bits) : sign - 2;
    return (__double_as_longlong(value) < 0 ? sign : 0) | min(((u64)(exponent - 1 + bias) << format.mantissa_bits) + steps, most);
}

extern "C" __global__ void kernelgate_fill(void* out, u64 count, Format format, int pattern, double a, double b, u64 key) {
    for (u64 i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        u64 bits = encode(format, value_at(pattern, a, b, {key}, i));
        if (format.bytes == 1) ((unsigned char*)out)[i] = bits;
        else if (format.bytes == 2) ((unsigned short*)out)[i] = bits;
        else if (format.bytes == 4) ((unsigned*)out)[i] = bits;
        else ((u64*)out)[i] = bits;
    }
}
