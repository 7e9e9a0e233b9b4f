// A reduction in two steps, for arrays that come in parts: each part gives its state, and the states fold in order.
#pragma once

#include <gpukit/detail/reduce/posted.cuh>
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

template <class Reduction, class State>
GPUKIT_HIDDEN __global__ void __launch_bounds__(warp_size)
    fold_parts_kernel(const __grid_constant__ Reduction reduction, const __grid_constant__ State before,
                      const State* states, int count, posted<State>* out) {
  wait_for_previous_kernel();
  const State state = fold_block<warp_size>(collect_share<warp_size>(reduction, states, count), merging(reduction));
  if (threadIdx.x == 0) result_store<posted<State>>{}(out, posted<State>::from(reduction.merge(before, state)));
}

/// Waits, and gives `before` merged with `count` states in order.
template <class Reduction, class State>
State fold_parts(const Reduction& reduction, const State& before, const State* states, int count, cudaStream_t stream) {
  return wait_for_value<State>(stream, [&](posted<State>* out) {
    launch<fold_parts_kernel<Reduction, State>>({1, warp_size}, stream, reduction, before, states, count, out);
  });
}

} // namespace detail
GPUKIT_END_NAMESPACE
