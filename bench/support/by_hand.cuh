// The kernels that a user would write for a job of jobs.cuh. Each reads its elements twice, the second time from the
// cache, and gives a result a block, a warp or a thread, as suits its size.
#pragma once

#include "race.cuh"

#include <gpukit/block.cuh>

namespace bench {

/// The array is [slabs, height, across, width], and a result is one slab's height x width at one place across.
struct job_shape {
  int slabs;
  int height;
  int across;
  int width;

  [[nodiscard]] __host__ __device__ int results() const { return slabs * across; }
  [[nodiscard]] __host__ __device__ int each() const { return height * width; }
  [[nodiscard]] std::int64_t size() const { return std::int64_t{results()} * each(); }
};

template <class T, class Out>
struct job_arrays {
  const T* x;
  const T* gain; ///< along the width, as is the bias
  const T* bias;
  Out* out;
  float* kept; ///< for each result, or null
};

template <class T, int N>
struct alignas(N * sizeof(T)) packet {
  T values[N];
};

template <int Team>
inline constexpr int hand_block = Team > 32 ? Team : 128;

template <class Job, int Team, int N, class T, class Out>
__global__ void __launch_bounds__(hand_block<Team>) job_by_hand(job_shape s, job_arrays<T, Out> arrays) {
  const int result = blockIdx.x * (hand_block<Team> / Team) + threadIdx.x / Team;
  if (result >= s.results()) return;
  const std::int64_t first = (std::int64_t{result / s.across} * s.height * s.across + result % s.across) * s.width;
  const auto for_each_packet = [&](auto use) {
#pragma unroll 4
    for (int i = threadIdx.x % Team * N; i < s.each(); i += Team * N) {
      int row = s.width == 1 ? i : 0;
      if (s.height > 1 && s.width > 1) row = i / s.width;
      const int column = i - row * s.width;
      const std::int64_t at = first + std::int64_t{row} * s.across * s.width + column;
      const auto loaded = *reinterpret_cast<const packet<T, N>*>(arrays.x + at);
      float x[N];
      for (int j = 0; j < N; ++j) x[j] = loaded.values[j];
      use(x, at, column);
    }
  };

  float2 totals = Job::start();
  for_each_packet([&](const auto& x, std::int64_t, int) { totals = Job::take(totals, x); });
  const auto merge = [](float2 a, float2 b) { return Job::merge(a, b); };
  if constexpr (Team == 32) totals = gpukit::warp_reduce(totals, merge);
  if constexpr (Team > 32) totals = gpukit::block_reduce<Team>(totals, merge);
  const float2 r = Job::finish(totals, s.each());
  if (arrays.kept != nullptr && threadIdx.x % Team == 0) arrays.kept[result] = r.x;

  for_each_packet([&](const auto& x, std::int64_t at, int column) {
    const auto gain = *reinterpret_cast<const packet<T, N>*>(arrays.gain + column);
    const auto bias = *reinterpret_cast<const packet<T, N>*>(arrays.bias + column);
    packet<Out, N> y;
    for (int j = 0; j < N; ++j) y.values[j] = Out(Job::apply(x[j], gain.values[j], bias.values[j], r));
    *reinterpret_cast<packet<Out, N>*>(arrays.out + at) = y;
  });
}

template <class Job, int N, class T, class Out>
void launch_by_hand(job_shape s, job_arrays<T, Out> arrays) {
  const auto launch = [&](auto team) {
    constexpr int threads = hand_block<team>;
    job_by_hand<Job, team, N><<<(s.results() - 1) / (threads / team) + 1, threads, 0, stream()>>>(s, arrays);
  };
  const int packets = s.each() / N;
  if (s.width < 16 || packets < 8) return launch(std::integral_constant<int, 1>{});
  if (packets <= 256) return launch(std::integral_constant<int, 32>{});
  if (packets <= 2048) return launch(std::integral_constant<int, 256>{});
  launch(std::integral_constant<int, 1024>{});
}

template <class Job, class T, class Out>
void run_by_hand(job_shape s, job_arrays<T, Out> arrays) {
  constexpr int wide = 16 / sizeof(T);
  if (s.width % wide == 0) return launch_by_hand<Job, wide>(s, arrays);
  launch_by_hand<Job, 1>(s, arrays);
}

} // namespace bench
