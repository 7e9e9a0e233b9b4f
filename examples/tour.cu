// The card, then add, sum, minmax and transpose, each checked and timed beside CUB, Thrust or cuBLAS.
#include <gpukit/gpukit.cuh>

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_transform.cuh>
#include <cublas_v2.h>
#include <thrust/device_vector.h>
#include <thrust/extrema.h>

#include <cstdio>

namespace {

/// The best of a few turns, since the first ones find the host's caches cold.
template <class Call>
float microseconds(Call call) {
  constexpr int calls = 50;
  float best = INFINITY;
  for (int turn = 0; turn < 5; ++turn) {
    const gpukit::timer timer;
    for (int i = 0; i < calls; ++i) call();
    best = std::min(best, 1000 * timer.elapsed_ms() / calls);
  }
  return best;
}

/// Prints one row of the table, and gives whether the two agree.
template <class Ours, class Theirs, class Agree>
bool race(const char* work, std::int64_t side, Ours ours, const char* peer, Theirs theirs, Agree agree) {
  const float our_time = microseconds(ours);
  const float their_time = microseconds(theirs);
  const bool same = agree();
  std::printf("%-10s %6lld  %9.1f  %-7s %9.1f  %5.2fx  %s\n", work, static_cast<long long>(side), our_time, peer,
              their_time, their_time / our_time, same ? "yes" : "NO");
  return same;
}

bool tour(cublasHandle_t cublas, std::int64_t side) {
  const auto n = static_cast<int>(side * side);
  thrust::device_vector<float> a(n);
  thrust::device_vector<float> b(n);
  thrust::device_vector<float> ours(n);
  thrust::device_vector<float> theirs(n);
  thrust::device_vector<char> scratch(1 << 20);
  gpukit::transform(gpukit::indices(n), a, [] __device__(std::int64_t i) { return 2 + sinf(i); });
  gpukit::fill(b, 0.5F);
  float* const input = a.data().get();
  float* const output = theirs.data().get();
  const auto same_arrays = [&] { return ours == theirs; };

  const auto our_add = [&] { gpukit::add(a, b, ours); };
  const auto their_add = [&] {
    gpukit::check(
        cub::DeviceTransform::Transform(cuda::std::tuple{input, b.data().get()}, output, n, cuda::std::plus<>{}));
  };
  bool right = race("add", side, our_add, "CUB", their_add, same_arrays);

  const auto our_sum = [&] { gpukit::reduce_into(a, ours.data(), gpukit::ops::sum{}); };
  const auto their_sum = [&] {
    std::size_t bytes = scratch.size();
    gpukit::check(cub::DeviceReduce::Sum(scratch.data().get(), bytes, input, output, n));
  };
  right &= race("sum", side, our_sum, "CUB", their_sum, [&] { return std::abs(ours[0] / theirs[0] - 1) < 1e-4F; });

  gpukit::minmax_result<float> range{};
  auto places = thrust::minmax_element(a.data(), a.data() + 1);
  const auto our_minmax = [&] { range = gpukit::minmax(a); };
  const auto their_minmax = [&] { places = thrust::minmax_element(a.data(), a.data() + n); };
  right &= race("minmax", side, our_minmax, "Thrust", their_minmax,
                [&] { return range.min == *places.first && range.max == *places.second; });

  const auto our_transpose = [&] {
    gpukit::transpose(gpukit::view(input, side, side), gpukit::view(ours.data(), side, side));
  };
  const auto their_transpose = [&] {
    const float one = 1;
    const float zero = 0;
    cublasSgeam(cublas, CUBLAS_OP_T, CUBLAS_OP_N, side, side, &one, input, side, &zero, output, side, output, side);
  };
  return race("transpose", side, our_transpose, "cuBLAS", their_transpose, same_arrays) && right;
}

} // namespace

int main() try {
  const gpukit::device_info gpu = gpukit::current_device();
  std::printf("%s: sm_%d%d, %d SMs, %.0f GiB, %.0f GB/s at its peak\n\n", gpu.name.c_str(), gpu.cc_major, gpu.cc_minor,
              gpu.sm_count, gpu.memory_bytes / 0x1p30, gpu.peak_bytes_per_s / 1e9);
  cublasHandle_t cublas{};
  if (cublasCreate(&cublas) != CUBLAS_STATUS_SUCCESS) throw std::runtime_error("cuBLAS did not start");
  std::printf("%-10s %6s  %9s  %-7s %9s  %6s  %s\n", "floats", "side", "gpukit us", "peer", "peer us", "ratio", "same");
  bool right = true;
  for (const std::int64_t side : {512, 8191}) right &= tour(cublas, side);
  cublasDestroy(cublas);
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
