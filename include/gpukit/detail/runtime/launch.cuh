// The one place where kernels are launched.
#pragma once

#include <gpukit/detail/runtime/trace.cuh>

#include <atomic>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

inline constexpr index_t max_grid_blocks = INT32_MAX;
inline constexpr int block_shared_room = default_shared_bytes - 2048; // the rest is for a kernel's own small arrays

/// For launch bounds: how many blocks make about this many threads on an SM, as far as the GPU allows.
constexpr int blocks_making(int threads_on_sm, int threads) {
#if __CUDA_ARCH__ == 750
  threads_on_sm = smaller(threads_on_sm, 1024);
#endif
  return smaller(larger<int>(threads_on_sm / round_up(threads, warp_size), 1), 16);
}

/// Halves the threads, as powers of two, until a block has this much shared memory for each of them.
constexpr int threads_that_fit(int wanted, int bytes_each) {
  int threads = wanted;
  while (threads > warp_size && round_up(threads, warp_size) * bytes_each > block_shared_room)
    threads = ceil_power_of_two(threads) / 2;
  return threads;
}

/// The grid for this many blocks, of which the kernel takes several each if the policy limits them.
template <class Policy>
index_t limited_grid(index_t blocks) {
  return smaller<index_t>(blocks, Policy::max_blocks > 0 ? Policy::max_blocks : max_grid_blocks);
}

struct launch_shape {
  index_t blocks; ///< 1 to max_grid_blocks
  int threads;
  int shared_bytes = 0;
  int cluster_blocks = 1; ///< more only if the kernel is_for_sm90
};

/// Whether a kernel that reports this PTX version has sm_90's instructions compiled in. Link-time optimisation reports
/// the version of the link, so the list of what was compiled decides.
constexpr bool is_compiled_for_sm90(int ptx_version) {
  int compiled_for = 0;
  for (const int architecture : {__CUDA_ARCH_LIST__}) {
#ifdef __CUDACC_RDC__
    if (architecture < 900) return false; // the linker may have taken this one
#endif
    if (architecture <= 10 * ptx_version) compiled_for = larger(compiled_for, architecture);
  }
  return compiled_for >= 900;
}

#ifdef GPUKIT_NO_EARLY_LAUNCH
inline constexpr bool allows_early_launch = false;
#else
inline constexpr bool allows_early_launch = true;
#endif

struct alignas(8) kernel_info {
  std::int16_t device;
  std::int16_t sm_count;     ///< 0 until the runtime has been asked
  std::int16_t blocks_on_sm; ///< at once
  bool is_for_sm90;

  [[nodiscard]] int wave() const { return sm_count * blocks_on_sm; }
};

/// Asks the runtime once for each device: blocks_on_sm is for the block that was first asked about.
template <auto Kernel>
GPUKIT_HIDDEN kernel_info inspect_kernel(const known_stream& stream, int threads, int shared_bytes = 0) {
  // This has no destructor, so it outlasts calls from static destructors. Devices past the 16th share its entries.
  static std::atomic<kernel_info> by_device[16];
  const int device = stream.device.ordinal;
  std::atomic<kernel_info>& entry = by_device[device % std::size(by_device)];
  kernel_info info = entry.load(std::memory_order_relaxed);
  if (info.sm_count > 0 && info.device == device) return info;

  const auto* kernel = reinterpret_cast<const void*>(Kernel);
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel));
  int blocks_on_sm = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_on_sm, kernel, threads, shared_bytes));
  info.device = device;
  info.sm_count = device_attribute(cudaDevAttrMultiProcessorCount);
  info.blocks_on_sm = larger(blocks_on_sm, 1);
  info.is_for_sm90 = is_compiled_for_sm90(attributes.ptxVersion);
  entry.store(info, std::memory_order_relaxed);
  return info;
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

/// Calls work(block) for this block's share of a plan's blocks: one, unless the policy limits the grid.
template <class Policy, class Work>
__device__ void for_each_block(index_t blocks, Work work) {
  if constexpr (Policy::max_blocks == 0) {
    work(blockIdx.x);
  } else {
    for (index_t block = blockIdx.x; block < blocks; block += gridDim.x) {
      work(static_cast<int>(block));
      __syncthreads();
    }
  }
}

template <class T>
__device__ T* dynamic_shared_memory() {
  extern __shared__ uint4 gpukit_dynamic_shared[];
  return reinterpret_cast<T*>(gpukit_dynamic_shared);
}

/// The same in every context.
template <auto Kernel>
GPUKIT_HIDDEN CUfunction kernel_handle() {
  static const auto handle = [] {
    cudaKernel_t found{};
    check(cudaGetKernel(&found, reinterpret_cast<const void*>(Kernel)));
    return reinterpret_cast<CUfunction>(found);
  }();
  return handle;
}

/// The kernel's own type converts the arguments.
template <class... Parameters>
GPUKIT_HIDDEN void launch_with(void (*)(Parameters...), CUfunction kernel, const CUlaunchConfig& config,
                               const cuda::std::type_identity_t<Parameters>&... arguments) {
  const void* addresses[] = {static_cast<const void*>(&arguments)...};
  check(driver::get().launch(&config, kernel, const_cast<void**>(addresses), nullptr));
}

/// Always the most there is, so that threads that ask for different amounts cannot undercut each other.
inline void allow_large_shared_memory(const void* kernel, const device_facts& device) {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel));
  const int most = device.most_block_shared_bytes - static_cast<int>(attributes.sharedSizeBytes);
  if (attributes.maxDynamicSharedSizeBytes < most)
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most));
}

/// Reads no error state but the launch's own, so an error that the caller left pending survives.
template <auto Kernel, class... Arguments>
GPUKIT_HIDDEN void launch(launch_shape shape, const known_stream& stream, const Arguments&... arguments) {
  if (shape.shared_bytes > default_shared_bytes)
    allow_large_shared_memory(reinterpret_cast<const void*>(Kernel), stream.device);
  CUlaunchAttribute attributes[2]{};
  CUlaunchConfig config{};
  config.gridDimX = shape.blocks;
  config.blockDimX = shape.threads;
  config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1;
  config.sharedMemBytes = shape.shared_bytes;
  config.hStream = stream.handle;
  config.attrs = attributes;
  const bool can_wait = inspect_kernel<Kernel>(stream, shape.threads, shape.shared_bytes).is_for_sm90;
  if (allows_early_launch && can_wait && launch_streak::current().extend(stream)) {
    attributes[config.numAttrs].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes[config.numAttrs++].value.programmaticStreamSerializationAllowed = 1;
  }
  if (shape.cluster_blocks > 1) {
    attributes[config.numAttrs].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes[config.numAttrs++].value.clusterDim = {static_cast<unsigned>(shape.cluster_blocks), 1, 1};
  }
  traced_call::check_stream(stream.handle, "before");
  launch_with(Kernel, kernel_handle<Kernel>(), config, arguments...);
  traced_call::check_stream(stream.handle, "in");
}

} // namespace detail
GPUKIT_END_NAMESPACE
