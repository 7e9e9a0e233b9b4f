// The reduction of a whole array, in one launch.
#pragma once

#include <gpukit/detail/core/policy.cuh>
#include <gpukit/detail/device/finish.cuh>
#include <gpukit/detail/device/plan_walk.cuh>
#include <gpukit/detail/operators/reduction.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// A flat walk needs no bound on blocks, but for a middling state, which the compiler would spill to fit one more.
template <class Reduction, class Source>
inline constexpr bool needs_no_bound =
    Source::traits.contiguous &&
    (sizeof(typename Reduction::state) <= tuning::small_state_bytes || Reduction::workspace_words > 0);

template <class Policy, class Reduction, class Source, class Walk, class Out>
GPUKIT_HIDDEN __global__ void
__launch_bounds__(Policy::threads, needs_no_bound<Reduction, Source> ? 0 : least_blocks_on_sm<Policy, Reduction>)
    // NOLINTNEXTLINE(performance-unnecessary-value-param): a kernel takes no references
    reduce_kernel(const __grid_constant__ Reduction reduction, const __grid_constant__ Source source,
                  const __grid_constant__ Walk walk, scratch memory, Out* out) {
  wait_for_previous_kernel();
  constexpr int threads = Policy::threads;

  // Each thread folds its share of the walk.
  const team_place me{static_cast<int>(threadIdx.x), threads, blockIdx.x, gridDim.x};
  auto state = fold_walk<Policy::unroll, index_operand>(reduction, source, walk, me, my_workspace<threads>());

  // The threads of each block merge, and then the blocks.
  const auto write = [&](const auto& total) { write_result<Out>(out, reduction, total); };
  if constexpr (Policy::finish_mode == finish::atomic) {
    state = fold_block<threads>(state, merging(reduction));
    if ((gridDim.x == 1 || finish_atomic(reduction, state, memory)) && threadIdx.x == 0) write(state);
  } else {
    finish_one_result<threads>(reduction, state, {0, static_cast<int>(blockIdx.x), static_cast<int>(gridDim.x), 1},
                               memory, write);
  }
}

template <class Reduction>
constexpr int bytes_in_flight(const source_traits& traits) {
  if (Reduction::workspace_words > 0) return tuning::workspace_bytes_in_flight;
  const bool would_spill = !traits.contiguous && Reduction::uses_indices && traits.largest >= 8;
  return would_spill ? tuning::indexed_bytes_in_flight : tuning::reduce_bytes_in_flight;
}

template <class Reduction, class Source>
using default_reduce_policy =
    policy<Source::traits.contiguous ? tuning::contiguous_reduce_threads : tuning::reduce_threads,
           Source::traits.unroll_for(bytes_in_flight<Reduction>(Source::traits), Source::traits.vector_size())>;

/// A caller with short-lived streams brings scratch of this size, rather than take slots from the pool.
inline constexpr int own_scratch_blocks = 256;
template <class State>
inline constexpr index_t own_scratch_bytes = ticket_bytes + own_scratch_blocks * sizeof(State);

template <class Policy, class Reduction, class Source, class Walk, class Out>
void launch_whole(const Reduction& reduction, const Source& source, const Walk& walk, Out* out,
                  const known_stream& stream, scratch own = {}) {
  using wanted = policy_or<Policy, default_reduce_policy<Reduction, Source>>;
  constexpr int state_bytes = sizeof(typename Reduction::state);
  constexpr bool can_be_atomic = !Reduction::ordered && state_bytes <= 8 && state_bytes == access_dividing(state_bytes);
  constexpr int threads = threads_for<Reduction>(wanted::threads);
  using chosen = policy<threads, wanted::unroll, 0, can_be_atomic ? wanted::finish_mode : finish::ordered>;
  constexpr auto kernel = reduce_kernel<chosen, Reduction, Source, Walk, Out>;
  constexpr int shared_bytes = Reduction::workspace_bytes * threads;

  // No more blocks than run at once: each then loops, and the finish stays short.
  const kernel_info info = inspect_kernel<kernel>(stream, threads, shared_bytes);
  int blocks_on_sm = info.blocks_on_sm;
  if (Reduction::workspace_words > 0 && cuda::std::is_same_v<Policy, automatic>) {
    blocks_on_sm = smaller(blocks_on_sm, tuning::busy_sm_threads / threads);
  }
  const auto [of_vectors, of_loose] = count_batches(walk, {threads, chosen::unroll});
  // Where batches of two kinds alternate, an even number of blocks would give half of them all the slow ones.
  const int wave = info.sm_count * blocks_on_sm;
  const int most_blocks = is_valid<strip_member, Walk> ? (wave - 1) | 1 : wave;
  index_t blocks = limited_grid<wanted>(smaller<index_t>(larger(of_vectors, of_loose), most_blocks));
  const bool has_own = own.tickets != nullptr;
  if (has_own) blocks = smaller<index_t>(blocks, own_scratch_blocks);
  with_scratch(stream, blocks > 1 && !has_own ? blocks * state_bytes : 0, [&](scratch pooled) {
    launch<kernel>({larger<index_t>(blocks, 1), threads, shared_bytes}, stream, reduction, source, walk,
                   has_own ? own : pooled, out);
  });
}

} // namespace detail
GPUKIT_END_NAMESPACE
