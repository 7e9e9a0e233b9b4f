// The fold across ranks, with threads on one GPU as the ranks. nccl/ runs it on a real communicator.
#include "../support/exact.cuh"
#include "../support/reference.cuh"
#include "../support/rejects.cuh"
#include "../support/thread_ranks.cuh"

using gpukit::check;
using gpukit::view;
using std::int64_t;
using test::all_of;
using test::on_ranks;
namespace ops = gpukit::ops;

TEST_CASE("every rank gets the reduction of all shards, however they are cut", "[gpu]") {
  test::require_gpu();
  constexpr int64_t size = 200003;
  std::mt19937_64 random(1);
  const auto values = test::cancelling_values<float>(size, 250, random);
  const auto maps = test::random_affines(size, 2);
  const test::device_array<float> on_gpu(values);
  const test::device_array<test::affine> maps_on_gpu(maps);
  for (const int ranks : {1, 2, 3, 8, 33, 64}) {
    CAPTURE(ranks);
    std::vector<int64_t> cuts{0, size};
    for (int i = 1; i < ranks; ++i) cuts.push_back(i % 3 == 0 ? cuts.back() : random() % size); // some shards are empty
    std::sort(cuts.begin(), cuts.end());
    const auto shards_of = [&](auto* data) {
      return [&, data](int r) { return view(data + cuts[r], cuts[r + 1] - cuts[r]); };
    };

    const float expected = test::serial_exact_sum(values);
    for (auto& result : on_ranks(ranks, ops::fuse(ops::exact_sum{}, ops::argmax{}), shards_of(on_gpu.data()))) {
      const auto [exact, top] = result.get();
      REQUIRE((test::same_bits(exact, expected) && test::is_right(ops::argmax{}, top, all_of(values))));
    }
    for (auto& result : on_ranks(ranks, test::compose_affines(), shards_of(maps_on_gpu.data()))) {
      REQUIRE(test::is_right(test::compose_affines(), result.get(), all_of(maps)));
    }
  }
}

TEST_CASE("when one rank fails, or none has an element, every rank throws", "[gpu]") {
  test::require_gpu();
  const test::device_array<float> values(8);
  auto results = on_ranks(3, ops::argmax{}, [&](int r) { return view(r == 1 ? nullptr : values.data(), 8); });
  CHECK_THROWS_AS(results[0].get(), std::runtime_error);
  CHECK_THROWS_AS(results[1].get(), std::invalid_argument);
  CHECK_THROWS_AS(results[2].get(), std::runtime_error);
  for (auto& result : on_ranks(2, ops::argmax{}, [&](int) { return view(values.data(), 0); })) {
    CHECK_THROWS_AS(result.get(), std::invalid_argument);
  }
}

TEST_CASE("a rank that cannot wait because of a capture tells the others, and the capture stays valid", "[gpu]") {
  test::require_gpu();
  const test::device_array<float> values(8);
  const auto blocking = gpukit::detail::make_stream(cudaStreamDefault);
  for (cudaStream_t stream : {blocking.get(), cudaStreamLegacy}) {
    check(cudaStreamBeginCapture(blocking.get(), cudaStreamCaptureModeRelaxed));
    auto results = on_ranks(2, ops::argmax{}, [&](int) { return view(values.data(), 8); }, {stream});
    CHECK_THROWS_AS(results[0].get(), std::invalid_argument);
    CHECK_THROWS_AS(results[1].get(), std::runtime_error);
    cudaGraph_t graph{};
    REQUIRE(cudaStreamEndCapture(blocking.get(), &graph) == cudaSuccess);
    check(cudaGraphDestroy(graph));
  }
}

TEST_CASE("a rank inside a group, or on another device, throws and so do the others", "[gpu]") {
  test::require_gpu();
  const auto values = test::on_device({1.F, 2.F});
  const auto shard = [&](int) { return view(values.data(), 2); };
  for (const bool is_in_group : {true, false}) {
    CHECK(on_ranks(2, ops::sum{}, shard)[0].get() == 6); // leaves its reports in scratch
    auto results = on_ranks(2, ops::sum{}, shard, {{}, !is_in_group, is_in_group});
    test::rejects([&] { results[0].get(); }, {is_in_group ? "ncclGroupStart" : "another device"});
    CHECK_THROWS_AS(results[1].get(), std::runtime_error);
  }
}
