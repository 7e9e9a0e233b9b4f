// The bounding box of float3 points, by a reduction of your own.
#include <gpukit/elementwise.cuh>
#include <gpukit/reduce.cuh>

#include <thrust/device_vector.h>

#include <cstdio>

struct box {
  float3 low;
  float3 high;
};

struct bounding_box {
  __host__ __device__ box identity() const {
    return {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
  }
  __device__ box take(const box& b, float3 point) const { return merge(b, {point, point}); }
  __device__ box merge(const box& a, const box& b) const {
    return {{fminf(a.low.x, b.low.x), fminf(a.low.y, b.low.y), fminf(a.low.z, b.low.z)},
            {fmaxf(a.high.x, b.high.x), fmaxf(a.high.y, b.high.y), fmaxf(a.high.z, b.high.z)}};
  }
  __host__ __device__ box result(const box& b) const { return b; }
};

int main() try {
  thrust::device_vector<float3> points(1'000'001);
  const auto helix = [] __device__(std::int64_t i) { return float3{cosf(i), sinf(i), static_cast<float>(i)}; };
  gpukit::transform(gpukit::indices(points.size()), points, helix);

  const auto [low, high] = gpukit::reduce(points, bounding_box{});

  std::printf("from (%.2f, %.2f, %.0f) to (%.2f, %.2f, %.0f)\n", low.x, low.y, low.z, high.x, high.y, high.z);
  return low.x < -0.99F && high.y > 0.99F && high.z == 1e6F ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
