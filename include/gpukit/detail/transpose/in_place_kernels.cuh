// The two kernels that read and write the same memory.
#pragma once

#include <gpukit/detail/transpose/in_place_plan.cuh>
#include <gpukit/detail/transpose/tile_kernels.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Half of a block moves a tile of a square, and half its mirror image. Their loads may also touch bytes that another
/// block is writing, but those are shifted out unused.
template <class Word, int Team>
GPUKIT_HIDDEN __global__ void __launch_bounds__(2 * Team, blocks_making(sizeof(Word) < 4 ? 1024 : 1280, 2 * Team))
    transpose_square_kernel(const __grid_constant__ tile_plan plan, tile_pairs pairs) {
  wait_for_previous_kernel();
  const auto [row, col] = pairs[blockIdx.x];
  if (row < 0) return;
  const bool mirrored = threadIdx.x >= Team;
  tile_place place = plan.place(mirrored ? col : row, mirrored ? row : col, 0);
  if (mirrored && row == col) place.in.runs = place.out.runs = 0;
  char* const shared = dynamic_shared_memory<char>() + (mirrored ? plan.shared_bytes : 0);
  staged_tile<Word, Team>(plan, place, shared, threadIdx.x % Team).move();
}

/// Moves one word of each block of a cycle.
template <class Word>
__device__ void rotate_cycle(const block_cycles& cycles, int leader, index_t byte) {
  constexpr int loads_in_flight = 4;
  const auto word = [&](int block) -> Word& { return *global_pointer<Word>(cycles.address(block) + byte); };
  const Word first = word(leader);
  int hole = leader;
  for (int next = cycles.source(leader); next != leader;) {
    int from[loads_in_flight];
    Word moving[loads_in_flight];
#pragma unroll
    for (int i = 0; i < loads_in_flight; ++i) {
      from[i] = next;
      if (next == leader) continue;
      moving[i] = word(next);
      next = cycles.source(next);
    }
#pragma unroll
    for (int i = 0; i < loads_in_flight; ++i) {
      if (from[i] == leader) continue;
      word(hole) = moving[i];
      hole = from[i];
    }
  }
  word(hole) = first;
}

/// A thread carries the same word of every block round every cycle, so threads never meet. Takes whole warps, whose
/// lanes share the search for the cycles.
template <class Word>
GPUKIT_HIDDEN __global__ void follow_cycles_kernel(const __grid_constant__ block_cycles cycles) {
  wait_for_previous_kernel();
  const index_t byte = (index_t{blockIdx.x} * blockDim.x + threadIdx.x) * sizeof(Word);
  for (int first = 0; first < cycles.blocks(); first += warp_size) {
    const int candidate = first + threadIdx.x % warp_size;
    unsigned leaders = __ballot_sync(~0U, candidate < cycles.blocks() && cycles.leads_cycle(candidate));
    for (; leaders != 0 && byte < cycles.block_bytes; leaders &= leaders - 1) {
      rotate_cycle<Word>(cycles, first + __ffs(leaders) - 1, byte);
    }
  }
}

} // namespace detail
GPUKIT_END_NAMESPACE
