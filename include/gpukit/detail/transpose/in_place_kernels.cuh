// The two kernels that read and write the same memory.
#pragma once

#include <gpukit/detail/transform/tiled.cuh>
#include <gpukit/detail/transpose/in_place_plan.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// A block swaps a tile of a square with its mirror image, which has its own room `shift` bytes on. The loads may also
/// touch bytes that another block is writing, but those are never used.
template <int Threads, class Words, class Plan>
GPUKIT_HIDDEN __global__ void __launch_bounds__(Threads)
    transpose_square_kernel(const __grid_constant__ Plan plan, const __grid_constant__ Words words, tile_pairs pairs,
                            int shift) {
  wait_for_previous_kernel();
  const auto pair = pairs[blockIdx.x];
  if (pair.row < 0) return;
  const int shared = shared_start();
  const int tiles = pair.row == pair.col ? 1 : 2;
  const auto place = [&](int i) {
    return plan.grid.place(i == 0 ? pair.row * pairs.side() + pair.col : pair.col * pairs.side() + pair.row);
  };

  // Both are read before either is written.
#pragma unroll 1
  for (int i = 0; i < tiles; ++i)
    copy_tile<direction::in, lead_operand + 1, Words>(plan, place(i), Threads, shared + i * shift);
#pragma unroll 1
  for (int i = 0; i < tiles; ++i) {
    await_tile();
    compute_tile(words, words, plan, place(i), Threads, shared, i * shift);
    __syncthreads();
    copy_tile<direction::out, lead_operand, Words>(plan, place(i), Threads, shared);
  }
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
