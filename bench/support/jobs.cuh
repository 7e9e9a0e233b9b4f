// Softmax, two norms and quantising, each written three ways: for gpukit, for a hand-written kernel, and in long
// double. Every job is given a gain and a bias, and uses as many of them as `broadcasts` says.
#pragma once

#include <gpukit/fused.cuh>
#include <gpukit/minmax.cuh>
#include <gpukit/moments.cuh>

#include <cuda_fp8.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace bench {

namespace ops = gpukit::ops;
using reals = std::vector<long double>;
inline constexpr float epsilon = 1e-5F;

/// What the hand-written kernels need of a job whose two totals are plain sums.
struct two_sums {
  __device__ static float2 start() { return {0, 0}; }
  __device__ static float2 merge(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }

  template <int N>
  __device__ static float2 take(float2 totals, const float (&x)[N]) {
    for (const float each : x) totals = {totals.x + each, totals.y + each * each};
    return totals;
  }
};

struct softmax {
  static constexpr const char* name = "softmax";
  static constexpr int broadcasts = 0;

  static auto op(float) { return ops::logsumexp{}; }
  __device__ float operator()(float x, gpukit::logsumexp_result<float> r) const {
    return __expf(x - r.max) * (1 / r.sum);
  }

  __device__ static float2 start() { return {-3e38F, 0}; }
  __device__ static float2 merge(float2 a, float2 b) {
    const float max = fmaxf(a.x, b.x);
    return {max, a.y * __expf(a.x - max) + b.y * __expf(b.x - max)};
  }
  template <int N>
  __device__ static float2 take(float2 before, const float (&x)[N]) {
    float2 now = before;
    for (const float each : x) now.x = fmaxf(now.x, each);
    now.y *= __expf(before.x - now.x);
    for (const float each : x) now.y += __expf(each - now.x);
    return now;
  }
  __device__ static float2 finish(float2 totals, float) { return {totals.x, 1 / totals.y}; }
  __device__ static float apply(float x, float, float, float2 r) { return __expf(x - r.x) * r.y; }

  static long double last_output(const reals& x, long double, long double) {
    long double sum = 0;
    for (const long double each : x) sum += std::exp(each - x.back());
    return 1 / sum;
  }
};

struct rms_norm : two_sums {
  static constexpr const char* name = "RMS norm";
  static constexpr int broadcasts = 1;

  struct square {
    __host__ __device__ float operator()(float x, float) const { return x * x; }
  };
  struct to_scale {
    float per_element;
    __host__ __device__ float operator()(float squares) const { return rsqrtf(squares * per_element + epsilon); }
  };
  static auto op(float count) { return ops::then(ops::mapped(square{}, ops::sum{}), to_scale{1 / count}); }
  __device__ float operator()(float x, float gain, float scale) const { return x * scale * gain; }

  __device__ static float2 finish(float2 totals, float count) { return {rsqrtf(totals.y / count + epsilon), 0}; }
  __device__ static float apply(float x, float gain, float, float2 r) { return x * r.x * gain; }

  static long double last_output(const reals& x, long double gain, long double) {
    return x.back() * gain / std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0L) / x.size() + epsilon);
  }
};

struct layer_norm : two_sums {
  static constexpr const char* name = "layer norm";
  static constexpr int broadcasts = 2;

  struct value {
    __host__ __device__ float operator()(float x, float, float) const { return x; }
  };
  struct to_standard {
    __host__ __device__ float2 operator()(gpukit::moments_result m) const {
      return {static_cast<float>(m.mean), rsqrtf(static_cast<float>(m.variance()) + epsilon)};
    }
  };
  static auto op(float) { return ops::then(ops::mapped(value{}, ops::moments{}), to_standard{}); }
  __device__ float operator()(float x, float gain, float bias, float2 r) const { return apply(x, gain, bias, r); }

  __device__ static float2 finish(float2 totals, float count) {
    const float mean = totals.x / count;
    return {mean, rsqrtf(totals.y / count - mean * mean + epsilon)};
  }
  __device__ static float apply(float x, float gain, float bias, float2 r) { return (x - r.x) * r.y * gain + bias; }

  static long double last_output(const reals& x, long double gain, long double bias) {
    const long double mean = std::accumulate(x.begin(), x.end(), 0.0L) / x.size();
    long double squares = 0;
    for (const long double each : x) squares += (each - mean) * (each - mean);
    return (x.back() - mean) / std::sqrt(squares / x.size() + epsilon) * gain + bias;
  }
};

/// To fp8, and the scales are kept.
struct quantise {
  static constexpr const char* name = "quantise";
  static constexpr int broadcasts = 0;
  static constexpr float largest_fp8 = 448;

  struct magnitude {
    __host__ __device__ float operator()(float x) const { return fabsf(x); }
  };
  struct to_scale {
    __host__ __device__ float operator()(float largest) const { return largest_fp8 / fmaxf(largest, epsilon); }
  };
  static auto op(float) { return ops::then(ops::mapped(magnitude{}, ops::max{}), to_scale{}); }
  __device__ float operator()(float x, float scale) const { return x * scale; }

  __device__ static float2 start() { return {0, 0}; }
  __device__ static float2 merge(float2 a, float2 b) { return {fmaxf(a.x, b.x), 0}; }
  template <int N>
  __device__ static float2 take(float2 totals, const float (&x)[N]) {
    for (const float each : x) totals.x = fmaxf(totals.x, fabsf(each));
    return totals;
  }
  __device__ static float2 finish(float2 totals, float) { return {to_scale{}(totals.x), 0}; }
  __device__ static float apply(float x, float, float, float2 r) { return x * r.x; }

  static long double last_output(const reals& x, long double, long double) {
    const auto [low, high] = std::minmax_element(x.begin(), x.end());
    return x.back() * largest_fp8 / std::max<long double>({-*low, *high, epsilon});
  }
};

} // namespace bench
