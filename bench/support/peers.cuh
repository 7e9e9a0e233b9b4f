// CUB at its best: scratch ready beforehand, and 32-bit counts where they fit.
#pragma once

#include "agree.cuh"
#include "draw.cuh"
#include "pool.cuh"

#include <cub/device/device_reduce.cuh>

#if CUB_VERSION >= 300200
#include <cuda/execution>
#include <cuda/memory_resource>
#endif

namespace bench {

inline constexpr std::size_t peer_scratch_bytes = 16 * MiB;

inline void* peer_scratch() {
  static const device_memory memory = allocate(peer_scratch_bytes);
  return memory.get();
}

/// Calls algorithm(scratch, bytes, count), with a count of the narrowest type that CUB compiles for here.
template <class Count = int, class Algorithm>
void run_cub(std::int64_t count, Algorithm algorithm) {
  std::size_t bytes = peer_scratch_bytes;
  gpukit::check(algorithm(peer_scratch(), bytes, static_cast<Count>(count)));
}

template <class Count = int, class Input, class Result, class Combine, class Map>
void cub_reduce(Input in, std::int64_t count, Result* out, Combine combine, Map map, Result identity) {
  run_cub<Count>(count, [&](void* scratch, std::size_t& bytes, Count n) {
    return cub::DeviceReduce::TransformReduce(scratch, bytes, in, out, n, combine, map, identity, stream());
  });
}

template <class To>
struct cast_to {
  template <class T>
  __host__ __device__ To operator()(T x) const {
    return static_cast<To>(x);
  }
};

template <class Count = int, class T, class Result>
void cub_sum(const T* in, std::int64_t count, Result* out) {
  if constexpr (std::is_arithmetic_v<T>) {
    run_cub<Count>(count, [&](void* scratch, std::size_t& bytes, Count n) {
      return cub::DeviceReduce::Sum(scratch, bytes, in, out, n, stream());
    });
  } else {
    cub_reduce<Count>(in, count, out, cuda::std::plus<>{}, cast_to<Result>{}, Result{});
  }
}

#if CUB_VERSION >= 300200
/// Keeps allocation out of the calls that take an environment.
struct ready_scratch {
  void* allocate(cuda::stream_ref, std::size_t, std::size_t = 0) { return peer_scratch(); }
  void* allocate_sync(std::size_t, std::size_t = 0) { return peer_scratch(); }
  void deallocate(cuda::stream_ref, void*, std::size_t, std::size_t = 0) noexcept {}
  void deallocate_sync(void*, std::size_t, std::size_t = 0) noexcept {}
  bool operator==(const ready_scratch&) const { return true; }
  bool operator!=(const ready_scratch&) const { return false; }
  friend void get_property(const ready_scratch&, cuda::mr::device_accessible) {}
};

template <class T, class Determinism>
void cub_sum(const T* in, std::int64_t count, T* out, Determinism determinism) {
  namespace execution = cuda::std::execution;
  const execution::env environment{cuda::stream_ref(stream()), cuda::execution::require(determinism),
                                   execution::prop{cuda::mr::get_memory_resource, ready_scratch{}}};
  gpukit::check(cub::DeviceReduce::Sum(in, out, static_cast<int>(count), environment));
}
#endif

inline constexpr std::int64_t small_sizes[] = {64 * KiB, 256 * KiB, MiB, 4 * MiB};

} // namespace bench
