#include <gpukit/gpukit.cuh>

#include <string>
#include <vector>

using gpukit::view;
namespace ops = gpukit::ops;

struct point {
  float x;
  float y;
};

struct of_a_point {
  __device__ float operator()(point p) const { return p.x; }
};

// clang-format off
void mistakes(float* floats, const float* constants, int* ints, __nv_bfloat16* halves, point* points, std::string* strings) {
  gpukit::policy<2048>{};                                       // error: takes 1 to 1024 threads
  gpukit::sum(floats);                                          // error: wrap a pointer in gpukit::view
  gpukit::sum(view(strings, 1));                                // error: trivially copyable elements
  gpukit::sum(view(points, 1));                                 // error: gpukit sums numbers
  gpukit::max(view(points, 1));                                 // error: extremes of real numbers and integers
  gpukit::exact_sum(view(ints, 1));                             // error: sums of integers are exact already
  gpukit::reduce(view(floats, 1), gpukit::plus{});              // error: takes a reduction here
  gpukit::sum(gpukit::map(view(floats, 1), of_a_point{}));      // error: must take the values that it is given
  gpukit::fill(view(constants, 1), 0);                          // error: array of const elements
  gpukit::fill(view(points, 1), 0);                             // error: a value that converts
  gpukit::reduce_into(view(ints, 1), ints, ops::sum{});         // error: takes it without loss
  gpukit::transpose(view(floats, 1), view(floats, 1));          // error: a matrix or a batch
  gpukit::transpose(view(floats, 1, 1), view(ints, 1, 1));      // error: the same element type
  gpukit::sum<gpukit::tile_policy<8, 8>>(view(floats, 1));      // error: must be a gpukit::policy
  gpukit::add(view(floats, 1), view(floats, 1), view(ints, 1)); // error: floating-point sums to an array of integers
  gpukit::transform(view(ints, 1), gpukit::zip(view(constants, 1)), of_a_point{});       // error: an array or a concat that is not const
  gpukit::transform(view(points, 1), gpukit::zip(view(floats, 1)), of_a_point{});        // error: must return a cuda::std::tuple
  gpukit::broadcast(view(floats, 1, 1), view(floats, 1));       // error: no more axes than
  gpukit::add(view(floats, 1), 1.0F, view(floats, 1));          // error: capture the number in the functor
  gpukit::reduce_into(view(halves, 1), halves, ops::sum{});     // error: reduce with gpukit::ops::sum_as
  gpukit::reduce_into(view(floats, 1), view(floats, 1), ops::sum{});                     // error: view.data_handle
  view(std::vector<float>().begin(), 1);                                                 // error: in place of an iterator
  gpukit::sum(gpukit::map(view(floats, 1), [] __device__(float x) { return x; }));       // error: make it __host__ __device__
  gpukit::reduce(view(floats, 1), ops::then(ops::max{}, [] __device__(float x) { return x; })); // error: wrap it in cuda::proclaim_return_type
  gpukit::transpose(gpukit::map(view(points, 1, 1), of_a_point{}), view(floats, 1, 1));  // error: with gpukit::transform
  gpukit::reduce_segments(view(floats, 1), view(floats, 2), view(floats, 1), ops::max{});  // error: of 32- or 64-bit integers
  gpukit::reduce_segments(view(floats, 1, 1), view(ints, 2), view(floats, 1), ops::max{}); // error: both have one axis, or both two
  gpukit::reduce_each(view(floats, 1), view(floats, 1), ops::max{});                       // error: takes a concat, or a source
  gpukit::reduce_axis(gpukit::concat({view(floats, 1)}), 0, view(floats, 1), ops::max{});  // error: reduces a concat whole
}
