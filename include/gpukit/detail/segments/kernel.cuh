// Reduces unequal segments. A warp goes through its stretch a tile at a time, and through a tile in rounds: one, unless
// more segments end there than its list has room for.
#pragma once

#include <gpukit/detail/segments/folder.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <class Offset, class Tiling>
struct segments_plan {
  Tiling tiling;
  segment_list<Offset> list;
  int blocks;    ///< one for each stretch of each panel
  int list_room; ///< the most ends in a round
  std::uintptr_t out;
  index_t out_stride[2];
  bad_offset_mail mail;

  [[nodiscard]] __device__ std::uintptr_t result(index_t segment, index_t column) const {
    return out + segment * out_stride[0] + column * out_stride[1];
  }
};

/// Shared memory holds the workspace, the ended segments and the tile.
template <class Reduction>
inline constexpr int bytes_before_tile =
    workspace_bytes<Reduction> + round_up(sizeof(ended_segments<typename Reduction::state>), widest_access);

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

/// Merges a block's states of a segment, which its first lanes bring, with those of the other stretches that split it.
template <class Out, class Reduction, class Plan, class State>
__device__ void finish_split_segment(const Reduction& reduction, const Plan& plan, int block, index_t segment,
                                     const State& state, scratch memory) {
  const int columns = plan.tiling.columns();
  const int stretches = plan.list.stretches;
  const int lane = threadIdx.x;
  // The clamps matter only for bad offsets.
  const auto [stretch, panel] = plan.tiling.panels.divide(block);
  stretch_range range = segment_path(plan.list).stretches_of(segment);
  range.first = panel * stretches + smaller(larger(range.first, 0), stretch);
  range.last = panel * stretches + larger(smaller(range.last, stretches - 1), stretch);
  const index_t first_column = index_t{panel} * columns;
  finish_stretches(reduction, state, lane < columns ? lane : -1, columns, panel * stretches + stretch, range, memory,
                   [&](int column, const State& merged) {
                     if (first_column + column < plan.tiling.across.extent)
                       write_result<Out>(global_pointer<char>(plan.result(segment, first_column + column)), reduction,
                                         merged);
                   });
}

/// A block's states of the segments at the two ends of its stretch, where those are split.
template <class State>
struct split_states {
  State first;
  State last;
};

/// Writes the results of the segments that lie wholly in a stretch.
template <class Out, class Reduction, class Plan, class Tile, class State = typename Reduction::state>
__device__ split_states<State> reduce_stretch(const Reduction& reduction, const Plan& plan, const stretch_ends& ends,
                                              Tile tile, bad_offset_note bad) {
  auto& ended = *shared_pointer<ended_segments<State>>(shared_start() + workspace_bytes<Reduction>);
  const index_t first = ends.begin.segment;
  end_lister lister(plan.list, first, ends.end.segment - first, bad);
  round_folder folder(reduction, tile, ended, plan.list_room, plan.list.row(first) - tile.origin());
  State first_state = reduction.identity();

  char* const results = global_pointer<char>(plan.result(first, tile.column_in_source()));
  const auto write = [&](unsigned segment, const State& state) {
    write_result<Out>(results + segment * plan.out_stride[0], reduction, state);
  };
  const auto write_empty = [&](int batch, unsigned empty) {
    tile.for_each_in_column(warp_size, [&](int i) {
      if ((empty >> i & 1) != 0) write(batch + i, reduction.of_nothing());
    });
  };
  segment_round round{0, tile.end(), 0};
  do {
    if (round.end == tile.end()) tile.advance();
    round = lister.fill(ended.ends, plan.list_room, tile, round.end, write_empty);
    folder.take(round);
    tile.for_each_in_column(round.count, [&](int place) {
      const int segment = ended.ends[place].segment;
      if (segment == 0 && ends.begin.splits_segment) {
        first_state = folder.state_of(place);
      } else {
        write(segment, folder.state_of(place));
      }
    });
    __syncwarp();
  } while (round.end < tile.last());
  return {first_state, folder.carry};
}

template <class Policy, class Out, class Reduction, class Source, class Plan>
GPUKIT_HIDDEN __global__ void __launch_bounds__(warp_size, (least_warps_on_sm<Reduction, Source::traits.rank>()))
    reduce_segments_kernel(const __grid_constant__ Reduction reduction, const __grid_constant__ Source source,
                           const __grid_constant__ Plan plan, scratch memory) {
  wait_for_previous_kernel();
  const bad_offset_note bad{memory.tickets};
  for_each_block<Policy>(plan.blocks, [&](int block) {
    const auto [stretch, panel] = plan.tiling.panels.divide(block);
    const stretch_ends ends(segment_path(plan.list), stretch);
    const segment_tile tile(source, plan.tiling, panel, ends.begin.row, ends.end.row,
                            shared_start() + bytes_before_tile<Reduction>);
    const auto states = reduce_stretch<Out>(reduction, plan, ends, tile, bad);

    // A stretch within one segment has only its last state.
    const bool splits_first = ends.begin.splits_segment && ends.begin.segment < ends.end.segment;
#pragma unroll 1
    for (int side = splits_first ? 0 : 1; side < (ends.end.splits_segment ? 2 : 1); ++side) {
      auto state = states.last;
      if (side == 0) state = states.first;
      finish_split_segment<Out>(reduction, plan, block, side == 0 ? ends.begin.segment : ends.end.segment, state,
                                memory);
    }
  });
  bad.finish(plan.mail);
}

} // namespace detail
GPUKIT_END_NAMESPACE
