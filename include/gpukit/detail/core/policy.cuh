// The policies that <gpukit/policy.cuh> gives to users, and that kernels are compiled for.
#pragma once

#include <gpukit/detail/core/config.cuh>

GPUKIT_BEGIN_NAMESPACE

/// How the blocks of a whole-array reduction combine their results.
enum class finish : std::uint8_t {
  ordered, ///< the last block folds them in a fixed order, so results repeat bit for bit
  atomic,  ///< each block combines its own atomically, so floating-point sums may differ in their last bits
};

/// The default policy: each algorithm chooses from the types, the shapes and the GPU.
struct automatic {};

/// Threads in a block, wide loads in flight in each thread, and a limit on the grid (0 lets gpukit choose).
template <int Threads, int Unroll = 1, int MaxBlocks = 0, finish Finish = finish::ordered>
struct policy {
  static_assert(Threads >= 1 && Threads <= 1024, "gpukit::policy takes 1 to 1024 threads");
  static_assert(Unroll >= 1, "gpukit::policy takes a positive unroll");
  static_assert(MaxBlocks >= 0, "gpukit::policy takes a positive limit on blocks, or 0 for none");

  static constexpr int threads = Threads;
  static constexpr int unroll = Unroll;
  static constexpr int max_blocks = MaxBlocks;
  static constexpr finish finish_mode = Finish;
};

/// The input tile, in elements, that a block of Threads transposes through shared memory.
template <int Rows, int Cols, int Threads = 256>
struct tile_policy {
  static_assert(Rows >= 1 && Cols >= 1, "gpukit::tile_policy takes a tile with positive sides");
  static_assert(Threads >= 1 && Threads <= 1024, "gpukit::tile_policy takes 1 to 1024 threads");

  static constexpr int rows = Rows;
  static constexpr int cols = Cols;
  static constexpr int threads = Threads;
};

namespace detail {

template <class Policy>
using unroll_of = decltype(Policy::unroll);

/// The caller's policy, or Default where the caller left the choice to gpukit.
template <class Policy, class Default>
struct choose_policy {
  static_assert(cuda::std::is_same_v<Policy, automatic> || is_valid<unroll_of, Policy>,
                "the first template argument of this gpukit algorithm must be a gpukit::policy");
  using type = cuda::std::conditional_t<is_valid<unroll_of, Policy>, Policy, Default>;
};

template <class Policy, class Default>
using policy_or = typename choose_policy<Policy, Default>::type;

} // namespace detail
GPUKIT_END_NAMESPACE
