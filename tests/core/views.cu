// The kinds of array that calls take. Also built with -DDEBUG, which turns on libcu++'s assertions.
#include "../support/reference.cuh"
#include "../support/rejects.cuh"

#include <gpukit/elementwise.cuh>

#include <cuda/version>
#if CCCL_VERSION >= 3001000
#include <cuda/mdspan>
#endif

using std::int64_t;
using test::device_array;
using test::host_array;
namespace ops = gpukit::ops;

struct twice {
  __device__ auto operator()(float x) const { return cuda::std::tuple(x, x); }
};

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
  CHECK(gpukit::pitched(values, 3, 0, 0).empty());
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

TEST_CASE("slice, flip and permuted give views of the same memory") {
  std::vector<int> values(24);
  std::iota(values.begin(), values.end(), 0);
  const auto cube = gpukit::view(values.data(), 2, 3, 4);
  const auto stepped = gpukit::slice(cube, -1, 1, 4, 2);
  CHECK((stepped.extent(2) == 2 && stepped(1, 2, 1) == 23));
  CHECK(gpukit::flip(cube, 1)(1, 0, 3) == 23);
  CHECK(gpukit::permuted(cube, {-1, 0, 1})(3, 1, 0) == 15);
  CHECK(gpukit::permuted(cube, std::vector{2, 1, 0}).extent(0) == 4);
  CHECK(gpukit::slice(gpukit::flip(values, 0), 0, 2, 24, INT64_MAX)(0) == 21);
  CHECK(gpukit::flip(gpukit::slice(gpukit::pitched(values.data(), 4, 3, 20), 0, 1, 4), 0)(0, 2) == 17);
  CHECK((gpukit::slice(cube, 0, 2, 2).empty() && gpukit::flip(gpukit::slice(cube, 0, 0, 0), 0).empty()));
  gpukit::flip(cube, 0)(0, 0, 0) = -1;
  CHECK(values[12] == -1);

  test::rejects([&] { gpukit::slice(cube, 1, 2, 1); }, {"gpukit::slice", "begin is 2", "<= 3"});
  test::rejects([&] { gpukit::slice(cube, 1, -1, 1); }, {"begin is -1"});
  test::rejects([&] { gpukit::slice(cube, 1, 0, 4); }, {"end 4"});
  test::rejects([&] { gpukit::slice(cube, 1, 0, 3, 0); }, {"step 0"});
  const auto far_apart = gpukit::strided<1>(values.data(), {5}, {std::int64_t{1} << 62});
  test::rejects([&] { gpukit::slice(far_apart, 0, 0, 5, 4); }, {"gpukit::slice", "strides that overflow"});
  test::rejects([&] { gpukit::flip(cube, -4); }, {"gpukit::flip", "axis -4"});
  test::rejects([&] { gpukit::permuted(cube, {0, 2, -1}); }, {"gpukit::permuted", "[0, 2, -1]"});
}

TEST_CASE("each form of broadcast stretches unit axes", "[gpu]") {
  test::require_gpu();
  const auto values = test::on_device({1, 2, 3, 4, 5, 6});
  const device_array<int> out(12);
  const auto like = gpukit::view(out.data(), 2, 2, 3);
  const auto written = [&](auto source) {
    gpukit::transform(source, like, cuda::std::identity{});
    return out.to_host();
  };
  const auto matrix = gpukit::view(values.data(), 2, 3);
  CHECK((written(gpukit::broadcast(matrix, like)) == host_array<int>{1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6}));
  CHECK((written(gpukit::broadcast(matrix, like, {0, -1})) == host_array<int>{1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6}));
  CHECK((written(gpukit::broadcast(gpukit::slice(matrix, 1, 2, 3), like)) ==
         host_array<int>{3, 3, 3, 6, 6, 6, 3, 3, 3, 6, 6, 6}));
  CHECK(gpukit::sum(gpukit::broadcast(gpukit::view(values.data() + 1, 1), like, 2)) == 24);
  CHECK(gpukit::sum(gpukit::broadcast(gpukit::view(values.data() + 2), like)) == 36);
}

TEST_CASE("broadcasts and outputs that do not fit are refused") {
  auto* const p = test::made_up_pointer<float>(0x10000);
  auto* const q = test::made_up_pointer<float>(0x20000);
  const auto like = gpukit::view(q, 2, 2, 3);
  const auto matrix = gpukit::view(p, 2, 2);
  test::rejects([&] { gpukit::broadcast(matrix, like); }, {"gpukit::broadcast", "[2, 2]", "[2, 3]"});
  test::rejects([&] { gpukit::broadcast(matrix, like, {1, 0}); }, {"[1, 0]", "does not ascend"});
  test::rejects([&] { gpukit::broadcast(matrix, like, {0, -3}); }, {"does not ascend"});
  test::rejects([&] { gpukit::broadcast(matrix, like, 1); }, {"values has 2 axes"});

  const auto in = gpukit::view(p, 8);
  const auto out = gpukit::view(q, 8);
  test::rejects([&] { gpukit::transform(in, gpukit::zip(out, out), twice{}); }, {"out 0", "overlaps out 1"});
  test::rejects([&] { gpukit::transform(in, gpukit::zip(out, gpukit::view(p + 1, 8)), twice{}); },
                {"out 1", "overlaps input"});
  test::rejects([&] { gpukit::transform(gpukit::flip(in, 0), in, cuda::std::negate<>{}); }, {"overlaps"});
  test::rejects([&] { gpukit::zip(gpukit::discard, out, gpukit::view(p, 7)); }, {"input 2 has shape [7]"});
}
