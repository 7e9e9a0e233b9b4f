// Elementwise calls and whole reductions over views of random layouts: with gaps, steps and axes in any order.
#include "support/reference.cuh"

#include <gpukit/elementwise.cuh>

#include <catch2/catch_template_test_macros.hpp>

using std::int64_t;
using test::device_array;
using test::host_array;
namespace ops = gpukit::ops;

namespace {

using triple = cuda::std::array<int64_t, 3>;

struct layout {
  triple extent;
  triple stride;
  int offset;

  layout(triple extents, std::mt19937_64& random) : extent(extents), stride(), offset(random() % 2 * (random() % 16)) {
    int order[] = {2, 1, 0};
    if (random() % 2 == 0) std::shuffle(order, order + 3, random);
    int64_t next = random() % 8 == 0 ? 2 : 1;
    for (const int d : order) {
      stride[d] = next;
      next = next * extent[d] + random() % 2 * (random() % 20);
    }
  }

  [[nodiscard]] int64_t size() const { return extent[0] * extent[1] * extent[2]; }
  [[nodiscard]] int64_t span() const { return at(size() - 1) + 1; }
  [[nodiscard]] int64_t at(int64_t i) const {
    return i / extent[2] / extent[1] * stride[0] + i / extent[2] % extent[1] * stride[1] + i % extent[2] * stride[2];
  }

  template <class T>
  [[nodiscard]] auto of(const device_array<T>& memory) const {
    return gpukit::strided<3>(memory.data(), extent, stride);
  }
};

/// Calls check(layout, layout) for pairs of one shape, of which some are the same.
template <class Check>
void for_each_pair(Check check) {
  std::mt19937_64 random(3);
  for (int trial = 0; trial < 80; ++trial) {
    triple extent{4, trial % 2 == 0 ? 5 : 120, 1300};
    for (int64_t& most : extent) most = 1 + random() % most;
    std::shuffle(extent.begin(), extent.end(), random);
    const layout first(extent, random);
    const layout second(extent, random);
    CAPTURE(trial);
    if (!test::skips_this_case()) check(first, trial % 3 == 0 ? first : second);
  }
}

} // namespace

TEMPLATE_TEST_CASE("add writes each element of any layout once, and no gap", "[gpu]", std::uint8_t, short, float) {
  test::require_gpu();
  for_each_pair([](const layout& from, const layout& to) {
    const auto values = test::random_values<TestType>(from.span(), 1);
    auto expected = test::random_values<TestType>(to.span(), 2);
    const device_array<TestType> in(values, from.offset);
    const device_array<TestType> out(expected, to.offset);
    for (int64_t i = 0; i < to.size(); ++i) expected[to.at(i)] += values[from.at(i)];
    gpukit::add(from.of(in), to.of(out), to.of(out));
    REQUIRE((out.to_host() == expected && out.guards_intact()));
  });
}

TEMPLATE_TEST_CASE("reductions take each element of any layout once", "[gpu]", gpukit::automatic,
                   (gpukit::policy<3, 2, 5>)) {
  test::require_gpu();
  for_each_pair([](const layout& left, const layout& right) {
    const auto a = test::random_values<std::int8_t>(left.span(), 1);
    const auto b = test::random_values<short>(right.span(), 2);
    const device_array<std::int8_t> a_on_gpu(a, left.offset);
    const device_array<short> b_on_gpu(b, right.offset);
    host_array<int> products(left.size());
    for (int64_t i = 0; i < left.size(); ++i) products[i] = a[left.at(i)] * b[right.at(i)];
    const auto source = gpukit::map(gpukit::zip(left.of(a_on_gpu), right.of(b_on_gpu)), cuda::std::multiplies<>{});
    const auto [total, top] = gpukit::reduce<TestType>(source, ops::fuse(ops::sum{}, ops::argmax{}));
    REQUIRE(test::is_right(ops::sum{}, total, test::all_of(products)));
    REQUIRE(test::is_right(ops::argmax{}, top, test::all_of(products)));
  });
}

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
