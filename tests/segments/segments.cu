#include "../support/cuts.cuh"
#include "../support/rejects.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/segments.cuh>

#include <cub/device/device_segmented_reduce.cuh>
#include <thrust/execution_policy.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/reduce.h>

namespace ops = gpukit::ops;
using gpukit::view;
using std::int64_t;
using test::device_array;
using test::host_array;

namespace {

host_array<int> as_ints(const std::vector<int64_t>& offsets) {
  host_array<int> ints(static_cast<int64_t>(offsets.size()));
  std::copy(offsets.begin(), offsets.end(), ints.begin());
  return ints;
}

struct doubled {
  __host__ __device__ float operator()(float x) const { return 2 * x; }
};

struct low_bits {
  __host__ __device__ std::uint8_t operator()(int64_t i) const { return i % 7; }
};

} // namespace

TEST_CASE("segment sums equal CUB's and Thrust's", "[gpu][thrust]") {
  test::require_gpu();
  test::for_each_draw(20, [](test::dice& d) {
    auto cuts = test::any_offsets(0, 300'000, 50'000, d);
    cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end()); // keys cannot say that a segment is empty
    const int segments = static_cast<int>(cuts.size()) - 1;
    if (segments == 0) return;
    host_array<int> keys(cuts.back());
    for (int s = 0; s < segments; ++s) std::fill(keys.begin() + cuts[s], keys.begin() + cuts[s + 1], s);
    const device_array<int> on_device_keys(keys);
    const device_array<int> offsets(as_ints(cuts));
    const device_array<std::uint64_t> x(d.values<std::uint64_t>(cuts.back()));
    const device_array<std::uint64_t> ours(segments);
    const device_array<std::uint64_t> theirs(segments);
    gpukit::reduce_segments(x, offsets, ours, ops::sum{});

    const device_array<char> scratch(1 << 20);
    std::size_t bytes = scratch.size();
    gpukit::check(cub::DeviceSegmentedReduce::Sum(scratch.data(), bytes, x.data(), theirs.data(), segments,
                                                  offsets.data(), offsets.data() + 1));
    REQUIRE((ours.to_host() == theirs.to_host()));
    gpukit::fill(theirs, 0);
    thrust::reduce_by_key(thrust::device, on_device_keys.data(), on_device_keys.data() + keys.size(), x.data(),
                          thrust::make_discard_iterator(), theirs.data());
    REQUIRE((ours.to_host() == theirs.to_host()));
  });
}

TEST_CASE("an empty segment gives the reduction of nothing, through adaptors too", "[gpu]") {
  test::require_gpu();
  const auto x = test::on_device({1.F, -INFINITY});
  const auto offsets = test::on_device({1, 1, 2});
  const auto op = ops::fuse(ops::sum{}, ops::then(ops::mapped(doubled{}, ops::max{}), doubled{}), ops::argminmax{});
  const device_array<gpukit::result_t<decltype(op), float>> out(2);
  gpukit::reduce_segments(x, offsets, out, op);
  const auto [sum, max, both] = out.at(0);
  CHECK((sum == 0 && std::isnan(max) && std::isnan(both.min.value) && both.min.index == -1 && both.max.index == -1));
  CHECK((cuda::std::get<1>(out.at(1)) == -INFINITY && cuda::std::get<2>(out.at(1)).max.index == 0));

  const device_array<int64_t> totals(3);
  gpukit::reduce_segments(view<int*>(nullptr, 0), test::on_device({0, 0, 0, 0}), totals, ops::sum{});
  CHECK((totals.to_host() == host_array<int64_t>{0, 0, 0}));
}

TEST_CASE("segment sums repeat bit for bit", "[gpu]") {
  test::require_gpu();
  test::for_each_draw(7, [](test::dice& d) {
    const auto cuts = test::any_offsets(0, 1'000'000, 1000, d);
    const device_array<int> offsets(as_ints(cuts));
    const device_array<double> x(test::random_values<double>(cuts.back(), 1));
    const device_array<double> first(offsets.size() - 1);
    const device_array<double> second(offsets.size() - 1);
    for (const auto* out : {&first, &second}) gpukit::reduce_segments(x, offsets, *out, ops::sum{});
    REQUIRE((first.to_host() == second.to_host()));
  });
}

TEST_CASE("a bad offset is reported once, touches nothing else, and leaves later calls right", "[gpu]") {
  test::require_gpu();
  constexpr int rows = 200'000;
  const device_array<int> ones(rows);
  const device_array<int64_t> total(1);
  const auto whole = test::on_device({0, rows});
  gpukit::fill(ones, 1);
  test::for_each_draw(100, [&](test::dice& d) {
    auto offsets = as_ints(test::any_offsets(1, rows - 1, 3000, d));
    const int64_t place = d.below(offsets.size());
    offsets[place] = static_cast<int>(d.pick({-1, INT32_MIN, rows + 1, INT32_MAX, place > 0 ? 0 : -5}));
    const bool is_noise = d.one_in(2);
    for (int64_t i = place + 1; is_noise && i < offsets.size(); ++i) offsets[i] = static_cast<int>(d.below(rows + 9));
    const device_array<int> bad(offsets);
    const device_array<int64_t> out(offsets.size() - 1);
    test::rejects(
        [&] {
          gpukit::reduce_segments(ones, bad, out, ops::sum{});
          gpukit::reduce_segments(ones, whole, total, ops::sum{});
          gpukit::synchronize();
        },
        {"gpukit::reduce_segments", ("offsets[" + std::to_string(place) + "]").c_str()});
    CHECK_NOTHROW(gpukit::synchronize());
    REQUIRE((out.guards_intact() && total.at(0) == rows && gpukit::sum(ones) == rows));
  });
}

TEST_CASE("a bad offset is reported only to its own stream", "[gpu]") {
  test::require_gpu();
  const auto x = test::on_device({1, 2, 3});
  const auto offsets = test::on_device<std::uint64_t>({0, ~0ULL});
  const device_array<int64_t> out(1);
  const auto own = gpukit::detail::make_stream();
  const auto other = gpukit::detail::make_stream();
  gpukit::reduce_segments(x, offsets, out, ops::sum{}, own);
  gpukit::check(cudaDeviceSynchronize());
  CHECK_NOTHROW(gpukit::synchronize(other));
  test::rejects([&] { gpukit::synchronize(own); }, {"offsets[1]"});
}

TEST_CASE("each of many streams keeps its report of a bad offset", "[gpu][heavy]") {
  test::require_gpu();
  const auto x = test::on_device({1, 2, 3});
  const auto offsets = test::on_device({0, -1});
  const device_array<int64_t> out(1);
  std::vector<gpukit::detail::unique_stream> streams(2000);
  for (auto& stream : streams) stream = gpukit::detail::make_stream();
  test::for_each_draw(3, [&](test::dice& d) {
    std::vector<cudaStream_t> senders;
    for (const auto& stream : streams) {
      if (d.one_in(3)) senders.push_back(stream.get());
    }
    for (cudaStream_t stream : senders) gpukit::reduce_segments(x, offsets, out, ops::sum{}, stream);
    gpukit::check(cudaDeviceSynchronize());
    for (cudaStream_t stream : senders) test::rejects([&] { gpukit::synchronize(stream); }, {"offsets[1]"});
    for (const auto& stream : streams) REQUIRE_NOTHROW(gpukit::synchronize(stream));
  });
}

TEST_CASE("a graph of segments is replayed with new offsets", "[gpu]") {
  test::require_gpu();
  const auto offsets = test::on_device({0, 0, 0});
  const device_array<int64_t> out(2);
  const test::graph sums([&](cudaStream_t stream) {
    gpukit::reduce_segments(gpukit::indices(100'000), offsets, out, ops::sum{}, stream);
    test::rejects([&] { gpukit::synchronize(stream); }, {"gpukit::synchronize", "captured"});
  });
  const auto replay_with = [&](std::initializer_list<int> given) {
    gpukit::check(cudaMemcpyAsync(offsets.data(), given.begin(), 3 * sizeof(int), cudaMemcpyDefault, sums.stream()));
    sums.replay();
    gpukit::synchronize(sums.stream());
    return out.to_host();
  };
  CHECK(sums.nodes() == 1);
  CHECK((replay_with({0, 4, 100'000}) == host_array<int64_t>{6, 4'999'950'000 - 6}));
  test::rejects([&] { replay_with({0, 90'000, 5}); }, {"offsets[2]"});
  CHECK((replay_with({2, 2, 5}) == host_array<int64_t>{0, 9}));
}

TEST_CASE("segments reach past 2^32 elements", "[gpu][heavy]") {
  constexpr int64_t size = 7 * (int64_t{1} << 30) + 3;
  test::require_gpu_memory(size + (1 << 30));
  const device_array<std::uint8_t> x(size);
  gpukit::transform(gpukit::indices(size), x, low_bits{});
  gpukit::fill(gpukit::slice(x, 0, size - 11, size - 10), 200); // in place of a 6
  const auto offsets = test::on_device<int64_t>({7, 14, size - 10, size});
  const auto op = ops::fuse(ops::sum{}, ops::argmax{});
  const device_array<gpukit::result_t<decltype(op), std::uint8_t>> out(3);
  gpukit::reduce_segments(x, offsets, out, op);
  const auto [sum, max] = out.at(1);
  CHECK((sum == std::uint64_t{(size - 24) * 3 + 194} && max.value == 200 && max.index == size - 25));
  CHECK((cuda::std::get<0>(out.at(2)) == 24 && cuda::std::get<1>(out.at(2)).index == 6));
}

TEST_CASE("unsigned offsets reach their largest value in an array that is not aligned", "[gpu][heavy]") {
  constexpr int64_t size = UINT32_MAX;
  test::require_gpu_memory(size + (1 << 30));
  const device_array<std::uint8_t> ones(size, 1);
  const device_array<std::uint64_t> out(1);
  gpukit::fill(ones, 1);
  const auto offsets = test::on_device<std::uint32_t>({0, UINT32_MAX});
  gpukit::reduce_segments(ones, offsets, out, ops::sum{});
  CHECK(out.at(0) == size);
}

TEST_CASE("a bad offset is reported among more than 2^31 segments", "[gpu][heavy]") {
  constexpr int64_t segments = (int64_t{1} << 31) + 100;
  constexpr int64_t rows = int64_t{1} << 36;
  test::require_gpu_memory(10 * segments);
  const auto one = test::on_device<std::uint8_t>({1});
  const device_array<int64_t> offsets(segments + 1);
  const device_array<std::uint8_t> out(segments);
  gpukit::fill(offsets, 0);
  gpukit::fill(view(offsets.data(), 1), rows);
  gpukit::reduce_segments(gpukit::strided<1>(one.data(), {rows}, {0}), offsets, out, ops::max{});
  test::rejects([] { gpukit::synchronize(); }, {"offsets[1]"});
}

TEST_CASE("reduce_segments rejects bad arguments") {
  auto* const x = test::made_up_pointer<float>(0x10000);
  auto* const cuts = test::made_up_pointer<int>(0x20000);
  auto* const out = test::made_up_pointer<float>(0x30000);
  const auto call = [](auto input, auto offsets, auto results) {
    return [=] { gpukit::reduce_segments(input, offsets, results, ops::sum{}); };
  };
  test::rejects(call(view(x, 9), view(cuts, 4), view(out, 4)), {"gpukit::reduce_segments", "out has shape [4]", "[3]"});
  test::rejects(call(view(x, 9, 2), view(cuts, 4), view(out, 3, 3)), {"out has shape [3, 3]", "[3, 2]"});
  test::rejects(call(view(x, 9), view(cuts, 0), view(out, 0)), {"offsets is empty"});
  test::rejects(call(view(x, 9), view<int*>(nullptr, 4), view(out, 3)), {"offsets is a null pointer"});
  test::rejects(call(view(x, 9), view(cuts, 4), view(x + 8, 3)), {"out", "overlaps input"});
  test::rejects(call(view(x, 9), view(cuts, 4), view(test::made_up_pointer<float>(0x2000C), 3)), {"overlaps offsets"});
  CHECK_NOTHROW(call(view(x, 9), view(cuts, 1), view(out, 0))());
}
