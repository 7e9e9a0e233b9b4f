// Reduces unequal segments. A warp goes through its stretch in batches, of one segment for each group of its lanes.
#pragma once

#include <gpukit/detail/runtime/bad_offsets.cuh>
#include <gpukit/detail/segments/path.cuh>
#include <gpukit/detail/segments/pieces.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <class Offset, class Panels>
struct segments_plan {
  Panels panels;
  segment_list<Offset> list;
  int blocks; ///< one for each stretch of each panel
  char* out;
  index_t out_stride[2];
  bad_offset_mail mail;
};

/// The first bad offset that any block has seen, in the spare tickets. It is kept inverted, since those rest at zero.
/// The first ticket counts the blocks that have ended, and has a flag for the note, so that good calls need no fence.
struct bad_offset_note {
  static constexpr unsigned flag = 1U << 31;
  unsigned* tickets;

  [[nodiscard]] __device__ unsigned long long* inverted() const {
    return reinterpret_cast<unsigned long long*>(tickets + 2);
  }

  __device__ void add(index_t index) const {
    atomicMax(inverted(), ~index);
    atomicOr(tickets, flag);
    __threadfence();
  }

  /// The last block mails it. Blocks may then have disagreed on who splits a segment, and left tickets undrawn.
  __device__ void finish(const bad_offset_mail& mail) const {
    __syncwarp();
    const unsigned earlier = __shfl_sync(all_lanes, threadIdx.x == 0 ? atomicAdd(tickets, 1) : 0, 0);
    if ((earlier & ~flag) != gridDim.x - 1) return;
    if ((earlier & flag) != 0) {
      __threadfence();
      if (threadIdx.x == 0) mail.send(~atomicExch(inverted(), 0));
      for (int i = spare_tickets + threadIdx.x; i < scratch_tickets; i += warp_size) tickets[i] = 0;
    }
    if (threadIdx.x == 0) *tickets = 0;
  }
};

/// A lane's segment in each batch. Offsets are loaded a batch before they are used.
template <class Offset>
class segment_batches {
  using bits = cuda::std::make_unsigned_t<Offset>; // in which a negative offset is too large

public:
  bits begin = 0;
  bits end = 0;

  /// For every step-th of the `count` segments before `last`.
  __device__ segment_batches(const segment_list<Offset>& list, index_t last, index_t count, int step)
      : list_(list), last_(last), left_(count + step), step_(step), next_(list.address(last - count)) {
    fetch_next();
  }

  [[nodiscard]] __device__ index_t segment() const { return last_ - left_; }
  [[nodiscard]] __device__ bool exists() const { return left_ > 0; }
  [[nodiscard]] __device__ bool is_last() const { return left_ == 1; }

  /// Says whether to go on. A bad offset ends the stretch, whose rows might otherwise be read again for each one.
  __device__ bool advance() {
    left_ -= step_;
    begin = next_begin_;
    end = next_end_;
    fetch_next();
    const bool all_are_good = __all_sync(all_lanes, !is_bad());
    return __any_sync(all_lanes, exists()) && all_are_good;
  }

  [[nodiscard]] __device__ bool is_bad() const { return end < begin || end > list_.most_offset; }
  [[nodiscard]] __device__ index_t bad_offset() const { return begin > list_.most_offset ? segment() : segment() + 1; }

private:
  __device__ void fetch_next() {
    const auto ahead = [&](int segments) { return list_.address(segments, next_); };
    next_begin_ = left_ > step_ ? *next_ : list_.most_offset;
    next_end_ = left_ > step_ ? *ahead(1) : list_.most_offset;
    next_ = ahead(step_);
  }

  const segment_list<Offset>& list_;
  index_t last_;
  index_t left_; ///< segments from this one to the last; bad offsets may put all in one stretch
  int step_;
  const Offset* next_;
  bits next_begin_;
  bits next_end_;
};

/// The cuts at both ends of a stretch. Half of the warp looks for each.
struct stretch_ends {
  path_cut begin;
  path_cut end;

  template <class Offset>
  __device__ stretch_ends(const segment_path<Offset>& path, int stretch) {
    constexpr int half = segment_path<Offset>::probes;
    const int first_lane = threadIdx.x & half;
    const path_cut found = path.cut(stretch + first_lane / half, [&](auto test) {
      return __popc(__ballot_sync(all_lanes, test(threadIdx.x % half)) & ((1U << half) - 1) << first_lane);
    });
    begin = shuffle(found, [](unsigned word) { return __shfl_sync(all_lanes, word, 0); });
    end = shuffle(found, [](unsigned word) { return __shfl_sync(all_lanes, word, half); });
    end.row = smaller(larger(end.row, begin.row), begin.row + path.most_rows());
  }
};

template <class Out, class Reduction, class Plan, class State>
__device__ void write_segment(const Reduction& reduction, const Plan& plan, index_t segment, index_t column,
                              const State& state) {
  write_result<Out>(plan.out + segment * plan.out_stride[0] + column * plan.out_stride[1], reduction, state);
}

/// Finishes the segments of the lanes for which `is_split` holds. The whole warp calls it.
template <class Out, class Reduction, class Plan, class State>
__device__ void finish_split_segments(const Reduction& reduction, const Plan& plan, int block, const State& state,
                                      index_t own_segment, bool is_split, scratch memory) {
  const int columns = plan.panels.columns();
  const int stretches = plan.list.stretches;
  for (unsigned lanes = __ballot_sync(all_lanes, is_split); lanes != 0;) {
    const int first_lane = __ffs(lanes) - 1;
    const index_t segment = __shfl_sync(all_lanes, own_segment, first_lane);
    const bool is_mine = is_split && own_segment == segment;
    lanes &= ~__ballot_sync(all_lanes, is_mine);

    // The clamps matter only for bad offsets.
    const auto [stretch, panel] = plan.panels.count.divide(block);
    stretch_range range = segment_path(plan.list).stretches_of(segment);
    range.first = panel * stretches + smaller(larger(range.first, 0), stretch);
    range.last = panel * stretches + larger(smaller(range.last, stretches - 1), stretch);
    const index_t first_column = index_t{panel} * columns;
    finish_stretches(reduction, state, is_mine ? static_cast<int>(threadIdx.x) - first_lane : -1, columns,
                     panel * stretches + stretch, range, memory, [&](int column, const State& merged) {
                       if (first_column + column < plan.panels.across.extent)
                         write_segment<Out>(reduction, plan, segment, first_column + column, merged);
                     });
  }
}

template <class Reduction, class Source>
inline constexpr int least_segment_warps = least_warps_on_sm<Reduction, Source::traits.rank>(
    Reduction::uses_indices ? tuning::lone_warps_on_sm : tuning::segment_warps_on_sm);

template <class Policy, class Out, class Reduction, class Source, class Plan>
GPUKIT_HIDDEN __global__ void __launch_bounds__(warp_size, (least_segment_warps<Reduction, Source>))
    reduce_segments_kernel(const __grid_constant__ Reduction reduction, const __grid_constant__ Source source,
                           const __grid_constant__ Plan plan, scratch memory) {
  wait_for_previous_kernel();
  const bad_offset_note bad{memory.tickets};

  for_each_block<Policy>(plan.blocks, [&](int block) {
    const auto [stretch, panel] = plan.panels.count.divide(block);
    const stretch_ends ends(segment_path(plan.list), stretch);
    stretch_reader reader(source, plan.panels, panel, ends.begin.row, ends.end.row);
    const piece_folder<Policy::unroll, Reduction, Source, decltype(plan.panels)> folder(reduction, reader);
    const index_t last = ends.end.segment + (ends.end.splits_segment ? 1 : 0);
    const int groups = plan.panels.groups();
    segment_batches mine(plan.list, last, reader.group < groups ? last - ends.begin.segment - reader.group : 0, groups);

    for (bool is_first = reader.group == 0; mine.advance(); is_first = false) {
      // Each lane gets the state of its column, for the piece of its segment that is in this stretch.
      const int begin = reader.nearest(mine.begin);
      const int end = reader.has_column ? reader.nearest(mine.end) : begin;
      const auto state = folder.fold_batch({begin, end, reader.index_of_origin(mine.begin)});

      // It writes the result, unless other stretches have a part of it.
      const bool is_split = (is_first && ends.begin.splits_segment) || (mine.is_last() && ends.end.splits_segment);
      if (mine.exists() && reader.has_column && !is_split) {
        write_segment<Out>(reduction, plan, mine.segment(), reader.column_in_source(),
                           mine.begin == mine.end ? reduction.of_nothing() : state);
      }
      finish_split_segments<Out>(reduction, plan, block, state, mine.segment(), is_split && mine.exists(), memory);
    }
    reader.await_requests();
    if (mine.is_bad()) bad.add(mine.bad_offset());
  });
  bad.finish(plan.mail);
}

} // namespace detail
GPUKIT_END_NAMESPACE
