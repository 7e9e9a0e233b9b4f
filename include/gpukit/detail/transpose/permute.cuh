// A permutation is a transform of words with nothing to compute.
#pragma once

#include <gpukit/detail/transform/launch.cuh>
#include <gpukit/detail/transpose/move.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Calls `work` with a word of that size. Sizes below the elements' alignment cannot occur and are not compiled.
template <int Least, class Work>
void with_word(int word_bytes, const Work& work) {
  if constexpr (Least < widest_access) {
    if (word_bytes > Least) return with_word<2 * Least>(word_bytes, work);
  }
  work(word_t<smaller(Least, widest_access)>{});
}

template <class Policy>
inline constexpr bool is_transpose_policy = cuda::std::is_same_v<Policy, automatic>;
template <int Rows, int Cols, int Threads>
inline constexpr bool is_transpose_policy<tile_policy<Rows, Cols, Threads>> = true;

/// `Rank` is that of the elements, and `Alignment` theirs.
template <class Policy, int Alignment, int Rank>
void launch_move(const word_move& move, cudaStream_t stream) {
  static_assert(is_transpose_policy<Policy>,
                "the first template argument of a gpukit transpose must be a gpukit::tile_policy");
  with_word<Alignment>(move.word_bytes, [&](auto word) {
    constexpr int rank = move_rank(Rank);
    using words = array_source<decltype(word), rank, false>;
    launch_transform<Policy>(words(words_of(move, writing, rank)), words(words_of(move, reading, rank)), stream);
  });
}

} // namespace detail
GPUKIT_END_NAMESPACE
