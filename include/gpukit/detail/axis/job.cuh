// From a source, its reduced axes and the array of results to the problem that plans see.
#pragma once

#include <gpukit/detail/axis/problem.cuh>
#include <gpukit/detail/device/plan_walk.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <class Reduction, class Source>
class axis_job {
  static constexpr source_traits traits = Source::traits;
  static_assert(traits.concats == 0, "gpukit reduces a concat whole, or with reduce_each");
  array_info arrays_[traits.arrays + 1];

public:
  Source source; ///< flipped along the axes that ran backwards, where no result can tell
  axis_problem<traits.arrays> problem;

  axis_job(const Source& given, unsigned reduced, const array_info& results)
      : source(given), problem(face_forward(reduced, results)) {}
  axis_job(const axis_job&) = delete; // the problem points into it
  axis_job& operator=(const axis_job&) = delete;

private:
  axis_problem<traits.arrays> face_forward(unsigned reduced, const array_info& given) {
    const unsigned flipped = backward_axes(source) & (Reduction::ordered || Reduction::uses_indices ? ~reduced : ~0U);
    flip_arrays(source, flipped);
    const auto inputs = arrays_of(source);
    for (int a = 0; a < traits.arrays; ++a) arrays_[a] = inputs[a];
    array_info& results = arrays_[traits.arrays] = given;
    for (int d = 0; d < traits.rank; ++d) {
      if (((flipped & ~reduced) >> d & 1) == 0) continue;
      results.address += (results.shape.extent[d] - 1) * results.stride[d];
      results.stride[d] = -results.stride[d];
    }
    return {source.shape(),
            arrays_,
            reduced,
            {traits.uses_indices, Reduction::uses_indices, Reduction::ordered, traits.outputs}};
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
