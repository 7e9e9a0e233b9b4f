// Along axes, through shared memory: a block loads a box by wide accesses, then each thread folds one result's part.
#pragma once

#include <gpukit/detail/axis/staged_plan.cuh>
#include <gpukit/detail/reduce/fold.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// How many staged elements a thread takes at once.
template <class T>
inline constexpr int fold_size = sizeof(T) == access_dividing(sizeof(T)) ? widest_access / sizeof(T) : 1;

/// Copies `runs` runs of `length` elements from `origin` on into `stage`, and gives where the first element landed.
template <class Policy, class T, class Source, class Plan>
__device__ const T* load_box(T* stage, const Source& source, const Plan& plan, const offsets<Plan::operands>& origin,
                             int runs, int length) {
  constexpr int n = Plan::tile_size;
  using tile_cursor = strided_cursor<n, aligned::lead, Plan::operands>;
  using fetched = decltype(source.template fetch<lead_operand>(tile_cursor{}));
  const int shift = -plan.head(origin.of[lead_operand]) & (n - 1);
  const int pitch = plan.whole_slabs ? plan.shared_slab_pitch : plan.shared_row_pitch;
  if (plan.joined) length *= runs;
  const int tiles = plan.joined ? (shift + length + n - 1) / n : runs * plan.tiles_in_run.value();

  struct piece {
    int first; // in its run; negative for a tile that starts before it
    T* staged;
    offsets<Plan::operands> at;
    bool is_safe;
  };
  const auto locate = [&](int i) {
    const auto [run, in_run] = plan.tiles_in_run.divide(i);
    piece p{in_run * n - ((shift + run * plan.run_drift) & (n - 1)), stage, origin, false};
    p.staged += run * pitch + shift + p.first;
    p.at.advance(plan.run_steps.of, run);
    p.at.advance(plan.steps.of, p.first);
    const index_t offset = p.at.of[lead_operand];
    p.is_safe = plan.last_safe >= 0 ? offset >= Plan::margin * plan.steps.of[lead_operand] && offset <= plan.last_safe
                                    : plan.has_tiles && p.first >= Plan::margin && p.first + n + Plan::margin <= length;
    return p;
  };

  bool any_unsafe = false;
  for (int first = threadIdx.x; first < tiles; first += Policy::threads * Policy::unroll) {
    T* staged[Policy::unroll];
    uninitialized<fetched> loads[Policy::unroll];
#pragma unroll
    for (int i = 0; i < Policy::unroll; ++i) {
      const piece p = locate(first + i * Policy::threads);
      const bool exists = first + i * Policy::threads < tiles && p.first < length;
      any_unsafe |= exists && !p.is_safe;
      staged[i] = exists && p.is_safe ? p.staged : nullptr;
      if (exists && p.is_safe) {
        ::new (&loads[i].value) fetched(source.template fetch<lead_operand>(tile_cursor{p.at, plan.steps}));
      }
    }
#pragma unroll
    for (int i = 0; i < Policy::unroll; ++i) {
      if (staged[i] != nullptr) store_tile(staged[i], packed<T, n>(source.unpack(loads[i].value)));
    }
  }
#pragma unroll 1
  for (int i = threadIdx.x; any_unsafe && i < tiles; i += Policy::threads) {
    const piece p = locate(i);
    if (p.is_safe) continue;
    const int skipped = larger(-p.first, 0);
    for_each_piece<smaller(n, 4), lead_operand>(
        source, smaller(n, length - p.first), {skipped, 1, smaller(n, 4)},
        [&](index_t e) {
          strided_cursor<1, aligned::element, Plan::operands> one{p.at, plan.steps};
          one.first.advance(plan.steps.of, e);
          return one;
        },
        [&, next = p.staged + skipped](const auto& element, const auto&) mutable { ::new (next++) T(element[0]); });
  }
  return stage + shift;
}

template <class T>
struct spaced_elements {
  const T* first;
  int spacing;
  __device__ T operator[](int i) const { return first[i * spacing]; }
};

/// Takes the staged rows first, first + step, ... below `last` of one column, whose row 0 has the given place.
template <class Reduction, class T>
__device__ auto fold_column(typename Reduction::running running, const Reduction& reduction, const T* column, int pitch,
                            int first, int step, int last, index_t place, index_t place_step) {
  constexpr int n = fold_size<T>;
  int r = first;
  if constexpr (n > 1) {
#pragma unroll 1
    for (; r + (n - 1) * step < last; r += n * step) {
      const T* start = column + r * pitch;
      const auto elements = step * pitch == 1 ? shifted_tile<T, n>::load(start).align()
                                              : packed<T, n>(spaced_elements<T>{start, step * pitch});
      running = reduction.take_tile(running, with_indices<n>(elements, place + r * place_step, step * place_step));
    }
  }
#pragma unroll 1
  for (; r < last; r += step) running = reduction.take(running, column[r * pitch], place + r * place_step);
  return running;
}

/// Folds the states of threads t, t + width, t + 2 width, ... into thread t, in that order.
template <class Reduction, class State>
__device__ State fold_columns(const Reduction& reduction, State state, State* shared, int lane, int lanes, int width) {
  for (int distance = 1; distance < lanes; distance *= 2) {
    if (distance == 1) __syncthreads(); // `shared` may lie over the stage
    const int role = lane & (2 * distance - 1);
    if (role == distance && lane < lanes) ::new (shared + threadIdx.x) State(state);
    __syncthreads();
    if (role == 0 && lane + distance < lanes) state = reduction.merge(state, shared[threadIdx.x + distance * width]);
  }
  return state;
}

template <class Policy, class Out, class Reduction, class Source, class Plan>
GPUKIT_HIDDEN __global__ void __launch_bounds__(Policy::threads)
    reduce_staged_kernel(const __grid_constant__ Reduction reduction, const __grid_constant__ Source source,
                         const __grid_constant__ Plan plan, scratch memory, char* out) {
  wait_for_previous_kernel();
  using element = typename Reduction::element;
  using state_t = typename Reduction::state;
  constexpr int place_operand = Plan::problem::place_operand;
  constexpr int out_operand = Plan::problem::out_operand;
  const workspace words = my_workspace<Policy::threads>();
  void* const shared = block_workspace() + Policy::threads * Reduction::workspace_words;
  const int width = plan.width.value();
  const auto thread = plan.width.divide(threadIdx.x);
  const int lane = thread.quotient;
  const auto fold_lanes = [&](const state_t& s) {
    return fold_columns(reduction, s, static_cast<state_t*>(shared), lane, plan.lanes, width);
  };

  for (index_t block = blockIdx.x; block < plan.blocks; block += gridDim.x) {
    const auto by_column = plan.column_boxes.divide(block); // neighbouring blocks read neighbouring memory
    const auto by_split = plan.splits.divide(by_column.quotient);
    const auto by_slab = plan.slab_boxes.divide(by_split.quotient);
    const index_t first_slab = by_slab.remainder * plan.box_slabs;
    const index_t first_column = by_column.remainder * plan.box_columns;
    const int slabs = smaller<index_t>(plan.box_slabs, plan.slab.extent - first_slab);
    const int columns = smaller<index_t>(plan.box_columns, plan.column.extent - first_column);
    auto corner = plan.outer_kept(by_slab.quotient);
    corner.advance(plan.slab.stride, first_slab);
    corner.advance(plan.column.stride, first_column);

    const auto write = [&](int result, const state_t& s) {
      const auto [slab, column] = plan.columns_in_slab.divide(result);
      const index_t offset = slab * plan.slab.stride[out_operand] + column * plan.column.stride[out_operand];
      *reinterpret_cast<Out*>(out + corner.of[out_operand] + offset) = convert<Out>(reduction.result(s));
    };
    const bool has_result = thread.remainder < slabs * columns && lane < plan.lanes;
    const bool needs_no_merge = plan.stages == 1 && plan.lanes == 1;

    auto running = reduction.start(words);
    state_t state = reduction.identity();
    const index_t first_stage = by_split.remainder * plan.stages_each;
    for (index_t s = first_stage; s < smaller(first_stage + plan.stages_each, plan.stages); ++s) {
      const auto by_row = plan.row_boxes.divide(s);
      auto origin = plan.outer_reduced(by_row.quotient, corner);
      origin.advance(plan.row.stride, by_row.remainder * plan.box_rows);
      const int rows = smaller<index_t>(plan.box_rows, plan.row.extent - by_row.remainder * plan.box_rows);
      if (s != first_stage || block != blockIdx.x) __syncthreads();
      const element* box =
          load_box<Policy>(static_cast<element*>(shared), source, plan, origin, plan.whole_slabs ? slabs : rows,
                           plan.whole_slabs ? rows * columns : columns);
      __syncthreads();

      const auto take = [&](const auto& so_far, int result, int first, int step, int last) {
        const auto [slab, column] = plan.columns_in_slab.divide(result);
        return fold_column(so_far, reduction, box + slab * plan.shared_slab_pitch + column, plan.shared_row_pitch,
                           first, step, last, origin.of[place_operand], plan.row.stride[place_operand]);
      };
      if (needs_no_merge) {
#pragma unroll 1
        for (int result = threadIdx.x; result < slabs * columns; result += Policy::threads) {
          write(result, reduction.settle(take(reduction.start(words), result, 0, 1, rows)));
        }
      } else if (has_result) {
        // Lanes take turns by row, which keeps them in different banks, unless stretches give order or wide reads.
        const bool by_stretch = Reduction::ordered || plan.shared_row_pitch == 1;
        const int first = by_stretch ? lane * plan.stretch : lane;
        running = take(running, thread.remainder, first, by_stretch ? 1 : plan.lanes,
                       by_stretch && lane + 1 < plan.lanes ? smaller(first + plan.stretch, rows) : rows);
      }
      if constexpr (Reduction::ordered) {
        state = reduction.merge(state, fold_lanes(reduction.settle(running)));
        running = reduction.start(words);
      }
    }
    if (needs_no_merge) continue;
    if constexpr (!Reduction::ordered) state = fold_lanes(reduction.settle(running));

    // Split boxes finish up a tree: a single last block would take too long over so many wide rows of states.
    const int splits = static_cast<int>(plan.splits.value());
    const index_t first_split = (by_split.quotient * plan.column_boxes.value() + by_column.remainder) * splits;
    const int fan_in = 16 * plan.lanes;
    bool is_final = true;
    for (int node = by_split.remainder, span = 1, level = 0; is_final && span < splits; span *= fan_in, ++level) {
      const int eldest = node / fan_in * fan_in;
      const int siblings = smaller(fan_in, (splits + span - 1) / span - eldest);
      state_t* states = memory.data<state_t>() + (first_split + eldest * span) * width + thread.remainder;
      if (lane == 0) states[(node - eldest) * span * width] = state;
      __syncthreads();
      is_final = siblings == 1 || arrives_last(memory.tickets + first_split + eldest * span + level, siblings);
      if (is_final) state = fold_lanes(collect(reduction, states, span * width, siblings, lane, plan.lanes));
      node /= fan_in;
    }
    if (is_final && has_result && lane == 0) write(thread.remainder, state);
  }
}

} // namespace detail
GPUKIT_END_NAMESPACE
