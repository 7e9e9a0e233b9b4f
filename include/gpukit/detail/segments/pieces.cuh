// Folds a batch of pieces: the parts of some segments that lie in a warp's stretch, one for each group of lanes. A
// group folds a short piece itself, and the warp deals the long ones out to teams of groups.
#pragma once

#include <gpukit/detail/segments/reader.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The rows [begin, end) of a stretch.
struct piece {
  int begin;
  int end;
  index_t index_of_origin;
};

/// A lane loads `Unroll` vectors at once.
template <int Unroll, class Reduction, class Source, class Panels>
class piece_folder {
  using state = typename Reduction::state;
  using running = typename Reduction::running;
  static constexpr int n = Panels::vector_size;

public:
  __device__ piece_folder(const Reduction& reduction, stretch_reader<Source, Panels>& reader)
      : reduction_(reduction), reader_(reader) {}

  /// The state of this lane's column of its group's piece. The whole warp calls it.
  [[nodiscard]] __device__ state fold_batch(const piece& own) const {
    const int begin = __shfl_sync(all_lanes, own.begin, 0);
    const int end = __shfl_sync(all_lanes, own.end, (groups() - 1) * columns());
    reader_.ask_for(begin, end);

    // The warp waits for its longest lone piece, so none may be much longer than the mean.
    const int mean = (end - begin) >> top_bit(groups());
    const int longest_lone = tuning::lone_piece_vectors * n + (mean < tuning::lone_mean_vectors * n ? 2 * mean : 0);
    const bool is_long = own.end - own.begin > longest_lone && groups() > 1;
    state mine = fold({own.begin, is_long ? own.begin : own.end, own.index_of_origin}, 0, 0);
    const unsigned owners = __ballot_sync(all_lanes, is_long && reader_.column == 0);
    if (owners != 0) fold_in_teams(mine, own, owners, end - begin);
    return mine;
  }

private:
  [[nodiscard]] __device__ int groups() const { return reader_.panels.groups(); }
  [[nodiscard]] __device__ int columns() const { return reader_.panels.columns(); }

  /// Replaces the states of the groups whose first lanes are `owners`. Teams are as large as takes them all in one
  /// round: 8 of 32 groups for 3 pieces. For longer pieces they are larger still, and so read longer runs.
  __device__ void fold_in_teams(state& mine, const piece& own, unsigned owners, int rows) const {
    __shared__ std::uint8_t owner_of[warp_size];
    const int first_lane = threadIdx.x - reader_.column;
    const bool is_owner = (owners >> first_lane & 1) != 0;
    const int own_turn = __popc(owners & ~(all_lanes << first_lane));
    if (is_owner && reader_.column == 0) owner_of[own_turn] = first_lane;
    __syncwarp();

    const int pieces = __popc(owners);
    const int most_bits = top_bit(groups());
    const int for_one_piece = larger(most_bits, top_bit(rows / (tuning::member_vectors * n)));
    int member_bits = smaller(larger(for_one_piece - top_bit(2 * pieces - 1), 0), most_bits);
    // All teams wait for the longest piece, which may be far above the mean.
    constexpr int too_many_rows = tuning::too_many_member_waits * Unroll * n;
    for (; member_bits < most_bits; ++member_bits) {
      const bool is_too_long = (own.end - own.begin) >> member_bits >= too_many_rows;
      if (__any_sync(all_lanes, static_cast<int>(is_too_long)) == 0) break;
    }
    const int teams = groups() >> member_bits;
    const int team = reader_.group >> member_bits;
#pragma unroll 1
    for (int done = 0; done < pieces; done += teams) {
      const int owner = owner_of[smaller(done + team, pieces - 1)];
      const auto from_owner = [=](auto value) { return __shfl_sync(all_lanes, value, owner); };
      piece part{from_owner(own.begin), from_owner(own.end), 0};
      if constexpr (Reduction::uses_indices) part.index_of_origin = from_owner(own.index_of_origin);
      if (pieces > teams) reader_.ask_for(__shfl_sync(all_lanes, part.begin, 0), __shfl_sync(all_lanes, part.end, 31));
      if (team >= smaller(teams, pieces - done) || !reader_.has_column) part.end = part.begin;

      const state share = fold_as_member(part, reader_.group - (team << member_bits), member_bits);
      const state merged = fold_lanes(share, merging(reduction_), 1 << member_bits, columns());
      const int from = ((own_turn - done) << member_bits) * columns() + reader_.column;
      const state returned = shuffle(merged, [=](unsigned word) { return __shfl_sync(all_lanes, word, from); });
      if (is_owner && own_turn >= done) mine = returned;
    }
    __syncwarp();
  }

  /// Members take vectors in turn; or, if the order matters, each takes one run of them.
  [[nodiscard]] __device__ state fold_as_member(piece whole, int member, int member_bits) const {
    if constexpr (Reduction::ordered) {
      const int aligned_begin = whole.begin & -n;
      const int each = (((whole.end - aligned_begin - 1) >> member_bits) + n) & -n;
      const auto cut = [&](int i) { return smaller(larger(aligned_begin + i * each, whole.begin), whole.end); };
      return fold({cut(member), cut(member + 1), whole.index_of_origin}, 0, 0);
    } else {
      return fold(whole, member, member_bits);
    }
  }

  /// With wide vectors of 4, the rows 5 to 22 go as a head of 1 + 2, three vectors, and a tail of 2 + 1.
  [[nodiscard]] __device__ state fold(const piece& p, int member, int member_bits) const {
    const int length = p.end - p.begin;
    // A piece shorter than a vector is aligned only as far as its own length needs.
    const int head = Panels::is_wide ? -p.begin & (n - 1) & (INT32_MAX >> __clz(length | 1)) : 0;
    const int tail = (length - head) & (n - 1);
    running r = reduction_.start(my_workspace<warp_size>());
    take_ends<1>(r, p, member == 0 ? head : 0, member == 0 ? tail : 0, [&] {
      const int step = n << member_bits;
#pragma unroll 1
      for (int left = length - head - tail - member * n; left > 0; left -= Unroll * step) {
        const int row = p.end - tail - left;
        take_batch<Unroll, lead_operand>(
            reader_.source, 0, step, left, [&](index_t further) { return reader_.template cursor<n>(row, further); },
            [&](const auto& elements, const auto&, int i) { take<n>(r, p, row + i * step, elements); });
      }
    });
    return reduction_.settle(r);
  }

  /// Takes the parts of the head and the tail that have Count rows or more, round take_middle(). All their loads start
  /// before any is used.
  template <int Count, class TakeMiddle>
  __device__ void take_ends(running& r, const piece& p, int head, int tail, TakeMiddle take_middle) const {
    if constexpr (Count == n) {
      take_middle();
    } else {
      const bool in_head = Panels::is_wide && (head & Count) != 0;
      const bool in_tail = (tail & Count) != 0;
      const int head_row = p.begin + (head & (Count - 1));
      const int tail_row = p.end - (tail & (2 * Count - 1));
      const auto of_head = fetch_if<Count>(in_head, head_row);
      const auto of_tail = fetch_if<Count>(in_tail, tail_row);
      if (Reduction::ordered && in_head) take<Count>(r, p, head_row, reader_.source.unpack(of_head));
      take_ends<2 * Count>(r, p, head, tail, take_middle);
      if (!Reduction::ordered && in_head) take<Count>(r, p, head_row, reader_.source.unpack(of_head));
      if (in_tail) take<Count>(r, p, tail_row, reader_.source.unpack(of_tail));
    }
  }

  /// Gives zeros for a load that is not wanted. Left unset, its registers would count as in use all through the kernel.
  template <int Count>
  [[nodiscard]] __device__ auto fetch_if(bool is_wanted, int row) const {
    const auto fetch = [&] { return reader_.source.template fetch<lead_operand>(reader_.template cursor<Count>(row)); };
    uninitialized<decltype(fetch())> load;
    memset(static_cast<void*>(&load), 0, sizeof(load));
    if (is_wanted) ::new (&load.value) auto(fetch());
    return load.value;
  }

  template <int Count, class Elements>
  __device__ void take(running& r, const piece& p, int row, const Elements& elements) const {
    r = reduction_.take_tile(r, with_indices<Count>(elements, p.index_of_origin + row, 1));
  }

  const Reduction& reduction_;
  stretch_reader<Source, Panels>& reader_;
};

} // namespace detail
GPUKIT_END_NAMESPACE
