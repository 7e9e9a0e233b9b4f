// The kinds of array that calls take. Also built with -DDEBUG, which turns on libcu++'s assertions.
#include "../support/reference.cuh"

#include <gpukit/elementwise.cuh>

#include <cuda/version>
#if CCCL_VERSION >= 3001000
#include <cuda/mdspan>
#endif

using std::int64_t;
using test::device_array;
using test::host_array;
namespace ops = gpukit::ops;

using triple = cuda::std::array<int64_t, 3>;

TEST_CASE("three channels in four are filled and summed, in strips of several batches", "[gpu][heavy]") {
  test::require_gpu();
  constexpr int64_t pixels = 30'000'001;
  const device_array<std::uint8_t> image(4 * pixels);
  const auto colours = gpukit::pitched(image.data(), pixels, 3, 4);
  gpukit::fill(colours, 1);
  CHECK(gpukit::sum(colours) == 3 * pixels);
  CHECK(gpukit::sum(image) == (3 + test::guarded_bytes::guard) * pixels);
}

TEST_CASE("a strided view with any one empty axis sums to zero", "[gpu]") {
  test::require_gpu();
  const auto out = test::on_device<float>({9});
  for (const triple& extent : {triple{0, 2, 3}, triple{2, 0, 3}, triple{2, 3, 0}}) {
    gpukit::fill(out, 9);
    gpukit::reduce_into(gpukit::strided<3>(static_cast<float*>(nullptr), extent, triple{100, 10, 2}), out.data(),
                        ops::sum{});
    CHECK(out.at(0) == 0);
  }
}

TEST_CASE("strided takes strides that do not nest, and converts to layout_stride") {
  const float values[20] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19};
  CHECK(gpukit::strided<2>(values, {4, 3}, {0, 1})(3, 2) == 2);
  CHECK(gpukit::strided<2>(values, {4, 3}, {5, 2})(3, 2) == 19);
  CHECK(gpukit::pitched(values, 3, 0, 0).size() == 0);
  const cuda::std::mdspan<const float, cuda::std::dextents<int64_t, 2>, cuda::std::layout_stride> standard =
      gpukit::strided<2>(values, {4, 3}, {1, 4});
  CHECK(standard(3, 2) == 11);
}

TEST_CASE("repeated and interleaved strides are summed", "[gpu]") {
  test::require_gpu();
  const auto values = test::on_device({1, 2, 3, 4, 5, 6});
  CHECK(gpukit::sum(gpukit::strided<2>(values.data(), {4, 3}, {0, 1})) == 24);
  CHECK(gpukit::sum(gpukit::strided<2>(values.data(), {2, 2}, {3, 2})) == 14);
}

TEST_CASE("types that derive from an mdspan are views", "[gpu]") {
  test::require_gpu();
  using shape = cuda::std::dextents<int, 2>;
  struct matrix : cuda::std::mdspan<int, shape> {
    using mdspan::mdspan;
  };
  const auto values = test::on_device({1, 2, 3, 4, 5, 6});
  gpukit::add(matrix(values.data(), 2, 3), matrix(values.data(), 2, 3), matrix(values.data(), 2, 3));
  CHECK(gpukit::sum(matrix(values.data(), 2, 3)) == 42);
#if CCCL_VERSION >= 3001000
  CHECK(gpukit::sum(cuda::device_mdspan<int, shape>(values.data(), 2, 3)) == 42);
  CHECK(gpukit::sum(cuda::restrict_mdspan<int, shape>(values.data(), 2, 3)) == 42);
#endif
}
