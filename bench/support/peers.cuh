// CUB and Thrust at their best: scratch ready beforehand, and 32-bit counts where they fit.
#pragma once

#include "agree.cuh"
#include "draw.cuh"
#include "pool.cuh"

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <thrust/execution_policy.h>
#include <thrust/iterator/transform_iterator.h>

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

template <class T>
struct range_of {
  using range = gpukit::minmax_result<T>;
  __host__ __device__ range operator()(T x) const { return {x, x}; }
  __host__ __device__ range operator()(range a, range b) const {
    return {b.min < a.min ? b.min : a.min, a.max < b.max ? b.max : a.max};
  }
};

/// CUB's sum, minmax or argmax of segments. `out` has room for as many of gpukit's results.
template <class Op, class T, class Offsets>
void cub_segments(const T* in, Offsets offsets, std::int64_t segments, void* out) {
  using reduce = cub::DeviceSegmentedReduce;
  using result = gpukit::result_t<Op, T>;
  run_cub(segments, [&](void* scratch, std::size_t& bytes, int n) {
    if constexpr (std::is_same_v<Op, gpukit::ops::argmax>) {
      return reduce::ArgMax(scratch, bytes, in, static_cast<cub::KeyValuePair<int, T>*>(out), n, offsets, offsets + 1,
                            stream());
    } else if constexpr (std::is_same_v<Op, gpukit::ops::minmax>) {
      return reduce::Reduce(scratch, bytes, thrust::make_transform_iterator(in, range_of<T>{}),
                            static_cast<result*>(out), n, offsets, offsets + 1, range_of<T>{},
                            Op{}.template for_element<T>().identity(), stream());
    } else if constexpr (std::is_arithmetic_v<T>) {
      return reduce::Sum(scratch, bytes, in, static_cast<result*>(out), n, offsets, offsets + 1, stream());
    } else {
      return reduce::Sum(scratch, bytes, thrust::make_transform_iterator(in, cast_to<result>{}),
                         static_cast<result*>(out), n, offsets, offsets + 1, stream());
    }
  });
}

/// Thrust's reductions ask for one piece of scratch at a time.
struct ready_allocator {
  using value_type = char;

  static char* allocate(std::ptrdiff_t bytes) {
    require(bytes <= static_cast<std::ptrdiff_t>(peer_scratch_bytes));
    return static_cast<char*>(peer_scratch());
  }
  static void deallocate(char*, std::size_t) {}
};

inline auto with_ready_scratch() {
  static ready_allocator allocator;
  return thrust::cuda::par_nosync(allocator).on(stream());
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
