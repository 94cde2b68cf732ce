// What NVRTC builds in, for a host compiler. Only what generated kernels may use is here.

struct Position { unsigned x; };
struct Place { Position thread, block; };

extern "C" {
const Place* emulated_place();
unsigned long long emulated_shuffle(unsigned mask, unsigned long long value, int member, int width);
void __syncthreads();
void __syncwarp(unsigned mask);
float widen_half(unsigned short half);
unsigned short round_to_half(float single);
float sqrtf(float), fabsf(float), floorf(float), ceilf(float), truncf(float), rintf(float);
float copysignf(float, float), fmaf(float, float, float);
double sqrt(double), fabs(double), floor(double), ceil(double), trunc(double), rint(double);
double copysign(double, double), fma(double, double, double);
}

#define UNCHECKED __attribute__((no_sanitize("kernel-address", "undefined")))
UNCHECKED inline Place place_now() { return *emulated_place(); }

#define threadIdx (place_now().thread)
#define blockIdx (place_now().block)
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static __attribute__((section("shared_memory")))
#define __shfl_sync(mask, value, ...) ((decltype(value))emulated_shuffle(mask, value, __VA_ARGS__))

#define __float_as_uint(x) __builtin_bit_cast(unsigned, (float)(x))
#define __uint_as_float(x) __builtin_bit_cast(float, (unsigned)(x))
#define __double_as_longlong(x) __builtin_bit_cast(long long, (double)(x))
#define __longlong_as_double(x) __builtin_bit_cast(double, (long long)(x))

// A GPU saturates. Its result for NaN depends on the types, so this gives a conspicuous one.
template <class T> UNCHECKED inline T truncated(double x) {
  const bool is_signed = (T)-1 < 0;
  const T highest = (T)(~0ull >> (64 - 8 * sizeof(T) + is_signed)), lowest = ~highest;
  return x != x ? (T)0x55555555 : x <= (double)lowest ? lowest : x >= (double)highest ? highest : (T)x;
}
#define __float2int_rz truncated<int>
#define __float2uint_rz truncated<unsigned>
#define __float2ll_rz truncated<long long>
#define __float2ull_rz truncated<unsigned long long>
#define __double2int_rz truncated<int>
#define __double2uint_rz truncated<unsigned>
#define __double2ll_rz truncated<long long>
#define __double2ull_rz truncated<unsigned long long>

// Arithmetic on floats gives this NaN, whatever NaN went in.
#define ROUNDED(x) ({ float result = (x); result == result ? result : __uint_as_float(0x7fffffff); })

// Threads change only at barriers and shuffles, so plain updates are atomic.
template <class T> inline T atomicAdd(T* place, T value) {
  T old = *place;
  *place = old + value;
  return old;
}
template <class T> inline T atomicMax(T* place, T value) {
  T old = *place;
  *place = old < value ? value : old;
  return old;
}
template <class T> inline T atomicExch(T* place, T value) {
  T old = *place;
  *place = value;
  return old;
}
template <class T> inline T atomicCAS(T* place, T expected, T value) {
  T old = *place;
  *place = old == expected ? value : old;
  return old;
}
