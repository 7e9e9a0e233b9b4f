// The reduction of a whole array, in one launch.
#pragma once

#include <gpukit/detail/device/fold.cuh>
#include <gpukit/detail/device/plan_walk.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <class Op>
using merges_by_plus = cuda::std::enable_if_t<cuda::std::is_same_v<typename Op::merge_with, plus>>;

/// As finish_ordered, through one shared state. Scratch is left at zero, so that holds state XOR identity.
template <class Reduction, class State>
__device__ bool finish_atomic(const Reduction& reduction, State& state, scratch memory) {
  using word = word_t<smaller<int>(sizeof(State), 4)>;
  using bits = cuda::std::conditional_t<sizeof(State) == 8, std::uint64_t, word>;
  const auto identity = from_bits<bits>(reduction.identity());
  const auto to_state = [=](bits b) { return from_bits<State>(static_cast<bits>(b ^ identity)); };
  const auto to_bits = [=](const State& s) { return static_cast<bits>(from_bits<bits>(s) ^ identity); };
  auto* shared = reinterpret_cast<bits*>(memory.tickets + 2);
  if (threadIdx.x == 0) {
    bool added = false;
    if constexpr (is_valid<merges_by_plus, decltype(reduction.op)>) {
      added = identity == 0;
      if (added) atomic_combine(reinterpret_cast<State*>(shared), state, plus{});
    }
    const auto merge = [&](bits a, bits b) { return to_bits(reduction.merge(to_state(a), to_state(b))); };
    if (!added) atomic_combine(shared, to_bits(state), merge);
  }
  if (!arrives_last(memory.tickets, gridDim.x)) return false;
  if (threadIdx.x == 0) {
    state = to_state(*shared);
    *shared = 0;
  }
  return true;
}

template <class Policy, class Reduction, class Source, class Walk, class Out>
GPUKIT_HIDDEN __global__ void __launch_bounds__(Policy::threads,
                                                Source::traits.contiguous ? 0 : least_blocks_on_sm<Policy, Reduction>)
    reduce_kernel(const __grid_constant__ Reduction reduction, const __grid_constant__ Source source,
                  const __grid_constant__ Walk walk, scratch memory, Out* out) {
  wait_for_previous_kernel();
  constexpr int threads = Policy::threads;
  const team_place me{static_cast<int>(threadIdx.x), threads, blockIdx.x, gridDim.x};
  auto state = fold_walk<Policy::unroll, index_operand>(reduction, source, walk, me, my_workspace<threads>());
  state = fold_block<threads>(state, merging(reduction));
  if (gridDim.x > 1) {
    if constexpr (Policy::finish_mode == finish::atomic) {
      if (!finish_atomic(reduction, state, memory)) return;
    } else {
      auto* states = memory.data<decltype(state)>();
      if (!finish_ordered<threads>(reduction, state, blockIdx.x, gridDim.x, memory.tickets, states)) return;
    }
  }
  if (threadIdx.x == 0) write_result<Out>(out, reduction, state);
}

/// 64 bytes in flight for each thread hide the memory's latency, even where registers halve the threads on an SM.
template <class Reduction>
constexpr int bytes_in_flight(const source_traits& traits) {
  if (Reduction::workspace_words > 0) return 128; // a workspace is costly to settle, so fewer threads take more each
  return !traits.contiguous && Reduction::uses_indices && traits.largest >= 8 ? 48 : 64; // more would spill
}

/// A strided walk takes more registers, which smaller blocks share out better.
template <class Reduction, class Source>
using default_reduce_policy =
    policy<Source::traits.contiguous ? 512 : 256,
           Source::traits.unroll_for(bytes_in_flight<Reduction>(Source::traits), Source::traits.vector_size())>;

/// A caller with short-lived streams brings scratch of this size, rather than take slots from the pool.
inline constexpr int own_scratch_blocks = 256;
template <class State>
inline constexpr index_t own_scratch_bytes = ticket_bytes + own_scratch_blocks * sizeof(State);

template <class Policy, class Reduction, class Source, class Walk, class Out>
void launch_reduce(const Reduction& reduction, const Source& source, const Walk& walk, Out* out,
                   const known_stream& stream, scratch own = {}) {
  constexpr bool is_heavy = Reduction::workspace_words > 0;
  using wanted = policy_or<Policy, default_reduce_policy<Reduction, Source>>;
  constexpr int state_bytes = sizeof(typename Reduction::state);
  constexpr bool can_be_atomic = !Reduction::ordered && state_bytes <= 8 && state_bytes == access_dividing(state_bytes);
  constexpr int threads = threads_for<Reduction>(wanted::threads);
  using chosen = policy<threads, wanted::unroll, 0, can_be_atomic ? wanted::finish_mode : finish::ordered>;
  constexpr auto kernel = reduce_kernel<chosen, Reduction, Source, Walk, Out>;
  constexpr int shared_bytes = 8 * Reduction::workspace_words * threads;

  // No more blocks than run at once: each then loops, and the finish stays short.
  index_t blocks =
      larger(ceil_div(walk.vectors, threads * chosen::unroll), ceil_div(walk.loose, threads * Walk::loose_unroll));
  const kernel_info info = inspect_kernel<kernel>(threads, shared_bytes);
  const int blocks_on_sm = is_heavy && cuda::std::is_same_v<Policy, automatic>
                               ? smaller<int>(info.blocks_on_sm, 768 / threads)
                               : info.blocks_on_sm;
  blocks = smaller<index_t>(blocks, info.sm_count * blocks_on_sm);
  if constexpr (wanted::max_blocks > 0) blocks = smaller<index_t>(blocks, wanted::max_blocks);
  const bool has_own = own.tickets != nullptr;
  if (has_own) blocks = smaller<index_t>(blocks, own_scratch_blocks);
  with_scratch(stream, blocks > 1 && !has_own ? blocks * state_bytes : 0, [&](scratch pooled) {
    launch<kernel>({larger<index_t>(blocks, 1), threads, shared_bytes}, stream, reduction, source,
                   dealt_to(walk, threads, chosen::unroll), has_own ? own : pooled, out);
  });
}

template <class Policy, class Reduction, class Source, class Out>
void launch_reduce(const Reduction& reduction, const Source& source, Out* out, cudaStream_t stream) {
  launch_reduce<Policy>(reduction, source, plan_walk<Reduction::ordered>(source, Reduction::uses_indices), out, stream);
}

template <class Reduction>
void check_has_elements(const char* function, index_t count, const shape& s) {
  if (Reduction::needs_elements && count == 0) {
    reject(function, "an extreme of no elements is undefined, and input has shape " + to_string(s));
  }
}

template <class Reduction, class Out>
constexpr void check_result_fits() {
  static_assert(holds_without_loss<Out, typename Reduction::result_type>(),
                "the output must hold the reduction's gpukit::result_t, or a type that takes it without loss; to round "
                "a sum to a narrower T, reduce with gpukit::ops::sum_as<T>");
}

/// The waiting form, under the name of the public function that was called.
template <class Policy, class Input, class Op>
auto reduce_to_host(const char* function, Input&& input, const Op& op, cudaStream_t stream) {
  const traced_call call(function);
  auto in = name_input(function, "input", input);
  auto reduction = make_reduction<element_t<source_t<Input>>>(op);
  using result = typename decltype(reduction)::result_type;
  in.check_arrays();
  const shape s = in.source.shape();
  check_has_elements<decltype(reduction)>(function, s.size(), s);
  check_may_wait(function, stream, ": use reduce_into");
  in.check_reachable(stream);
  return wait_for_value<result>(stream, [&](result* out) {
    if (s.size() > 0) {
      launch_reduce<Policy>(reduction, in.source, out, stream);
    } else {
      ::new (out) result(reduction.result(reduction.identity()));
    }
  });
}

} // namespace detail
GPUKIT_END_NAMESPACE
