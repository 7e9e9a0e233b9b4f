// A permutation with its types erased: words that move between two strided arrays of one shape.
#pragma once

#include <gpukit/detail/shapes/axes.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

inline constexpr int max_permuted_rank = 8;

/// The words of one element are an axis too. Two ranks serve all moves, so that few kernels are compiled.
constexpr int move_rank(int element_rank) { return (element_rank <= 3 ? 3 : max_permuted_rank) + 1; }

/// The two sides of a move, as indices.
inline constexpr int reading = 0;
inline constexpr int writing = 1;

struct word_move {
  std::uintptr_t address[2];
  int word_bytes;
  axis_list<2> axes; ///< merged, in the output's memory order, with strides in bytes
};

/// Drops unit axes, merges neighbours and takes the widest word that every address allows. Precondition: not empty.
inline word_move plan_move(std::uintptr_t in, std::uintptr_t out, int element_bytes, const axis_list<2>& elements) {
  axis_list<2> bytes = sorted_by_stride(elements, writing);
  bytes.push_back({element_bytes, {1, 1}});
  word_move move{{in, out}, 1, merged(bytes)};

  const axis<2>* innermost = move.axes.rank > 0 ? move.axes.end() - 1 : nullptr;
  if (innermost == nullptr || innermost->stride[reading] != 1 || innermost->stride[writing] != 1) return move;
  const index_t together = move.axes.pop_back().extent;
  auto offsets = static_cast<index_t>(in | out) | together;
  for (const auto& a : move.axes) offsets |= a.stride[reading] | a.stride[writing];
  move.word_bytes = access_dividing(offsets);
  if (together > move.word_bytes) move.axes.push_back({together / move.word_bytes, {move.word_bytes, move.word_bytes}});
  return move;
}

/// One side as an array of words, with unit axes after the move's.
inline array_info words_of(const word_move& move, int side, int rank) {
  array_info array(move.address[side], move.word_bytes, move.word_bytes, rank);
  for (int d = 0; d < rank; ++d) {
    array.shape.extent[d] = d < move.axes.rank ? move.axes.axes[d].extent : 1;
    array.stride[d] = d < move.axes.rank ? move.axes.axes[d].stride[side] : 0;
  }
  return array;
}

/// Output axis d is input axis order[d].
inline word_move plan_move(const array_info& in, const array_info& out, const int* order) {
  axis_list<2> elements;
  for (int d = 0; d < out.shape.rank; ++d) {
    elements.push_back({out.shape.extent[d], {in.stride[order[d]], out.stride[d]}});
  }
  return plan_move(in.address, out.address, in.element_bytes, elements);
}

} // namespace detail
GPUKIT_END_NAMESPACE
