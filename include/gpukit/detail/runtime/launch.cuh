// The one place where kernels are launched.
#pragma once

#include <gpukit/detail/runtime/trace.cuh>

#include <vector>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

inline constexpr index_t max_grid_blocks = INT32_MAX;

/// For launch bounds: how many blocks make about this many threads on an SM, as far as the GPU allows.
constexpr int blocks_making(int threads_on_sm, int threads) {
#if __CUDA_ARCH__ == 750
  threads_on_sm = smaller(threads_on_sm, 1024);
#endif
  return smaller(larger<int>(threads_on_sm / (ceil_div(threads, warp_size) * warp_size), 1), 16);
}

struct launch_shape {
  index_t blocks; ///< 1 to max_grid_blocks
  int threads;
  int shared_bytes = 0;
};

struct kernel_info {
  bool waits_for_previous; ///< false for code built below sm_90, whatever GPU it runs on
  int sm_count;
  int blocks_on_sm; ///< at once
};

/// Asks the runtime once for each thread and device: blocks_on_sm is for the block that was first asked about.
template <auto Kernel>
GPUKIT_HIDDEN kernel_info inspect_kernel(int threads, int shared_bytes = 0) {
  thread_local std::vector<kernel_info> by_device;
  const auto device = static_cast<std::size_t>(current_ordinal());
  if (by_device.size() <= device) by_device.resize(device + 1);
  if (by_device[device].sm_count == 0) {
    const auto* kernel = reinterpret_cast<const void*>(Kernel);
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel));
    int per_sm = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, kernel, threads, shared_bytes));
    by_device[device] = {attributes.ptxVersion >= 90, device_attribute(cudaDevAttrMultiProcessorCount),
                         larger(per_sm, 1)};
  }
  return by_device[device];
}

/// The first statement of every kernel: launch() lets a kernel start before the previous one in its stream ends.
__device__ inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  // The compiler may lift a read-only load, as in a caller's functor, above the wait, but not above a branch that
  // it can only decide after it. This one is never taken.
  if (clock64() < 0) __trap();
#endif
}

template <class T>
__device__ T* dynamic_shared_memory() {
  extern __shared__ uint4 gpukit_dynamic_shared[];
  return reinterpret_cast<T*>(gpukit_dynamic_shared);
}

/// This thread's latest launches on one stream. Starting a kernel early only pays in such a run, and is not safe
/// outside one: once a graph has run, driver 580 hangs on new streams that start a kernel early after a memset.
struct GPUKIT_HIDDEN launch_streak {
  unsigned long long stream = 0;
  int launches = 0;

  static launch_streak& current() {
    thread_local launch_streak streak;
    return streak;
  }

  /// Counts a launch, and says whether it may start early.
  bool extend(const known_stream& on) {
    if (on.capturing) return true;
    constexpr int long_enough = 8;
    *this = {on.id, on.id == stream ? smaller(launches + 1, long_enough) : 0};
    return launches == long_enough;
  }
};

GPUKIT_HIDDEN inline void clear(void* memory, index_t bytes, cudaStream_t stream) {
  check(cudaMemsetAsync(memory, 0, bytes, stream));
  launch_streak::current().launches = 0;
}

template <class... Parameters>
GPUKIT_HIDDEN void launch_with(void (*kernel)(Parameters...), const cudaLaunchConfig_t& config,
                               const cuda::std::type_identity_t<Parameters>&... arguments) {
  const void* addresses[] = {static_cast<const void*>(&arguments)...};
  check(cudaLaunchKernelExC(&config, reinterpret_cast<const void*>(kernel), const_cast<void**>(addresses)));
}

/// Reads no error state but the launch's own, so an error that the caller left pending survives.
template <auto Kernel, class... Arguments>
GPUKIT_HIDDEN void launch(launch_shape shape, const known_stream& stream, const Arguments&... arguments) {
  if (shape.shared_bytes > default_shared_bytes) {
    // Always the most there is, so that threads that ask for different amounts cannot undercut each other.
    const auto* kernel = reinterpret_cast<const void*>(Kernel);
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel));
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) -
                                   static_cast<int>(attributes.sharedSizeBytes)));
  }
  cudaLaunchAttribute start_early{};
  start_early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  start_early.val.programmaticStreamSerializationAllowed = 1;
  const bool is_early = inspect_kernel<Kernel>(shape.threads, shape.shared_bytes).waits_for_previous &&
                        launch_streak::current().extend(stream);
  const cudaLaunchConfig_t config{dim3(static_cast<unsigned>(shape.blocks)),
                                  dim3(shape.threads),
                                  static_cast<std::size_t>(shape.shared_bytes),
                                  stream.handle,
                                  &start_early,
                                  is_early ? 1U : 0U};
  traced_call::check_stream(stream.handle, "before");
  launch_with(Kernel, config, arguments...);
  traced_call::check_stream(stream.handle, "in");
}

} // namespace detail
GPUKIT_END_NAMESPACE
