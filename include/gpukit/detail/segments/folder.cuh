// Folds the rows of a round into the states of the segments that end there. The lanes of a column take equal shares of
// the rows, whatever the segments' lengths. What a lane has left after its last end is its tail:
//
//     segments    a a a b b b b b b b b c         Lane 0 ends a, and lane 2 ends its piece of b. A scan brings
//     lanes       0 0 0 0 1 1 1 1 2 2 2 2         that the tails of lanes 0 and 1. The last tail is carried on.
#pragma once

#include <gpukit/detail/segments/ends.cuh>
#include <gpukit/detail/segments/tile.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// A warp's ends and, for each of them, a state for each column.
template <class State>
struct ended_segments {
  static constexpr int room =
      larger<int>(tuning::segment_list_bytes / (sizeof(State) + sizeof(listed_end)),
                  smaller<int>(larger<int>(tuning::large_segment_states_bytes / sizeof(State), 1), warp_size));

  listed_end ends[room + 1];
  bytes_of<State> states[room];
};

template <class Reduction, class Tile>
class round_folder {
  using state = typename Reduction::state;
  using running = typename Reduction::running;
  static constexpr int n = Tile::vector_size;
  static constexpr int most_at_once = smaller(2 * n, tuning::most_fold_vector);
  static constexpr bool ends_cheaply = Reduction::workspace_words == 0 && sizeof(state) <= tuning::small_state_bytes;

public:
  state carry; ///< of the segment that has not ended yet, in each lane of its column

  /// That segment starts at the row `start`. Each column has `room` of the states.
  __device__ round_folder(const Reduction& reduction, const Tile& tile, ended_segments<state>& ended, int room,
                          index_t start)
      : carry(reduction.identity()), reduction_(reduction), tile_(tile), ended_(ended), room_(room),
        carried_start_(start) {}

  [[nodiscard]] __device__ state& state_of(int place) const {
    return ended_.states[tile_.column * room_ + place].value();
  }

  /// The whole warp calls it.
  __device__ void take(const segment_round& round) {
    share mine = share_of(round);
    const int first_place = mine.place;
    const state tail = fold(mine, round);
    const bool has_end = mine.place != first_place;
    const state before = scan(tail, has_end);
    if (has_end) copy_into<state>(&state_of(first_place), reduction_.merge(before, state_of(first_place)));
    if (round.count > 0) carried_start_ = ended_.ends[round.count - 1].row;
    __syncwarp();
  }

private:
  /// The rows that a lane has still to take.
  struct share {
    int row;
    int end;
    int place;     ///< in the list, of the segment that has that row
    int next_end;  ///< of that segment
    index_t start; ///< of that segment
  };

  [[nodiscard]] __device__ share share_of(const segment_round& round) const {
    const int aligned_begin = round.begin & -n;
    const int each = tile_.vectors_each(round.end - aligned_begin) * n;
    const int top = aligned_begin + tile_.phase * each;
    const int row = larger(top, round.begin);
    int place = 0;
#pragma unroll 1
    for (int step = round.count > 0 && tile_.phase > 0 ? 1U << 31 >> __clz(round.count) : 0; step > 0; step >>= 1) {
      if (ended_.ends[smaller(place + step - 1, round.count)].row <= row) place += step;
    }
    return {row, tile_.has_column ? smaller(top + each, round.end) : 0, place, ended_.ends[place].row,
            place > 0 ? ended_.ends[place - 1].row : carried_start_};
  }

  __device__ void end_segment(share& mine, const state& piece) const {
    copy_into<state>(&state_of(mine.place), piece);
    mine.start = mine.next_end;
    mine.next_end = ended_.ends[++mine.place].row;
  }

  /// Gives the tail.
  [[nodiscard]] __device__ state fold(share& mine, [[maybe_unused]] const segment_round& round) const {
    if constexpr (ends_cheaply) {
      if (round.end - round.begin < tuning::stepped_segment_rows * round.count) return fold_by_steps(mine);
    }
    return fold_by_pieces(mine);
  }

  /// Takes an element at a time, so that lanes stay in step however their ends fall.
  [[nodiscard]] __device__ state fold_by_steps(share& mine) const {
    running r = start();
    const auto take_element = [&](const auto& x) {
      r = reduction_.take(r, x, mine.row - mine.start);
      if (++mine.row == mine.next_end) {
        end_segment(mine, reduction_.settle(r));
        r = start();
      }
    };
    const auto take_singly = [&](int end) {
#pragma unroll 1
      while (mine.row < end) take_element(tile_.template read<1>(mine.row)[0]);
    };
    take_singly(smaller((mine.row + n - 1) & -n, mine.end));
#pragma unroll 1
    while (mine.row + n <= mine.end) {
      const auto elements = tile_.template read<n>(mine.row);
#pragma unroll
      for (int i = 0; i < n; ++i) take_element(elements[i]);
    }
    take_singly(mine.end);
    return reduction_.settle(r);
  }

  /// Takes a piece at a time, by the widest aligned reads: with vectors of 4, the rows 3 to 22 go as 1 + 8 + 8 + 2 + 1.
  [[nodiscard]] __device__ state fold_by_pieces(share& mine) const {
#pragma unroll 1
    while (mine.row < mine.end) {
      const int end = smaller(mine.next_end, mine.end);
      running r = start();
      take_until_aligned<1>(r, mine, end);
#pragma unroll 1
      while (mine.row + most_at_once <= end) take_next<most_at_once>(r, mine);
      take_rest<most_at_once / 2>(r, mine, end);
      const state piece = reduction_.settle(r);
      if (end != mine.next_end) return piece;
      end_segment(mine, piece);
    }
    return reduction_.identity();
  }

  [[nodiscard]] __device__ running start() const { return reduction_.start(my_workspace<warp_size>()); }

  template <int Count>
  __device__ void take_next(running& r, share& mine) const {
    const auto elements = tile_.template read<Count>(mine.row);
    r = reduction_.take_tile(r, with_indices<Count>(elements, mine.row - mine.start, 1));
    mine.row += Count;
  }

  template <int Count>
  __device__ void take_until_aligned(running& r, share& mine, int end) const {
    if constexpr (Count < n) {
      if ((mine.row & Count) != 0 && mine.row + Count <= end) take_next<Count>(r, mine);
      take_until_aligned<2 * Count>(r, mine, end);
    }
  }

  template <int Count>
  __device__ void take_rest(running& r, share& mine, int end) const {
    if (mine.row + Count <= end) take_next<Count>(r, mine);
    if constexpr (Count > 1) take_rest<Count / 2>(r, mine, end);
  }

  /// Gives what came before this lane's share in its first segment, and renews the carry.
  [[nodiscard]] __device__ state scan(state tail, bool has_end) {
    const auto from_lane = [](const state& s, int lane) {
      return shuffle(s, [=](unsigned word) { return __shfl_sync(all_lanes, word, lane); });
    };
    const int lane = threadIdx.x;
    const int columns = tile_.columns();
    if (tile_.phase == 0 && !has_end) tail = reduction_.merge(carry, tail);
    // Tails add up from the nearest earlier share with an end.
    const unsigned restarts = __ballot_sync(all_lanes, has_end && tile_.column == 0 ? 1 : 0) | 1U;
    const int reach = tile_.has_column ? __clz(restarts << (warp_size - 1 - lane)) : 0;
#pragma unroll 1
    for (int distance = columns; __any_sync(all_lanes, distance <= reach ? 1 : 0) != 0; distance *= 2) {
      const state earlier = from_lane(tail, lane - distance);
      if (distance <= reach) tail = reduction_.merge(earlier, tail);
    }
    const state previous = from_lane(tail, lane - columns);
    const state before = tile_.phase == 0 ? carry : previous;
    carry = from_lane(tail, (tile_.lanes() - 1) * columns + tile_.column);
    return before;
  }

  const Reduction& reduction_;
  const Tile& tile_;
  ended_segments<state>& ended_;
  int room_;
  index_t carried_start_;
};

} // namespace detail
GPUKIT_END_NAMESPACE
