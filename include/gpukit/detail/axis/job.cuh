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
    for (int d = 0, kept = 0; d < traits.rank; kept += (reduced >> d++ & 1) == 0 ? 1 : 0) {
      if (((flipped & ~reduced) >> d & 1) == 0) continue;
      results.address += (results.shape.extent[kept] - 1) * results.stride[kept];
      results.stride[kept] = -results.stride[kept];
    }
    return {source.shape(),
            arrays_,
            reduced,
            {traits.uses_indices, Reduction::uses_indices, Reduction::ordered, traits.outputs}};
  }
};

/// A contiguous array of T.
template <class T>
array_info contiguous_array(const T* data, const shape& s) {
  array_info array(reinterpret_cast<std::uintptr_t>(data), sizeof(T), alignof(T), s.rank);
  array.shape = s;
  for (index_t d = s.rank - 1, stride = sizeof(T); d >= 0; stride *= s.extent[d--]) array.stride[d] = stride;
  return array;
}

} // namespace detail
GPUKIT_END_NAMESPACE
