// A reduction in two steps, for arrays that come in parts: each part gives its state, and the states fold in order.
#pragma once

#include <gpukit/detail/reduce/whole.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Gives the state of a part whose first element has `first_index` in the whole.
template <class Reduction>
struct state_of_part : Reduction {
  using typename Reduction::running;
  using result_type = typename Reduction::state;

  index_t first_index;

  [[nodiscard]] __device__ result_type result(const result_type& s) const { return s; }

  template <class Vector>
  [[nodiscard]] __device__ running take_tile(const running& r, Vector vector) const {
    vector.first += first_index;
    return Reduction::take_tile(r, vector);
  }
};

/// Merges `count` states in order into the first.
template <class Reduction, class State>
GPUKIT_HIDDEN __global__ void __launch_bounds__(warp_size)
    fold_parts_kernel(const __grid_constant__ Reduction reduction, State* states, int count) {
  wait_for_previous_kernel();
  const State state = fold_block<warp_size>(collect_share<warp_size>(reduction, states, count), merging(reduction));
  if (threadIdx.x == 0) *states = state;
}

/// Waits, and gives the merged state, which is also left in states[0].
template <class Reduction, class State>
State fold_parts(const Reduction& reduction, State* states, int count, cudaStream_t stream) {
  launch<fold_parts_kernel<Reduction, State>>({1, warp_size}, stream, reduction, states, count);
  uninitialized<State> merged;
  check(cudaMemcpyAsync(&merged, states, sizeof(State), cudaMemcpyDeviceToHost, stream));
  check(cudaStreamSynchronize(stream));
  return merged.value;
}

} // namespace detail
GPUKIT_END_NAMESPACE
