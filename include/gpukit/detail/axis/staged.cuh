// Along axes, by way of shared memory. staged_plan.cuh says when and how.
#pragma once

#include <gpukit/detail/axis/staged_plan.cuh>
#include <gpukit/detail/device/finish.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// How many staged elements a thread takes at once.
template <class T>
inline constexpr int fold_size = sizeof(T) == access_dividing(sizeof(T)) ? widest_access / sizeof(T) : 1;

/// A thread's part in copying `size` elements from position `start` on. Vectors keep their alignment, so the first
/// element lands a little after `stage`.
template <int Unroll, class T, int N, int Arrays, class Source>
__device__ void stage_line(T* stage, const Source& source, const staged_plan<N, Arrays>& plan, index_t start, int size,
                           int thread) {
  const int threads = plan.line_threads.value();
  const int shift = plan.shift_of(start);
  const index_t origin = start - shift; // of vector 0
  const auto padding_before = [&](int element) { return N * plan.slab_size.divide(larger(element, 0)).quotient; };
  int begin = 0;
  int end = static_cast<unsigned>(shift + size + N - 1) / N;
  if (const index_t tiled = plan.walk.head + plan.walk.vectors * N;
      origin < plan.walk.head || origin + end * N > tiled) {
    // No vector covers the ends of the array.
    begin = smaller<index_t>(larger<index_t>(plan.walk.head - origin, 0) / N, end);
    end = smaller<index_t>(larger<index_t>(tiled - origin, 0) / N, end);
#pragma unroll 1
    for (int i = thread; i < size; i += threads) {
      if (shift + i >= begin * N && shift + i < end * N) continue;
      ::new (stage + shift + i + (plan.padding > 0 ? padding_before(i) : 0))
          T(read_element(source, flat_cursor<1, aligned::element>{start + i}));
    }
    if (begin >= end) return;
  }

  // Threads past the end load the last vector again, because the compiler starts loads early only if they are certain.
  const auto fetch = [&](int i) {
    return source.template fetch<lead_operand>(
        flat_cursor<N, aligned::lead>{origin + static_cast<unsigned>(smaller(i, end - 1) * N)});
  };
  uninitialized<decltype(fetch(0))> loads[Unroll];
#pragma unroll
  for (int i = 0; i < Unroll; ++i) ::new (&loads[i].value) auto(fetch(begin + thread + i * threads));
  const auto for_each_vector = [&](auto visit) {
#pragma unroll
    for (int i = 0; i < Unroll; ++i) {
      if (const int t = begin + thread + i * threads; t < end)
        visit(t * N, packed<T, N>(source.unpack(loads[i].value)));
    }
  };
  if (plan.padding == 0)
    return for_each_vector([&](int place, const auto& values) { store_vector(stage + place, values); });
  for_each_vector([&](int place, const auto& values) {
    store_vector(stage + place + padding_before(place - shift), values);
    // A vector that spans two slabs goes to both, and the spare parts fall into the padding between them.
    if ((shift | plan.slab_size.value() % N) > 0)
      store_vector(stage + place + padding_before(place - shift + N - 1), values);
  });
}

/// Each thread copies one element of every few rows.
template <int Threads, class T, int N, int Arrays, class Source>
__device__ void stage_rows(T* stage, const Source& source, const staged_plan<N, Arrays>& plan, index_t first_slab,
                           int slabs) {
  const int spacing = plan.slab_size.divide(Threads).quotient;
  const auto [top, in_row] = plan.slab_size.divide(threadIdx.x);
  if (top >= spacing) return;
  strip<axis_problem<Arrays>::operands> mine{{}, {}, (slabs - top + spacing - 1) / spacing};
  mine.top.advance(plan.slab_step.of, first_slab + top);
  mine.top.advance(plan.row_step.of, in_row);
  mine.down.advance(plan.slab_step.of, spacing);
  const int pitch = plan.rows + plan.padding;
  T* const first = stage + top * pitch + in_row;
  for_each_in_strip<Source::traits.strip_unroll(), lead_operand>(
      source, mine, [&](const auto& elements, const auto& at, int place) {
#pragma unroll
        for (int i = 0; i < cuda::std::remove_cvref_t<decltype(at)>::size; ++i)
          copy_into<T>(first + (place + i) * spacing * pitch, elements[i]);
      });
}

/// Gives where the box's first element landed.
template <class Policy, class T, class Source, class Plan>
__device__ const T* stage_box(T* stage, const Source& source, const Plan& plan, int sheet, index_t first_slab,
                              int slabs) {
  if constexpr (!Source::traits.contiguous) {
    if (!plan.dense) {
      stage_rows<Policy::threads>(stage, source, plan, first_slab, slabs);
      return stage;
    }
  }
  constexpr int n = Plan::vector_size;
  const index_t start = sheet * plan.line_size * plan.lines + first_slab * plan.slab_size.value();
  const int shift = plan.shift_of(start);
  if (const auto [line, thread] = plan.line_threads.divide(threadIdx.x); line < plan.lines) {
    stage_line<Policy::unroll>(stage + ((shift + line * plan.line_pitch) & -n), source, plan,
                               start + line * plan.line_size, slabs * plan.slab_size.value(), thread);
  }
  return stage + shift;
}

/// The state of one lane's part of a staged column, whose rows it takes N at once.
template <int N, class Reduction, class Plan, class T>
__device__ auto fold_staged(const Reduction& reduction, const Plan& plan, const T* column, int lane, workspace words) {
  if constexpr (N == 16 && Reduction::uses_indices) { // single elements with their places cost the most
    if (plan.rows < N) return fold_staged<4>(reduction, plan, column, lane, words);
  }
  const int pitch = plan.columns.value();
  const int first_line = (lane >> plan.part_bits) * plan.lines_each;
  const int first = (lane & ((1 << plan.part_bits) - 1)) * plan.rows_each;
  const int last = smaller(first + plan.rows_each, plan.rows);
  auto running = reduction.start(words);
#pragma unroll 1
  for (int line = first_line; line < smaller(first_line + plan.lines_each, plan.lines); ++line) {
    const T* const top = column + line * plan.line_pitch;
    int row = first;
    if constexpr (N > 1) {
      // Where it does no harm, a last vector that overlaps is cheaper than several single elements.
      const int fewest = Reduction::idempotent && last >= N ? N / 4 + 1 : N;
#pragma unroll 1
      for (; row + fewest <= last; row += N) {
        row = smaller(row, last - N);
        const T* start = top + row * pitch;
        const auto elements = N == fold_size<T> && pitch == 1
                                  ? shifted_vector<T, N>::load(start).align()
                                  : make_vector<T, N>([=](int i) { return start[i * pitch]; });
        running = reduction.take_tile(running, with_indices<N>(elements, line * plan.rows + row, 1));
      }
    }
#pragma unroll 1
    for (; row < last; ++row) running = reduction.take(running, top[row * pitch], line * plan.rows + row);
  }
  return reduction.settle(running);
}

template <class Plan, class T>
__device__ const T* staged_column(const Plan& plan, const T* box, int result) {
  const int below_top_row = plan.slab_size.value() + plan.padding - plan.columns.value();
  return box + (result + plan.columns.divide(result).quotient * below_top_row);
}

/// Fewer elements than a vector, or lines of one row, leave so little work that a thread shares one loop between
/// results.
template <int Threads, class Out, class Reduction, class Plan, class T>
__device__ void reduce_few_rows(const Reduction& reduction, const Plan& plan, const T* box, int results, Out* out) {
  constexpr int together = 4;
  for (int first = threadIdx.x; first < results; first += together * Threads) {
    uninitialized<typename Reduction::running> running[together];
    const T* top[together];
#pragma unroll
    for (int r = 0; r < together; ++r) {
      top[r] = staged_column(plan, box, smaller(first + r * Threads, results - 1));
      ::new (&running[r].value) auto(reduction.take(reduction.start({}), *top[r], 0));
    }
#pragma unroll 1
    for (int line = 0, place = 1, offset = plan.columns.value(); line < plan.lines; offset = ++line * plan.line_pitch) {
      GPUKIT_NVCC_PRAGMA(unroll 2) // clang cannot, and says so
      for (; place < (line + 1) * plan.rows; ++place, offset += plan.columns.value()) {
#pragma unroll
        for (int r = 0; r < together; ++r) running[r].value = reduction.take(running[r].value, top[r][offset], place);
      }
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

  for_each_block<Policy>(plan.blocks, [&](int block) {
    const auto [sheet, in_sheet] = plan.sheet_boxes.divide(block);
    const index_t first_slab = index_t{in_sheet} * plan.box_slabs;
    const int slabs = smaller<index_t>(plan.box_slabs, plan.slabs - first_slab);
    const element* box = stage_box<Policy>(stage, source, plan, sheet, first_slab, slabs);
    __syncthreads();

    const int results = slabs * plan.columns.value();
    Out* const box_out = out + (sheet * plan.slabs + first_slab) * plan.columns.value();
    if constexpr (Reduction::workspace_words == 0 && sizeof(typename Reduction::state) <= 16) {
      if (plan.rows == 1 || plan.lines * plan.rows < fold_size<element>) {
        return reduce_few_rows<Policy::threads>(reduction, plan, box, results, box_out);
      }
    }
    // Whole warps stay in the loop, for the shuffles.
#pragma unroll 1
    for (int thread = threadIdx.x; (thread & -warp_size) >> plan.lane_bits < results; thread += Policy::threads) {
      const int result = thread >> plan.lane_bits;
      auto state =
          fold_staged<fold_size<element>>(reduction, plan, staged_column(plan, box, smaller(result, results - 1)), lane,
                                          my_workspace<Policy::threads>());
      state = fold_lanes(state, merging(reduction), lanes);
      if (result < results && lane == 0) write_result<Out>(box_out + result, reduction, state);
    }
  });
}

} // namespace detail
GPUKIT_END_NAMESPACE
