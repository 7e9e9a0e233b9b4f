// How many blocks share the elements of a result.
#pragma once

#include <gpukit/detail/runtime/scratch.cuh>
#include <gpukit/detail/tuning/reduce.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// What a plan must know of the kernel and the GPU.
struct block_budget {
  int threads;
  int unroll;
  int sm_count;
  int blocks_on_sm;
  int state_bytes;
  int tickets;

  /// A wave is the blocks that run at once.
  [[nodiscard]] int wave() const { return sm_count * blocks_on_sm; }
};

/// The most lanes, as a power of two, that are within a warp and the limit. At least one.
inline int lane_bits_for(int limit) { return 31 - __builtin_clz(smaller(larger(limit, 1), warp_size)); }

/// How many splits, at most `most`, to make of each of `jobs` that would each take one block, so that they come to
/// whole waves. Each split leaves `bytes_each` in scratch. With waves of 396 blocks, 10 jobs get 39 splits each.
inline index_t choose_splits(index_t jobs, index_t most, index_t bytes_each, const block_budget& budget) {
  const int wave = budget.wave();
  index_t blocks = smaller<index_t>(budget.tickets, most_scratch_bytes / bytes_each);
  if (jobs * tuning::idle_factor_for_one_wave <= wave) blocks = smaller<index_t>(blocks, wave);
  if (blocks > wave) blocks -= blocks % wave;
  return larger<index_t>(smaller(blocks / jobs, most), 1);
}

} // namespace detail
GPUKIT_END_NAMESPACE
