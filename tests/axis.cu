#include "support/exact.cuh"
#include "support/reference.cuh"
#include "support/rejects.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/moments.cuh>

#include <catch2/catch_template_test_macros.hpp>

using gpukit::view;
using std::int64_t;
using test::device_array;
using test::host_array;
namespace ops = gpukit::ops;

namespace {

// Every test has rank 4, with unit axes where it needs fewer, so that each reduction compiles once.
using quad = cuda::std::array<int64_t, 4>;

struct problem {
  quad extent;
  std::vector<int> axes; // two
  quad stride;
  int offset;
  bool is_dense = false;

  [[nodiscard]] int64_t span() const {
    int64_t last = 0;
    for (int d = 0; d < 4; ++d) last += (extent[d] - 1) * stride[d];
    return last + 1;
  }
};

problem dense(quad extent, std::vector<int> axes, int offset) {
  return {
      extent, std::move(axes), {extent[1] * extent[2] * extent[3], extent[2] * extent[3], extent[3], 1}, offset, true};
}

/// Slabs x rows x columns on either side of each choice in the plans, and then random layouts.
std::vector<problem> problems() {
  std::vector<problem> all;
  int offset = 0;
  for (const int64_t k : {1, 2, 3, 7, 16, 17, 33, 64, 100, 128, 129, 257, 1000, 2049, 4100, 20011}) {
    all.push_back(dense({1, 100000 / k + 1, k, 1}, {0, 2}, offset++ % 3));
    all.push_back(dense({1, 1, 100000 / k + 1, k}, {0, 2}, offset++ % 3));
    all.push_back(dense({1, 30000 / k + 1, k, 3}, {0, 2}, offset++ % 3));
    all.push_back(dense({1, 3, k % 19 + 1, k}, {0, 2}, offset++ % 3));
    all.push_back(dense({20000 / k + 1, 5, 1, k}, {0, 3}, offset++ % 3));
    all.push_back(dense({k % 13 + 2, 9000 / k + 2, 1, k}, {0, 3}, offset++ % 3));
    all.push_back(dense({3, 3000 / k + 2, k, 2}, {0, 2}, offset++ % 3));
    all.push_back({{1, 60000 / k + 1, k, 1}, {0, 2}, {1, k + 3, 1, 1}, offset++ % 3}); // pitched rows
    all.push_back(dense({1, k % 3 + 1, k % 7 + 1, 5000 + k}, {0, 2}, offset++ % 3));
    all.push_back(dense({2, 3, 3000 / k + 2, k}, {1, 3}, offset++ % 3));
    offset += 1;
  }
  all.push_back(dense({1, 3, 300001, 1}, {0, 2}, 1));
  all.push_back(dense({1, 1, 6000, 250}, {0, 2}, 0));                                  // several levels of the finish
  for (const int shift : {0, 1}) all.push_back(dense({1, 700, 32, 4}, {0, 2}, shift)); // padded slabs
  all.push_back(dense({9, 3, 1, 1000}, {0, 3}, 1));
  for (const int64_t k : {8, 72, 1000, 4104}) { // pitched columns that are whole words
    all.push_back({{2, 3, 20000 / k + 2, k}, {0, 2}, {200000, 60000, k + 4, 1}, 0});
  }
  std::mt19937_64 random(7);
  for (int trial = 0; trial < 60; ++trial) {
    problem p{{}, {0, 1, 2, 3}, {}, trial % 5};
    for (int64_t& extent : p.extent) extent = 1 + random() % (random() % 3 == 0 ? 40 : 5);
    p.extent[random() % 4] = 1 + random() % 150;
    int order[] = {3, 2, 1, 0};
    if (trial % 3 == 0) std::shuffle(order, order + 4, random);
    int64_t stride = trial % 10 == 0 ? 2 : 1;
    for (const int d : order) {
      p.stride[d] = stride;
      stride = stride * p.extent[d] + (trial % 2 == 0 ? random() % 4 : 0);
    }
    std::shuffle(p.axes.begin(), p.axes.end(), random);
    p.axes.resize(2);
    all.push_back(p);
    all.push_back(dense(p.extent, p.axes, p.offset));
  }
  all.erase(std::remove_if(all.begin(), all.end(), [](auto&) { return test::skips_this_case(); }), all.end());
  return all;
}

/// The elements of each result, one result after another.
template <class T>
host_array<T> gather(const problem& p, const host_array<T>& memory, std::vector<int64_t>& kept) {
  std::vector<int> order{0, 1, 2, 3};
  std::stable_partition(order.begin(), order.end(), [&](int d) { return d != p.axes[0] && d != p.axes[1]; });
  kept = {p.extent[order[0]], p.extent[order[1]]};
  host_array<T> gathered(p.extent[0] * p.extent[1] * p.extent[2] * p.extent[3]);
  T* next = gathered.data();
  for (int64_t i = 0; i < kept[0] * kept[1]; ++i) {
    const T* origin = memory.data() + i / kept[1] * p.stride[order[0]] + i % kept[1] * p.stride[order[1]];
    for (int64_t j = 0; j < p.extent[order[2]]; ++j) {
      for (int64_t k = 0; k < p.extent[order[3]]; ++k)
        *next++ = origin[j * p.stride[order[2]] + k * p.stride[order[3]]];
    }
  }
  return gathered;
}

struct scramble {
  __device__ short operator()(short x, std::uint8_t mask, int64_t index) const { return x ^ mask ^ index; }
};

template <class T, class Op, class Call>
void check_results(const problem& p, const host_array<T>& memory, Op op, Call reduce_into) {
  CAPTURE(p.extent[0], p.extent[1], p.extent[2], p.extent[3], p.stride[0], p.stride[1], p.stride[2], p.stride[3],
          p.axes[0], p.axes[1], p.offset);
  std::vector<int64_t> kept;
  const host_array<T> gathered = gather(p, memory, kept);
  const device_array<gpukit::result_t<Op, T>> out(kept[0] * kept[1]);
  reduce_into(view(out.data(), kept[0], kept[1]));
  const auto results = out.to_host();
  const int64_t each = gathered.size() / results.size();
  int64_t right = 0;
  while (right < results.size() && test::is_right(op, results[right], test::elements<T>{&gathered[right * each], each}))
    ++right;
  REQUIRE(right == results.size());
  REQUIRE(out.guards_intact());
}

/// Strided views reach every kernel, so only some reductions are compiled again for contiguous ones.
template <class T, bool AlsoContiguous = false, class Policy = gpukit::automatic, class Op>
void check_problems(Op op) {
  for (const problem& p : problems()) {
    host_array<T> memory =
        test::random_values<T>(p.span(), p.span(), p.offset == 1 ? test::data::ties : test::data::spread);
    if constexpr (std::is_same_v<T, test::affine>) memory = test::random_affines(p.span(), p.span());
    const device_array<T> input(memory, p.offset);
    const auto check_through = [&](auto in) {
      check_results(p, memory, op, [&](auto out) { gpukit::reduce_axis<Policy>(in, p.axes, out, op); });
    };
    check_through(gpukit::strided<4>(input.data(), p.extent, p.stride));
    if constexpr (AlsoContiguous) {
      if (p.is_dense) check_through(view(input.data(), p.extent[0], p.extent[1], p.extent[2], p.extent[3]));
    }
  }
}

} // namespace

TEMPLATE_TEST_CASE("sums along axes equal the host's", "[gpu]", std::uint8_t, __half, float, double) {
  test::require_gpu();
  check_problems<TestType, sizeof(TestType) == 1 || sizeof(TestType) == 4>(ops::sum{});
}

TEST_CASE("extremes along axes equal the host's", "[gpu]") {
  test::require_gpu();
  check_problems<std::int8_t>(ops::argmax{});
  check_problems<__half, true>(ops::argmax{});
  check_problems<float>(ops::argmax{});
  check_problems<std::uint8_t>(ops::minmax{});
  check_problems<short>(ops::minmax{});
}

TEST_CASE("exact sums and moments along axes equal the host's", "[gpu]") {
  test::require_gpu();
  check_problems<float>(ops::exact_sum{});
  check_problems<std::int8_t>(ops::moments{});
}

TEST_CASE("in_order along axes equals a serial fold", "[gpu]") {
  test::require_gpu();
  check_problems<test::affine>(test::compose_affines());
}

TEST_CASE("reductions along axes are right under any policy", "[gpu]") {
  test::require_gpu();
  check_problems<std::uint8_t, false, gpukit::policy<3, 1, 4>>(ops::sum{});
  check_problems<float, false, gpukit::policy<1000, 7>>(ops::sum{});
}

TEST_CASE("lazy sources reduce along axes", "[gpu]") {
  test::require_gpu();
  for (const problem& p : problems()) {
    auto values = test::random_values<short>(p.span(), 1);
    const auto masks = test::random_values<std::uint8_t>(p.span(), 2);
    const device_array<short> a(values, p.offset);
    const device_array<std::uint8_t> b(masks, 5);
    const auto [i, j, k, l] = p.extent;
    for (int64_t n = 0; n < i * j * k * l; ++n) {
      const int64_t at =
          n / (j * k * l) * p.stride[0] + n / (k * l) % j * p.stride[1] + n / l % k * p.stride[2] + n % l * p.stride[3];
      values[at] = static_cast<short>(values[at] ^ masks[at] ^ n);
    }
    const auto source = gpukit::zip(gpukit::strided<4>(a.data(), p.extent, p.stride),
                                    gpukit::strided<4>(b.data(), p.extent, p.stride), gpukit::indices(i, j, k, l));
    check_results(p, values, ops::sum{},
                  [&](auto out) { gpukit::reduce_axis(gpukit::map(source, scramble{}), p.axes, out, ops::sum{}); });
  }
}

TEST_CASE("reduce_axis takes one axis, a strided output, an empty axis and a capture", "[gpu]") {
  test::require_gpu();
  const auto ones = test::on_device<float>({1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1});
  const device_array<gpukit::arg_result<float>> top(3);
  gpukit::reduce_axis(view(ones.data(), 3, 4), 1, top, ops::argmax{});
  CHECK((top.at(0).index == 0 && top.at(1).index == 1 && top.at(2).index == 0));

  const auto sums = test::on_device<float>({9, 9, 9, 9, 9, 9, 9});
  const auto every_other = gpukit::strided<1>(sums.data(), {4}, {2});
  const test::graph columns(
      [&](cudaStream_t s) { gpukit::reduce_axis(view(ones.data(), 3, 4), 0, every_other, ops::sum{}, s); });
  columns.replay();
  CHECK((sums.to_host() == host_array<float>{2, 9, 3, 9, 3, 9, 3}));
  gpukit::reduce_axis(view(ones.data(), 0, 4), 0, every_other, ops::sum{});
  CHECK((sums.to_host() == host_array<float>{0, 9, 0, 9, 0, 9, 0}));
  gpukit::reduce_axis(view(ones.data(), 3, 4), {1, 0}, view(sums.data(), 1), ops::sum{});
  CHECK(sums.at(0) == 11);
}

TEST_CASE("moments of each channel repeat bit for bit", "[gpu]") {
  test::require_gpu();
  const auto pixels = test::random_values<std::uint8_t>(3 * 200001, 8);
  const device_array<std::uint8_t> image(pixels);
  const device_array<gpukit::moments_result> out(3);
  gpukit::reduce_axis(view(image.data(), 200001, 3), 0, out, ops::moments{});
  const auto first = out.to_host();
  for (int c = 0; c < 3; ++c) {
    CHECK(test::is_right(ops::sum{}, std::llround(first[c].mean * 200001),
                         test::elements<std::uint8_t>{&pixels[c], 200001, 3}));
    CHECK(std::abs(first[c].variance() / (256 * 256 / 12.) - 1) < 0.02);
  }
  for (int i = 0; i < 10; ++i) {
    gpukit::reduce_axis(view(image.data(), 200001, 3), 0, out, ops::moments{});
    REQUIRE((out.to_host() == first));
  }
}

TEST_CASE("reductions along axes reach past 2^32 elements", "[gpu][heavy]") {
  test::require_gpu_memory(int64_t{8} << 30);
  constexpr int64_t size = int64_t{65537} * 65539;
  const device_array<std::uint8_t> bytes(size);
  gpukit::fill(bytes, 1);
  gpukit::fill(view(bytes.data() + size - 1, 1), 2);
  for (const quad& e :
       {quad{1, 65537, 65539, 1}, quad{1, 1, 65537, 65539}, quad{1, 1, size / 2, 2}, quad{1, size / 255, 255, 1}}) {
    const problem p = dense(e, {0, 2}, 0);
    const device_array<std::uint64_t> out(e[1] * e[3]);
    gpukit::reduce_axis(view(bytes.data() + size - p.span(), e[0], e[1], e[2], e[3]), p.axes,
                        view(out.data(), e[1], e[3]), ops::sum{});
    CHECK(static_cast<int64_t>(out.at(out.size() - 1)) == e[2] + 1);
    CHECK(static_cast<int64_t>(gpukit::sum(out)) == p.span() + 1);
  }
}

TEST_CASE("reduce_axis rejects bad arguments") {
  auto* const p = test::made_up_pointer<float>(0x10000);
  auto* const q = test::made_up_pointer<float>(0x20000);
  const auto m = view(p, 3, 4);
  test::rejects([&] { gpukit::reduce_axis(m, 2, view(q, 3), ops::sum{}); },
                {"gpukit::reduce_axis", "axis 2", "[3, 4]"});
  test::rejects([&] { gpukit::reduce_axis(m, -1, view(q, 3), ops::sum{}); }, {"axis -1"});
  test::rejects([&] { gpukit::reduce_axis(m, {0, 0}, view(q, 4), ops::sum{}); }, {"repeated", "[0, 0]"});
  test::rejects([&] { gpukit::reduce_axis(m, 0, view(q, 3), ops::sum{}); }, {"out has shape [3]", "[4]"});
  test::rejects([&] { gpukit::reduce_axis(m, 0, view(p + 8, 4), ops::sum{}); }, {"overlaps"});
  auto* const top = test::made_up_pointer<gpukit::arg_result<float>>(0x20000);
  test::rejects([&] { gpukit::reduce_axis(view(p, 3, 0), 1, view(top, 3), ops::argmax{}); }, {"no elements", "[3, 0]"});
  CHECK_NOTHROW(gpukit::reduce_axis(view(p, 0, 5), 1, view(top, 0), ops::argmax{}));
}
