// The accesses by which a block copies one array's part of a tile, to or from shared memory. They run on the host too,
// where the tests check each one.
#pragma once

#include <gpukit/detail/shapes/tile_plan.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

enum class direction : std::uint8_t { in, out };

template <int Bytes>
using width = cuda::std::integral_constant<int, Bytes>;

/// `Word` is the array's alignment. Mover has move(width<Bytes>, address, shared offset), and for short runs
/// move_each(width<Word>, places, exists, byte), which moves a batch of words.
template <direction Way, int Word, int Rank, class Mover>
class tile_copy {
public:
  template <int Operands>
  __host__ __device__ tile_copy(const staged_array<Rank>& array, const tile_place<Operands>& tile, int operand,
                                int shared, Mover mover)
      : array_(array), mover_(mover), is_last_(tile.is_last), runs_(array.runs.size(tile.is_last)),
        run_bytes_(array.top.extent_at(tile.is_last) * array.top_bytes) {
    const index_t origin = tile.origin.of[operand];
    const int back = array.behind + (array.is_flipped ? run_bytes_ - array.top_bytes : 0);
    first_ = {origin - back, {shared + array.shared_at(origin) - back}};
    end_ = run_bytes_;
    if constexpr (Way == direction::in) {
      const auto address = static_cast<std::uintptr_t>(origin);
      slack_ = address >= array.first_safe && address <= array.last_safe ? chunk_bytes - 1 : 0;
    } else if (array.own_bytes > 0) {
      begin_rounding_ = (tile.is_first & array.top.bit) != 0 ? 0 : sector_bytes - 1;
      end_rounding_ = (tile.is_last & array.top.bit) != 0 ? 0 : sector_bytes - 1;
      end_ = end_rounding_ > 0 ? array.own_bytes : run_bytes_;
    }
  }

  /// One thread's share.
  __host__ __device__ void run(int thread, int threads) const {
    if constexpr (Word < chunk_bytes) {
      if (array_.short_words > 0) return move_short_runs(thread, threads);
    }
    move_chunks(thread, threads);
    if constexpr (Word < chunk_bytes) {
      const bool has_edges = array_.has_edges && slack_ == 0 && (begin_rounding_ & end_rounding_) == 0;
      if (has_edges) move_edges(threads - 1 - thread, threads); // the last threads have had the fewest chunks
    }
  }

private:
  struct range {
    int begin;
    int end;
  };

  /// The bytes of the run at this address that are this tile's to move.
  [[nodiscard]] __host__ __device__ range own_range(index_t address) const {
    const int to_zero = -static_cast<int>(address & (sector_bytes - 1));
    return {to_zero & begin_rounding_, end_ + ((to_zero - end_) & end_rounding_)};
  }

  __host__ __device__ void move_chunks(int thread, int threads) const {
    // Stores start on a sector, so that its two chunks go to neighbouring lanes of one warp.
    constexpr int start_bytes = Way == direction::in ? chunk_bytes : sector_bytes;
    const int extent = array_.runs.outermost.along.extent_at(is_last_);
    const int phases = array_.phases;
    const int team_bytes = array_.team.value() * chunk_bytes;
    GPUKIT_UNROLL(1)
    for (int i = thread; i < array_.team.value() * array_.runs.inner_size * phases; i += threads) {
      auto [place, member] = array_.team.divide(i);
      tile_offsets<1> at = first_;
      if (!array_.runs.locate(place, is_last_, at)) continue;
      GPUKIT_UNROLL(1)
      for (; place < extent; place += phases, at.advance(array_.step, 1)) {
        const range own = own_range(at.global);
        int byte = member * chunk_bytes - (static_cast<int>(at.global) & (start_bytes - 1));
        if (byte < own.begin - slack_) byte += team_bytes;
        GPUKIT_UNROLL(1)
        for (; byte <= own.end + slack_ - chunk_bytes; byte += team_bytes)
          mover_.move(width<chunk_bytes>{}, at.global + byte, at.shared[0] + byte);
      }
    }
  }

  /// The ends of each run, by the widest words that their addresses allow. From address 5 to 43, that is 1 + 2 + 8
  /// bytes up to the first chunk, and 8 + 2 + 1 after the last.
  __host__ __device__ void move_edges(int thread, int threads) const {
    GPUKIT_UNROLL(1)
    for (int run = thread; run < runs_; run += threads) {
      tile_offsets<1> at = first_;
      if (int count = run; !array_.runs.locate(count, is_last_, at)) continue;
      range left = own_range(at.global);
      const auto step = [&](auto bytes, bool only_to_align) {
        if constexpr (bytes >= Word) {
          const bool aligns = ((static_cast<int>(at.global) + left.begin) & bytes) != 0;
          if ((only_to_align && !aligns) || left.begin + bytes > left.end) return;
          mover_.move(bytes, at.global + left.begin, at.shared[0] + left.begin);
          left.begin += bytes;
        }
      };
      step(width<1>{}, true), step(width<2>{}, true), step(width<4>{}, true), step(width<8>{}, true);
      left.begin += (left.end - left.begin) & -chunk_bytes;
      step(width<8>{}, false), step(width<4>{}, false), step(width<2>{}, false), step(width<1>{}, false);
    }
  }

  /// Each thread takes a few runs at once, word by word.
  __host__ __device__ void move_short_runs(int thread, int threads) const {
    constexpr int batch = tuning::short_runs_in_flight;
    GPUKIT_UNROLL(1)
    for (int run = thread; run < runs_; run += batch * threads) {
      tile_offsets<1> at[batch];
      bool exists[batch];
      GPUKIT_UNROLL(batch)
      for (int i = 0; i < batch; ++i) {
        at[i] = first_;
        int count = run + i * threads;
        exists[i] = count < runs_ && array_.runs.locate(count, is_last_, at[i]);
      }
      GPUKIT_UNROLL(1)
      for (int byte = 0; byte < run_bytes_; byte += Word) mover_.move_each(width<Word>{}, at, exists, byte);
    }
  }

  const staged_array<Rank>& array_;
  Mover mover_;
  unsigned is_last_;
  int runs_;
  int run_bytes_;
  tile_offsets<1> first_{}; ///< the lowest byte of the first run
  int end_;
  int slack_ = 0;          ///< how far a chunk may reach past either end of a run
  int begin_rounding_ = 0; ///< masks that move each end up to a sector, where a neighbour has a halo
  int end_rounding_ = 0;
};

} // namespace detail
GPUKIT_END_NAMESPACE
