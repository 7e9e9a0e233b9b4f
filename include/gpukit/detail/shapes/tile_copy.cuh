// The accesses by which a block copies one array's part of a tile, to or from shared memory. They run on the host too,
// where the tests check each one.
#pragma once

#include <gpukit/detail/shapes/tile_plan.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

enum class direction : std::uint8_t { in, out };

template <int Bytes>
using width = cuda::std::integral_constant<int, Bytes>;

/// `Word` divides the array's alignment. Mover has move(width<Bytes>, address, shared offset), and the same in two
/// steps: finish(start(width<Bytes>, address, offset), address, offset).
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
      const bool is_at_an_end = ((tile.is_first | tile.is_last) & array.gapped_axis_bit) != 0;
      slack_ = !is_at_an_end && origin - array.first_safe < array.safe_bytes ? chunk_bytes - 1 : 0;
    } else if (array.own_bytes > 0) {
      begin_rounding_ = (tile.is_first & array.top.bit) != 0 ? 0 : sector_bytes - 1;
      end_rounding_ = (tile.is_last & array.top.bit) != 0 ? 0 : sector_bytes - 1;
      end_ = end_rounding_ > 0 ? array.own_bytes : run_bytes_;
    }
  }

  /// One thread's share.
  __host__ __device__ void run(int thread, int threads) const {
    move_runs(thread, threads);
    if constexpr (Word < chunk_bytes) {
      const bool has_edges = array_.has_edges && slack_ == 0 && (begin_rounding_ & end_rounding_) == 0;
      if (has_edges) move_edges(threads - 1 - thread, threads); // the last threads have had the fewest chunks
    }
  }

private:
  /// Stores start on a sector, so that its two chunks go to neighbouring lanes of one warp.
  static constexpr int start_bytes = Way == direction::in ? chunk_bytes : sector_bytes;

  struct range {
    int begin;
    int end;
  };

  /// The bytes of the run at this address that are this tile's to move.
  [[nodiscard]] __host__ __device__ range own_range(index_t address) const {
    const int to_zero = -static_cast<int>(address & (sector_bytes - 1));
    return {to_zero & begin_rounding_, end_ + ((to_zero - end_) & end_rounding_)};
  }

  __host__ __device__ void move_runs(int thread, int threads) const {
    const int extent = array_.runs.outermost.along.extent_at(is_last_);
    GPUKIT_UNROLL(1)
    for (int loop = thread; loop < array_.loops; loop += threads) {
      auto [place, member] = array_.team.divide(loop);
      tile_offsets<1> at = first_;
      if (!array_.runs.locate(place, is_last_, at) || place >= extent) continue;
      if (Word < chunk_bytes && array_.loop == run_loop::short_runs) {
        move_short_runs(at, extent - place);
      } else if (array_.loop == run_loop::along) {
        move_along_run(at, member * chunk_bytes);
      } else {
        move_across_runs(at, member * chunk_bytes, extent - place);
      }
    }
  }

  __host__ __device__ void move_along_run(tile_offsets<1> at, int byte) const {
    const range own = own_range(at.global);
    const int team_bytes = array_.team.value() * chunk_bytes;
    byte -= static_cast<int>(at.global) & (start_bytes - 1);
    if (byte < own.begin - slack_) byte += team_bytes;
    const int last = at.shared[0] + own.end + slack_ - chunk_bytes;
    at = {at.global + byte, {at.shared[0] + byte}};
    GPUKIT_UNROLL(1)
    while (at.shared[0] <= last) {
      GPUKIT_UNROLL(tuning::chunks_along_run)
      for (int i = 0; i < tuning::chunks_along_run; ++i, at.advance({1, {1}}, team_bytes)) {
        if (at.shared[0] <= last) mover_.move(width<chunk_bytes>{}, at.global, at.shared[0]);
      }
    }
  }

  /// Whether the chunk at `byte` belongs to a run depends only on the run's skew: how far it starts past a boundary.
  __host__ __device__ void move_across_runs(tile_offsets<1> at, int byte, int places) const {
    const int boundary = byte & -start_bytes;
    const int most_skew = begin_rounding_ > 0 ? boundary : byte + slack_;
    const int least_skew = end_rounding_ > 0 ? boundary - end_ + 1 : byte + chunk_bytes - end_ - slack_;
    at.global += boundary;
    at.shared[0] += byte;
    GPUKIT_UNROLL(1)
    while (places > 0) {
      GPUKIT_UNROLL(tuning::chunks_across_runs)
      for (int i = 0; i < tuning::chunks_across_runs; ++i, places -= array_.phases, at.advance(array_.step, 1)) {
        const int skew = static_cast<int>(at.global) & (start_bytes - 1);
        // NOLINTNEXTLINE(readability-implicit-bool-conversion): && would branch
        if ((places > 0) & (skew >= least_skew) & (skew <= most_skew))
          mover_.move(width<chunk_bytes>{}, (at.global & -start_bytes) | (byte - boundary), at.shared[0] - skew);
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

  /// A batch of runs at once, word by word. The first words bring the rest into the cache.
  __host__ __device__ void move_short_runs(tile_offsets<1> at, int places) const {
    constexpr int batch = tuning::short_runs_in_flight;
    GPUKIT_UNROLL(1)
    for (; places > 0; places -= batch * array_.phases, at.advance(array_.step, batch)) {
      GPUKIT_UNROLL(1)
      for (int byte = 0; byte < run_bytes_; byte += Word) {
        const auto for_each_run = [&](int left, auto visit) {
          tile_offsets<1> run{at.global + byte, {at.shared[0] + byte}};
          GPUKIT_UNROLL(batch)
          for (int i = 0; i < batch; ++i, run.advance(array_.step, 1)) {
            if (i * array_.phases < left) visit(i, run);
          }
        };
        // Seeing the same conditions twice, the compiler would have each store wait for its load before the next
        // starts.
        decltype(mover_.start(width<Word>{}, 0, 0)) moving[batch]{};
        for_each_run(places, [&](int i, const auto& run) {
          moving[i] = mover_.start(width<Word>{}, run.global, run.shared[0]);
        });
        for_each_run(opaque(places),
                     [&](int i, const auto& run) { mover_.finish(moving[i], run.global, run.shared[0]); });
      }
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
