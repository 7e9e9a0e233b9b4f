#include "../support/reference.cuh"
#include "../support/rejects.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/moments.cuh>

#include <array>

using gpukit::view;
using std::int64_t;
using test::device_array;
using test::host_array;
namespace ops = gpukit::ops;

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

TEST_CASE("an output may keep the reduced axes, with extent 1", "[gpu]") {
  test::require_gpu();
  const auto values = test::random_values<short>(40 * 3 * 500, 1);
  const device_array<short> input(values);
  const auto cube = view(input.data(), 40, 3, 500);
  const device_array<int64_t> kept(3);
  const device_array<int64_t> dropped(3);
  gpukit::reduce_axis(cube, {0, -1}, gpukit::flip(view(kept.data(), 1, 3, 1), 1), ops::sum{});
  gpukit::reduce_axis(cube, {0, 2}, dropped, ops::sum{});
  for (int i = 0; i < 3; ++i)
    CHECK((kept.at(2 - i) == dropped.at(i) && dropped.at(i) == gpukit::sum(gpukit::slice(cube, 1, i, i + 1))));
}

TEST_CASE("a long reduced axis may have stride 0", "[gpu]") {
  test::require_gpu();
  const device_array<int> ones(1024);
  gpukit::fill(ones, 1);
  const device_array<int64_t> out(2);
  gpukit::reduce_axis(gpukit::strided<3>(ones.data(), {1 << 16, 256, 2}, {0, 4, 1}), {0, 1}, out, ops::sum{});
  CHECK((out.to_host() == host_array<int64_t>{1 << 24, 1 << 24}));
  gpukit::reduce_axis(gpukit::strided<3>(ones.data(), {10'000'019, 1, 2}, {0, 0, 1}), {0, 1}, out, ops::sum{});
  CHECK((out.to_host() == host_array<int64_t>{10'000'019, 10'000'019}));
}

TEST_CASE("a broadcast alone is reduced within its rows, whatever their pitch", "[gpu]") {
  test::require_gpu();
  constexpr int rows = 64;
  constexpr int length = 1000;
  const device_array<int64_t> sums(4 * rows);
  for (int pitch = length; pitch < length + 9; ++pitch) {
    const device_array<int> memory(rows * pitch);
    const auto ones = gpukit::slice(view(memory.data(), rows, pitch), 1, 0, length);
    gpukit::fill(memory, -7);
    gpukit::fill(ones, 1);
    const auto repeated = gpukit::broadcast(ones, gpukit::indices(4, rows, length));
    gpukit::reduce_axis(repeated, -1, view(sums.data(), 4, rows), ops::sum{});
    const auto found = sums.to_host();
    CHECK(std::count(found.begin(), found.end(), length) == found.size());
    CHECK(gpukit::sum(repeated) == 4 * rows * length);
  }
}

TEST_CASE("an empty list of axes reduces none", "[gpu]") {
  test::require_gpu();
  const auto values = test::on_device({1.F, 2.F, 3.F});
  const device_array<float> out(3);
  gpukit::reduce_axis(values, {}, out, ops::sum{});
  CHECK((out.to_host() == values.to_host()));
}

TEST_CASE("many blocks that share wide columns finish in several levels", "[gpu]") {
  test::require_gpu();
  const auto values = test::random_values<float>(6000 * 250, 1);
  const device_array<gpukit::arg_result<float>> out(250);
  const device_array<float> matrix(values);
  gpukit::reduce_axis(view(matrix.data(), 6000, 250), 0, out, ops::argmax{});
  const auto tops = out.to_host();
  for (int c = 0; c < 250; ++c)
    REQUIRE(test::is_right(ops::argmax{}, tops[c], test::elements<float>{&values[c], 6000, 250}));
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
  using triple = std::array<int64_t, 3>;
  for (const auto& [slabs, rows, columns] :
       {triple{65537, 65539, 1}, triple{1, 65537, 65539}, triple{1, size / 2, 2}, triple{size / 255, 255, 1}}) {
    const int64_t count = slabs * rows * columns;
    const device_array<std::uint64_t> out(slabs * columns);
    gpukit::reduce_axis(view(bytes.data() + size - count, slabs, rows, columns), 1, view(out.data(), slabs, columns),
                        ops::sum{});
    CHECK(static_cast<int64_t>(out.at(out.size() - 1)) == rows + 1);
    CHECK(static_cast<int64_t>(gpukit::sum(out)) == count + 1);
  }
}

TEST_CASE("reduce_axis rejects bad arguments") {
  auto* const p = test::made_up_pointer<float>(0x10000);
  auto* const q = test::made_up_pointer<float>(0x20000);
  const auto m = view(p, 3, 4);
  test::rejects([&] { gpukit::reduce_axis(m, 2, view(q, 3), ops::sum{}); },
                {"gpukit::reduce_axis", "axis 2", "[3, 4]"});
  test::rejects([&] { gpukit::reduce_axis(m, -3, view(q, 3), ops::sum{}); }, {"axis -3"});
  test::rejects([&] { gpukit::reduce_axis(m, {}, view(q, 4), ops::sum{}); }, {"out has shape [4]", "[3, 4]"});
  test::rejects([&] { gpukit::reduce_axis(m, {1, -1}, view(q, 3), ops::sum{}); }, {"repeated"});
  test::rejects([&] { gpukit::reduce_axis(m, 1, view(q, 1, 3), ops::sum{}); }, {"out has shape [1, 3]", "[3, 1]"});
  test::rejects([&] { gpukit::reduce_axis(m, {0, 0}, view(q, 4), ops::sum{}); }, {"repeated", "[0, 0]"});
  test::rejects([&] { gpukit::reduce_axis(m, 0, view(q, 3), ops::sum{}); }, {"out has shape [3]", "[4]"});
  test::rejects([&] { gpukit::reduce_axis(m, 0, view(p + 8, 4), ops::sum{}); }, {"overlaps"});
  auto* const top = test::made_up_pointer<gpukit::arg_result<float>>(0x20000);
  test::rejects([&] { gpukit::reduce_axis(view(p, 3, 0), 1, view(top, 3), ops::argmax{}); }, {"no elements", "[3, 0]"});
  CHECK_NOTHROW(gpukit::reduce_axis(view(p, 0, 5), 1, view(top, 0), ops::argmax{}));
}
