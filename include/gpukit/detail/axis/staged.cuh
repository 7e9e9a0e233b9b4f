// Along the middle axis of small, contiguous slabs of rows x columns; a short row is a slab of one column. A block
// copies several whole slabs to shared memory by wide accesses, and a few lanes then fold each result from there.
#pragma once

#include <gpukit/detail/axis/problem.cuh>
#include <gpukit/detail/reduce/fold.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// How many staged elements a thread takes at once.
template <class T>
inline constexpr int fold_size = sizeof(T) == access_dividing(sizeof(T)) ? widest_access / sizeof(T) : 1;

template <int N>
struct staged_plan {
  flat_walk<N> walk;
  index_t slabs;
  int rows;
  divisor<int> columns;
  divisor<int> slab_size;
  int box_slabs; ///< for each block
  int padding;   ///< elements between staged slabs, which would otherwise start in the same few banks
  int lane_bits; ///< 2^lane_bits threads share a result
  int stretch;   ///< the rows of each
  index_t blocks;

  /// A block must hold several slabs, or too much of its room and too many of its threads go unused.
  template <class Problem>
  static bool suits(const Problem& p, int room) {
    const int slab_axes = p.kept.rank - (p.is_columns() ? 1 : 0);
    if (p.reduced.rank != 1 || slab_axes != 1 || p.reduced.size() == 0) return false;
    const index_t size = p.kept.axes[0].stride[index_operand];
    return size > p.reduced.axes[0].stride[index_operand] && size <= (room - N) / (p.is_columns() ? 3 : 9);
  }

  template <class Problem>
  staged_plan(const Problem& p, int element_bytes, int fold, int threads, int unroll)
      : walk(plan_flat_walk<N, Problem::array_count>(p.kept.size() * p.reduced.size(), p.arrays)),
        slabs(p.kept.axes[0].extent), rows(p.reduced.size()), columns(p.kept.size() / slabs),
        slab_size(rows * columns.value()) {
    const int size = slab_size.value();
    const int room = threads * unroll * N - (walk.head % N == 0 && size % N == 0 ? 0 : N);
    box_slabs = room / size;
    if (box_slabs > 4 * warp_size) box_slabs -= box_slabs % warp_size;
    blocks = ceil_div(slabs, box_slabs);
    padding = size >= 4 * N && size % N == 0 && size * element_bytes % 64 == 0 ? N : 0;
    lane_bits = lane_bits_for(smaller(threads / (box_slabs * columns.value()), rows / (6 * fold)));
    // An odd number of wide reads apart, lanes use different banks.
    stretch = fold * (ceil_div(rows, fold << lane_bits) | 1);
  }

  /// With room for the first slab's shift, and for tiles and wide reads that reach past the last.
  [[nodiscard]] int shared_elements() const {
    return box_slabs * (slab_size.value() + padding) + 2 * N + widest_access;
  }
};

/// Copies `size` elements from position `start` on, and gives where the first landed. Tiles keep their alignment.
template <class Policy, class T, int N, class Source>
__device__ const T* stage_slabs(T* stage, const Source& source, const staged_plan<N>& plan, index_t start, int size) {
  const int shift = static_cast<int>(start - plan.walk.head) & (N - 1);
  const index_t first_tile = (start - shift - plan.walk.head) / N;
  const int covering = (shift + size + N - 1) / N;
  const int begin = smaller<index_t>(larger<index_t>(-first_tile, 0), covering);
  const int end = smaller<index_t>(larger<index_t>(plan.walk.tiles - first_tile, 0), covering);
  const auto padding_before = [&](int element) {
    return plan.padding * plan.slab_size.divide(larger(element, 0)).quotient;
  };

  for_each_piece<Policy::unroll, lead_operand>(
      source, end, {begin + threadIdx.x, Policy::threads, Policy::threads * Policy::unroll},
      [&](index_t i) { return plan.walk.tile(first_tile + i); },
      [&](const auto& elements, const auto& at, int) {
        const int first = static_cast<int>(at.position - start);
        // The mask changes nothing, but the compiler splits a store to shared memory unless it sees the alignment.
        const auto store_with = [&](int element) {
          store_tile(stage + ((shift + first + padding_before(element)) & -N), packed<T, N>(elements));
        };
        store_with(first);
        // A tile that spans two slabs goes to both, and the spare parts fall into the padding between them.
        if (plan.padding > 0 && shift > 0) store_with(first + N - 1);
      });
  if (begin > 0 || end < covering) { // the ends of the array, which no tile covers
#pragma unroll 1
    for (int i = threadIdx.x; i < size; i += Policy::threads) {
      if (shift + i >= begin * N && shift + i < end * N) continue;
      ::new (stage + shift + i + padding_before(i))
          T(read_element(source, flat_cursor<1, aligned::element>{start + i}));
    }
  }
  return stage + shift;
}

/// The state of the rows [first, last) of a staged column.
template <class Reduction, class T>
__device__ auto fold_staged(const Reduction& reduction, const T* column, int pitch, int first, int last,
                            workspace words) {
  constexpr int n = fold_size<T>;
  auto running = reduction.start(words);
  if constexpr (n > 1) {
    // Where it does no harm, a last tile that overlaps is cheaper than several single elements.
    const int fewest = Reduction::idempotent && last >= n ? n / 4 + 1 : n;
#pragma unroll 1
    for (; first + fewest <= last; first += n) {
      first = smaller(first, last - n);
      const T* start = column + first * pitch;
      const auto elements = pitch == 1 ? shifted_tile<T, n>::load(start).align()
                                       : make_tile<T, n>([=](int i) { return start[i * pitch]; });
      running = reduction.take_tile(running, with_indices<n>(elements, first, 1));
    }
  }
#pragma unroll 1
  for (; first < last; ++first) running = reduction.take(running, column[first * pitch], first);
  return reduction.settle(running);
}

/// Rows that are shorter than a tile leave so little work that a thread shares one loop over them between results.
template <int Threads, class Out, class Reduction, class T>
__device__ void reduce_tiny_rows(const Reduction& reduction, const T* box, int length, int results, Out* out) {
  constexpr int together = 4;
  for (int first = threadIdx.x; first < results; first += together * Threads) {
    uninitialized<typename Reduction::running> running[together];
    const T* row[together];
#pragma unroll
    for (int r = 0; r < together; ++r) {
      row[r] = box + smaller(first + r * Threads, results - 1) * length;
      ::new (&running[r].value) auto(reduction.take(reduction.start({}), row[r][0], 0));
    }
#pragma unroll 1
    for (int i = 1; i < length; ++i) {
#pragma unroll
      for (int r = 0; r < together; ++r) running[r].value = reduction.take(running[r].value, row[r][i], i);
    }
#pragma unroll
    for (int r = 0; r < together; ++r) {
      const int result = first + r * Threads;
      if (result < results) write_result<Out>(out + result, reduction, reduction.settle(running[r].value));
    }
  }
}

template <class Policy, class Out, class Reduction, class Source, class Plan>
GPUKIT_HIDDEN __global__ void __launch_bounds__(Policy::threads)
    reduce_staged_kernel(const __grid_constant__ Reduction reduction, const __grid_constant__ Source source,
                         const __grid_constant__ Plan plan, Out* out) {
  wait_for_previous_kernel();
  using element = typename Reduction::element;
  auto* const stage = after_workspace<element, Policy::threads, Reduction>();
  const int lanes = 1 << plan.lane_bits;
  const int lane = threadIdx.x & (lanes - 1);
  const int first_row = lane * plan.stretch;
  const int last_row = smaller(first_row + plan.stretch, plan.rows);

  for_each_block<Policy>(plan.blocks, [&](int block) {
    const index_t first_slab = index_t{block} * plan.box_slabs;
    const int slabs = smaller<index_t>(plan.box_slabs, plan.slabs - first_slab);
    const int size = plan.slab_size.value();
    const element* box = stage_slabs<Policy>(stage, source, plan, first_slab * size, slabs * size);
    __syncthreads();

    const int results = slabs * plan.columns.value();
    Out* const box_out = out + first_slab * plan.columns.value();
    if constexpr (sizeof(element) < 4 && Reduction::workspace_words == 0 && sizeof(typename Reduction::state) <= 16) {
      if (plan.columns.value() == 1 && plan.rows < fold_size<element> && plan.padding == 0) {
        return reduce_tiny_rows<Policy::threads>(reduction, box, plan.rows, results, box_out);
      }
    }
    // Whole warps stay in the loop, for the shuffles.
#pragma unroll 1
    for (int thread = threadIdx.x; (thread & -warp_size) >> plan.lane_bits < results; thread += Policy::threads) {
      const int result = thread >> plan.lane_bits;
      const auto [slab, column] = plan.columns.divide(result);
      auto state = fold_staged(reduction, box + slab * (size + plan.padding) + column, plan.columns.value(), first_row,
                               result < results ? last_row : 0, my_workspace<Policy::threads>());
      state = fold_lanes(state, merging(reduction), lanes);
      if (result < results && lane == 0) write_result<Out>(box_out + result, reduction, state);
    }
  });
}

} // namespace detail
GPUKIT_END_NAMESPACE
