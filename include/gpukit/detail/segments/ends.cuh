// Reads and checks the offsets of a stretch, and lists the segments that end in a tile.
#pragma once

#include <gpukit/detail/runtime/bad_offsets.cuh>
#include <gpukit/detail/segments/stretches.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The first bad offset that any block has seen, in the spare tickets. It is kept inverted, since those rest at zero.
struct bad_offset_note {
  unsigned* tickets;

  [[nodiscard]] __device__ unsigned long long* inverted() const {
    return reinterpret_cast<unsigned long long*>(tickets + 2);
  }
  __device__ void add(index_t index) const { atomicMax(inverted(), ~index); }

  /// The last block mails it. Blocks may then have disagreed on who splits a segment, and left tickets undrawn.
  __device__ void finish(const bad_offset_mail& mail) const {
    __syncthreads();
    if (!arrives_last(tickets, gridDim.x)) return;
    const auto noted = *static_cast<volatile unsigned long long*>(inverted());
    if (noted == 0) return;
    __syncthreads();
    if (threadIdx.x == 0) mail.send(~noted);
    for (int i = threadIdx.x; i < scratch_tickets; i += warp_size) tickets[i] = 0;
  }
};

/// A segment with rows that ends in a stretch. Both numbers count from the stretch's start.
struct listed_end {
  int row; ///< the first after it
  int segment;
};

/// What one round folds: the rows [begin, end) of a tile, in which `count` segments end.
struct segment_round {
  int begin;
  int end;
  int count;
};

/// Goes through the segments that end in a stretch, a batch at a time, of which each lane has one. Offsets are loaded a
/// batch before they are used. It stops at a bad offset, so the ends that it lists always rise.
template <class Offset>
class end_lister {
  using bits = cuda::std::make_unsigned_t<Offset>; // in which a negative offset is too large

public:
  __device__ end_lister(const segment_list<Offset>& list, index_t first, int count, bad_offset_note bad)
      : list_(list), first_(first), count_(count), bad_(bad), next_(list.address(first + threadIdx.x)) {
    fetch_next();
  }

  /// Lists the next ends in the tile, at most `most`, and then one that no row reaches. It passes empty
  /// segments to on_empty(the first of a batch, a bit for each that is empty). The whole warp calls it.
  template <class Tile, class OnEmpty>
  __device__ segment_round fill(listed_end* ends, int most, const Tile& tile, int begin, OnEmpty on_empty) {
    int count = 0;
    do {
      const bool is_here = is_waiting_ && end_ <= tile.end();
      const unsigned here = __ballot_sync(all_lanes, is_here);
      const int place = count + __popc(here & ~(all_lanes << threadIdx.x));
      if (is_here && place < most) {
        ends[place] = {end_, segment()};
        is_waiting_ = false;
      }
      count += __popc(here);
    } while (!__any_sync(all_lanes, is_waiting_) && advance(tile, on_empty));
    if (threadIdx.x == 0) ends[smaller(count, most)].row = INT32_MAX;
    __syncwarp();
    return {begin, count > most ? ends[most - 1].row : tile.end(), smaller(count, most)};
  }

private:
  [[nodiscard]] __device__ int segment() const { return batch_ + static_cast<int>(threadIdx.x); }

  /// Takes up the next batch, if there is one.
  template <class Tile, class OnEmpty>
  __device__ bool advance(const Tile& tile, OnEmpty on_empty) {
    if (batch_ + warp_size >= count_) return false;
    batch_ += warp_size;
    const bits begin = next_begin_;
    const bits end = next_end_;
    fetch_next();
    if (const bool is_bad = end < begin || end > list_.most_offset; __any_sync(all_lanes, is_bad)) {
      if (is_bad) bad_.add(first_ + segment() + (begin > list_.most_offset ? 0 : 1));
      count_ = 0;
      return false;
    }
    end_ = tile.nearest(end);
    is_waiting_ = tile.nearest(begin) < end_;
    if (const unsigned empty = __ballot_sync(all_lanes, begin == end && segment() < count_)) on_empty(batch_, empty);
    return true;
  }

  __device__ void fetch_next() {
    const auto ahead = [&](int segments) { return list_.address(segments, next_); };
    const int left = count_ - warp_size - segment();
    next_begin_ = left > 0 ? *next_ : 0;
    next_end_ = left > 0 ? *ahead(1) : 0;
    if (left > tuning::offsets_ahead) prefetch(ahead(tuning::offsets_ahead));
    next_ = ahead(warp_size);
  }

  const segment_list<Offset>& list_;
  index_t first_;
  int count_;
  bad_offset_note bad_;
  int batch_ = -warp_size; ///< its first segment
  int end_ = 0;            ///< of this lane's segment
  bool is_waiting_ = false;
  const Offset* next_;
  bits next_begin_;
  bits next_end_;
};

} // namespace detail
GPUKIT_END_NAMESPACE
