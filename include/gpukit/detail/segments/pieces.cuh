// Folds the pieces of segments that lie in a tile. Each lane has one piece. It folds a short one itself, and the warp
// deals the long ones out to teams.
#pragma once

#include <gpukit/detail/segments/tile.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// `Tile` has vectors of N.
template <int N, class Reduction, class Tile>
class piece_folder {
  using state = typename Reduction::state;
  using running = typename Reduction::running;
  static constexpr int most_at_once = smaller(2 * N, tuning::most_fold_vector);

public:
  __device__ piece_folder(const Reduction& reduction, const Tile& tile) : reduction_(reduction), tile_(tile) {}

  /// Merges this lane's piece into its state. The whole warp calls it.
  __device__ void take(state& mine, const piece& own) const {
    const bool is_long = own.end - own.begin > tuning::lone_piece_vectors * N;
    const unsigned long_ones = __ballot_sync(all_lanes, is_long ? 1 : 0);
    const bool has_teams = long_ones != 0 && 2 * __popc(long_ones) <= warp_size;
    if (own.begin < own.end && !(is_long && has_teams)) mine = reduction_.merge(mine, fold(own));
    if (!has_teams) return;
    const state folded = fold_in_teams(own, long_ones);
    if (is_long) mine = reduction_.merge(mine, folded);
  }

private:
  /// Takes the widest aligned reads. With vectors of 4, the rows 3 to 22 go as 1 + 8 + 8 + 2 + 1.
  [[nodiscard]] __device__ state fold(piece left) const {
    running r = reduction_.start(my_workspace<warp_size>());
    take_until_aligned<1>(r, left);
#pragma unroll 1
    while (left.begin + most_at_once <= left.end) take_first<most_at_once>(r, left);
    take_rest<most_at_once / 2>(r, left);
    return reduction_.settle(r);
  }

  template <int Count>
  __device__ void take_first(running& r, piece& left) const {
    const auto elements = tile_.template read<Count>(left.column, left.begin);
    r = reduction_.take_tile(r, with_indices<Count>(elements, left.first_index + left.begin, 1));
    left.begin += Count;
  }

  template <int Count>
  __device__ void take_until_aligned(running& r, piece& left) const {
    if constexpr (Count < N) {
      if ((left.begin & Count) != 0 && left.begin + Count <= left.end) take_first<Count>(r, left);
      take_until_aligned<2 * Count>(r, left);
    }
  }

  template <int Count>
  __device__ void take_rest(running& r, piece& left) const {
    if (left.begin + Count <= left.end) take_first<Count>(r, left);
    if constexpr (Count > 1) take_rest<Count / 2>(r, left);
  }

  /// Gives the lanes in `owners` the states of their pieces. For 3 of them, each gets a team of 8 lanes.
  [[nodiscard]] __device__ state fold_in_teams(const piece& own, unsigned owners) const {
    __shared__ std::uint8_t owner_of[warp_size];
    const int lane = threadIdx.x;
    const int teams = __popc(owners);
    const int member_bits = __clz(teams - 1) - __clz(warp_size - 1);
    const int own_team = __popc(owners & ~(all_lanes << lane));
    if ((owners >> lane & 1) != 0) owner_of[own_team] = lane;
    __syncwarp();
    const int team = lane >> member_bits;
    const int owner = owner_of[smaller(team, teams - 1)];
    __syncwarp();

    const auto from_owner = [=](auto value) { return __shfl_sync(all_lanes, value, owner); };
    piece part{from_owner(own.column), from_owner(own.begin), from_owner(own.end), 0};
    if constexpr (Reduction::uses_indices) part.first_index = from_owner(own.first_index);
    // Members take whole vectors, in order.
    const int aligned_begin = part.begin & -N;
    const int each = (((part.end - aligned_begin - 1) >> member_bits) + N) & -N;
    const int begin = aligned_begin + (lane - (team << member_bits)) * each;
    part.begin = larger(part.begin, begin);
    part.end = team < teams ? smaller(part.end, begin + each) : 0;

    const state merged = fold_lanes(fold(part), merging(reduction_), 1 << member_bits);
    return shuffle(merged, [=](unsigned word) { return __shfl_sync(all_lanes, word, own_team << member_bits); });
  }

  const Reduction& reduction_;
  const Tile& tile_;
};

} // namespace detail
GPUKIT_END_NAMESPACE
