// For results that are too large to stay on the chip: a reduction along axes, and a transform that reads them back.
#pragma once

#include <gpukit/detail/axis/launch.cuh>
#include <gpukit/detail/fused/second_step.cuh>
#include <gpukit/detail/transform/launch.cuh>

#include <algorithm>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The pool rounds a slot up to a power of two, and the reduction may take another.
inline constexpr index_t most_result_scratch_bytes = (32 << 20) - ticket_bytes;

/// An array of results, repeated along the reduced axes.
inline array_info spread_over(array_info results, const shape& s) {
  for (int d = 0; d < s.rank; ++d) {
    if (results.shape.extent[d] == 1) results.stride[d] = 0;
  }
  results.shape = s;
  return results;
}

template <class Policy, class Reduction, class Source, class Second>
struct two_passes {
  using result = typename Reduction::result_type;
  using out_type = typename Second::out_type;
  using input_type = decltype(Source::source);
  static constexpr int rank = Source::traits.rank;

  const Reduction& reduction;
  const Second& second;
  unsigned reduced;
  const known_stream& stream;

  /// False if the results need more scratch than there is, and the source's indices would not survive a cut.
  [[nodiscard]] bool run(const Source& both, const array_info& results) const {
    if constexpr (cuda::std::is_same_v<out_type, result>) {
      run_through(both, results);
    } else {
      const index_t bytes = results.shape.size() * sizeof(result);
      if (bytes > most_result_scratch_bytes) return !Source::traits.uses_indices && run_in_halves(both, results);
      with_unshared_scratch(stream, bytes, [&](scratch memory) {
        const array_info between = contiguous_array(memory.data<result>(), results.shape);
        run_through(both, between);
        if constexpr (!cuda::std::is_same_v<out_type, discard_t>) {
          launch_transform<Policy>(array_source<out_type, rank, false>(results),
                                   array_source<result, rank, false>(between), stream);
        }
      });
    }
    return true;
  }

private:
  void run_through(const Source& both, const array_info& results) const {
    axis_launcher<Policy, result, rank, Reduction, input_type>(reduction, both.source, reduced, results, stream).run();
    if (both.shape().size() == 0) return;
    using with_results = zip_source<input_type, broadcast_source<result, rank>>;
    const with_results inputs{{both.source, broadcast_source<result, rank>(spread_over(results, both.shape()))}};
    launch_transform<Policy>(both.target, map_source<with_results, Second>{inputs, second}, stream);
  }

  /// Cuts the longest kept axis.
  [[nodiscard]] bool run_in_halves(const Source& both, const array_info& results) const {
    const index_t* const extents = results.shape.extent;
    const index_t axis = std::max_element(extents, extents + rank) - extents;
    const index_t extent = extents[axis];
    const auto run_part = [&](index_t begin, index_t end) {
      Source part = both;
      part.for_each_leaf([&](auto& leaf) {
        leaf.data += begin * leaf.stride[axis];
        leaf.extent[axis] = end - begin;
      });
      array_info of_part = results;
      of_part.address += begin * results.stride[axis];
      of_part.shape.extent[axis] = end - begin;
      return run(part, of_part);
    };
    return run_part(0, extent / 2) && run_part(extent / 2, extent);
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
