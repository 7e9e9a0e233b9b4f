// The path of a call's rows and segment ends, in order. An end weighs as many rows as its offset and result cost, so
// that equal stretches are equal work. For the offsets 0 3 3 8, ends that weigh 2, and two stretches:
//
//     path       r r r E E E E r r r r r E E       The second stretch starts at position 7,
//     position   0         5   7             14    which is row 3, in segment 2.
//
// Offsets may be anything. Whatever they are, cuts stay within the rows, and follow each other through the segments.
#pragma once

#include <gpukit/detail/core/config.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// So that a kernel counts within a stretch in 32 bits.
inline constexpr index_t longest_stretch = 1 << 30;

/// The stretches that have a part of one result.
struct stretch_range {
  int first;
  int last;

  /// For the positions [begin, end) of a path.
  __host__ __device__ stretch_range(index_t begin, index_t end, index_t stretch_length)
      : first(static_cast<int>(begin / stretch_length)), last(static_cast<int>((end - 1) / stretch_length)) {}
};

/// Where one stretch ends and the next begins.
struct path_cut {
  index_t segment; ///< the first that does not end before the cut
  index_t row;
  bool splits_segment;
};

template <class Offset>
struct segment_list {
  const Offset* offsets;
  index_t offset_stride; ///< in bytes
  index_t count;
  cuda::std::make_unsigned_t<Offset> most_offset; ///< the rows, or as many as an Offset can count
  int end_weight;
  int longest_whole; ///< a cut moves back to the start of a segment of at most this many rows, which saves a finish
  int stretches;

  [[nodiscard]] __host__ __device__ const Offset* address(index_t i) const { return address(i, offsets); }
  [[nodiscard]] __host__ __device__ const Offset* address(index_t i, const Offset* from) const {
    return reinterpret_cast<const Offset*>(reinterpret_cast<const char*>(from) + i * offset_stride);
  }

  /// The nearest row to a bad offset.
  [[nodiscard]] __host__ __device__ index_t row(index_t i) const {
    return smaller(larger<index_t>(*address(i), 0), static_cast<index_t>(most_offset));
  }
};

template <class Offset>
class segment_path {
public:
  /// A search looks at this many segments at once.
  static constexpr int probe_bits = 4;
  static constexpr int probes = 1 << probe_bits;

  __host__ __device__ explicit segment_path(const segment_list<Offset>& list)
      : list_(list), first_row_(list.row(0)),
        stretch_length_(larger<index_t>(ceil_div(position(list.count), list.stretches), 1)) {}

  /// For a segment that is split. A cut at its very start splits it too.
  [[nodiscard]] __host__ __device__ stretch_range stretches_of(index_t segment) const {
    return {larger<index_t>(position(segment) - 1, 0), position(segment + 1), stretch_length_};
  }

  /// The most rows that a stretch has, if the offsets are good.
  [[nodiscard]] __host__ __device__ index_t most_rows() const { return stretch_length_ + list_.longest_whole; }

  /// Of a segment's start.
  [[nodiscard]] __host__ __device__ index_t position(index_t segment) const {
    return list_.row(segment) - first_row_ + segment * list_.end_weight;
  }

  /// The cut before a stretch. count_true(test) says for how many i below `probes` test(i) holds.
  template <class CountTrue>
  [[nodiscard]] __host__ __device__ path_cut cut(int stretch, CountTrue count_true) const {
    const index_t wanted = stretch * stretch_length_;
    int shift = 0;
    while (list_.count >> shift >= probes) shift += probe_bits;
    // One digit of the segment's number at a time. All searches then probe the same few offsets at first.
    index_t segment = 0;
    for (; shift >= 0; shift -= probe_bits) {
      const int digit = count_true([&](index_t i) {
        const index_t probed = segment + (i << shift);
        return i > 0 && probed <= list_.count && position(probed) <= wanted;
      });
      segment += index_t{digit} << shift;
    }
    if (stretch == 0) return {0, first_row_, false};
    if (stretch == list_.stretches || segment == list_.count) return {list_.count, list_.row(list_.count), false};
    const index_t begin = list_.row(segment);
    const index_t length = list_.row(segment + 1) - begin;
    if (length <= list_.longest_whole) return {segment, begin, false};
    return {segment, begin + smaller(larger<index_t>(wanted - position(segment), 0), length), true};
  }

private:
  const segment_list<Offset>& list_;
  index_t first_row_;
  index_t stretch_length_;
};

} // namespace detail
GPUKIT_END_NAMESPACE
