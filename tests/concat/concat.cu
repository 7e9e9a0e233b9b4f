#include "../support/cuts.cuh"
#include "../support/rejects.cuh"

#include <gpukit/concat.cuh>

#include <future>

namespace ops = gpukit::ops;
using gpukit::concat;
using gpukit::view;
using std::int64_t;
using test::device_array;
using test::host_array;
using spans = std::vector<cuda::std::span<int>>;

namespace {

struct incremented {
  __device__ int operator()(int x) const { return x + 1; }
};

struct both {
  __device__ auto operator()(int x) const { return cuda::std::make_tuple(x, x); }
};

/// Its size would allow wide accesses, but its alignment does not.
struct quad {
  int parts[4];
};

struct with_quad {
  __host__ __device__ auto operator()(int x) const { return cuda::std::make_tuple(x, quad{{x, x, x, x}}); }
};

/// Each pair is an array's start, counted in elements from `base`, and its size.
auto arrays_at(int* base, std::initializer_list<std::pair<int, int>> places) {
  spans arrays;
  for (const auto& [start, size] : places) arrays.emplace_back(base + start, size);
  return concat(arrays);
}

template <class Input, class Output>
auto incrementing(const Input& input, const Output& out) {
  return [=] { gpukit::transform(input, out, incremented{}); };
}

/// Lets code that is also for the GPU call a lambda of the host.
template <class Visit>
struct on_host {
  Visit visit;

  template <class Part>
  __host__ __device__ void operator()([[maybe_unused]] const Part& part) const {
#ifndef __CUDA_ARCH__
    visit(part);
#endif
  }
};

} // namespace

TEST_CASE("the pages of a concat cover each element once, with aligned vectors") {
  test::for_each_draw(200, [](test::dice& d) {
    const auto cuts = test::any_offsets(0, d.log_between(1, 200'000), d.log_between(1, 300), d);
    spans arrays;
    for (std::size_t i = 0; i + 1 < cuts.size(); ++i)
      arrays.emplace_back(test::made_up_pointer<int>((i + 1) << 32) + d.below(40), cuts[i + 1] - cuts[i]);
    const auto source = gpukit::detail::as_source(concat(arrays));
    const gpukit::detail::concat_walk<4, 1> walk(gpukit::detail::arrays_of(source).data(),
                                                 gpukit::detail::lists_of(source), {1, 1},
                                                 [](const auto& list) { return list.on_host(); });
    int64_t next = 0;
    bool is_right = true;
    const auto take = [&](int array, const auto& at) {
      const int64_t own = next - cuts[array];
      const auto address = reinterpret_cast<int64_t>(arrays[array].data() + own);
      is_right = is_right && at.first.of[0] == next && at.first.of[1] == address && at.first.of[2] == own &&
                 address % (at.size * 4) == 0 && next + at.size <= cuts[array + 1];
      next += at.size;
    };
    const int64_t pages = d.log_between(1, 50);
    const auto take_part = [&](const auto& part) {
      is_right = is_right && part.loose < 8;
      for (int64_t i = 0; i < part.head; ++i) take(part.array, part.element(i));
      for (int64_t i = 0; i < part.vectors; ++i) take(part.array, part.vector(i));
      for (int64_t i = part.head; i < part.loose; ++i) take(part.array, part.element(i));
    };
    for (int64_t page = 0; page < walk.map.pages; page += pages)
      walk.for_each_part(page, page + pages, on_host<decltype(take_part)>{take_part});
    REQUIRE((is_right && next == cuts.back()));
  });
}

TEST_CASE("a concat rejects a bad array, and names its place") {
  auto* const x = test::made_up_pointer<int>(0x10000);
  const auto with = [=](int* second, int size) { return [=] { concat({view(x, 3), view(second, size)}); }; };
  test::rejects(with(nullptr, 2), {"gpukit::concat", "array 1 is a null pointer"});
  test::rejects(with(test::made_up_pointer<int>(0x20002), 2), {"array 1", "not aligned"});
  test::rejects([=] { concat({gpukit::pitched(x, 2, 2, 12)}); }, {"array 0 is not contiguous"});
  test::rejects([] { concat(spans((1 << 22) + 1)); }, {"array 4194304", "limit"});
  CHECK_NOTHROW(with(nullptr, 0)());
}

TEST_CASE("concats with different cuts, and outputs that overlap, are rejected") {
  auto* const x = test::made_up_pointer<int>(0x10000);
  const auto input = arrays_at(x, {{0, 4}, {10, 4}});
  test::rejects(incrementing(input, arrays_at(x, {{20, 4}, {30, 5}})), {"array 1 of out has 5", "of input has 4"});
  test::rejects(incrementing(input, arrays_at(x, {{20, 4}, {30, 4}, {40, 0}})), {"array 2 of input is missing"});
  test::rejects([&] { gpukit::zip(input, arrays_at(x, {{20, 3}, {30, 4}})); }, {"gpukit::zip", "array 0"});
  test::rejects(incrementing(input, view(x + 20, 9)), {"shape [8]", "[9]"});

  test::rejects(incrementing(input, arrays_at(x, {{23, 4}, {20, 4}})), {"array 1 of out", "overlaps array 0 of out"});
  test::rejects(incrementing(input, arrays_at(x, {{20, 4}, {13, 4}})), {"array 1 of out", "overlaps array 1 of input"});
  test::rejects(incrementing(input, arrays_at(x, {{10, 4}, {0, 4}})), {"array 1 of out", "overlaps array 0 of input"});
  test::rejects(incrementing(input, view(x + 5, 8)), {"array 1 of input", "overlaps out"});
  test::rejects(incrementing(view(x + 3, 8), input), {"array 0 of out", "overlaps input"});
  test::rejects([&] { gpukit::transform(input, gpukit::zip(input, input), both{}); }, {"overlaps array 0 of out"});
  test::rejects([&] { gpukit::reduce_each(input, view(x + 13, 2), ops::max{}); }, {"reduce_each", "overlaps out"});
  test::rejects([&] { gpukit::reduce_each(input, view(x + 50, 3), ops::max{}); }, {"out has shape [3]", "[2]"});
  test::rejects([] { gpukit::max(concat(spans(2))); }, {"no elements"});
}

TEST_CASE("an array of a concat that the GPU cannot reach is named, and nothing is written", "[gpu]") {
  test::require_gpu();
  const auto x = test::on_device({1, 2});
  int host[2]{};
  if (gpukit::detail::is_reachable(reinterpret_cast<std::uintptr_t>(host))) SKIP("this GPU reaches all host memory");
  const auto all = concat({view(x.data(), 2), view(&host[0], 2)});
  test::rejects(incrementing(all, all), {"array 1 of input", "cannot reach"});
  CHECK(x.at(0) == 1);
}

TEST_CASE("a concat may be empty, repeat an input, or be in place with the array that it cuts up", "[gpu]") {
  test::require_gpu();
  const auto x = test::on_device({1, 2, 3, 4});
  CHECK(gpukit::sum(concat(spans{})) == 0);
  CHECK(gpukit::sum(arrays_at(x.data(), {{0, 4}, {1, 2}, {1, 2}})) == 20);
  incrementing(arrays_at(x.data(), {{0, 1}, {1, 3}}), view(x.data(), 4))();
  gpukit::fill(arrays_at(x.data(), {{3, 1}, {0, 0}}), 9);
  CHECK((x.to_host() == host_array<int>{2, 3, 4, 9}));

  const auto totals = test::on_device<int64_t>({5, 5});
  gpukit::reduce_each(concat(spans(2)), totals, ops::sum{});
  CHECK((totals.to_host() == host_array<int64_t>{0, 0}));
  gpukit::reduce_into(concat(spans{}), totals.data(), ops::sum{});
  CHECK(totals.at(0) == 0);
}

TEST_CASE("a later output of a concat's transform may lie wherever its type allows", "[gpu]") {
  test::require_gpu();
  constexpr int size = 300;
  const device_array<int> x(size);
  gpukit::fill(x, 7);
  const auto all = arrays_at(x.data(), {{0, 100}, {100, 200}});
  for (int shift = 0; shift < 4; ++shift) {
    host_array<int> expected(4 * size + 4);
    const device_array<int> words(expected);
    auto* const quads = reinterpret_cast<quad*>(words.data() + shift);
    std::fill_n(expected.begin() + shift, 4 * size, 7);
    gpukit::transform(all, gpukit::zip(all, concat({view(quads, 100), view(quads + 100, 200)})), with_quad{});
    CHECK(words.to_host() == expected);
    gpukit::fill(words, 0);
    gpukit::transform(all, gpukit::zip(all, view(quads, size)), with_quad{});
    CHECK(words.to_host() == expected);
  }
}

TEST_CASE("a graph outlives the concats that were built while it was captured", "[gpu]") {
  test::require_gpu();
  const auto x = test::on_device({1, 2, 3, 4, 5});
  const device_array<int64_t> totals(2);
  const test::graph step([&](cudaStream_t stream) {
    const auto all = arrays_at(x.data(), {{3, 2}, {0, 2}});
    gpukit::transform(all, all, incremented{}, stream);
    gpukit::reduce_each(all, totals, ops::sum{}, stream);
  });
  CHECK(step.nodes() == 2);
  for (int i = 0; i < 2; ++i) {
    CHECK(gpukit::sum(arrays_at(x.data(), {{2, 1}, {2, 1}})) == 6); // it would take the same tables, if they were free
    gpukit::release_scratch();
    step.replay();
  }
  CHECK((totals.to_host() == host_array<int64_t>{13, 7}));
}

TEST_CASE("queued work outlives its concats, and their tables are reused afterwards", "[gpu][heavy]") {
  test::require_gpu();
  constexpr int calls = 100;
  const device_array<int> x(calls);
  const auto stream = gpukit::detail::make_stream();
  const auto increment_each = [&] {
    for (int i = 0; i < calls; ++i) {
      const auto one = arrays_at(x.data(), {{i, 1}});
      gpukit::transform(one, one, incremented{}, stream);
    }
  };
  gpukit::fill(x, 0, stream);
  increment_each(); // loads the kernel, which may wait for the stream
  std::promise<void> go;
  auto gone = go.get_future();
  gpukit::check(cudaLaunchHostFunc(
      stream.get(), [](void* until) { static_cast<std::future<void>*>(until)->wait_for(std::chrono::seconds(2)); },
      &gone));
  increment_each();
  CHECK(cudaStreamQuery(stream.get()) == cudaErrorNotReady);
  go.set_value();
  gpukit::synchronize(stream);
  CHECK(gpukit::minmax(x).min == 2);
  CHECK(gpukit::minmax(x).max == 2);

  const int64_t before = test::free_gpu_bytes();
  for (int round = 0; round < 200; ++round, gpukit::synchronize(stream)) increment_each();
  CHECK(before - test::free_gpu_bytes() <= 2 << 20);
}

TEST_CASE("a concat takes a million arrays", "[gpu][heavy]") {
  test::require_gpu();
  constexpr int count = 1'000'000;
  const device_array<int> x(3 * count);
  const device_array<int64_t> sums(count);
  gpukit::fill(x, 1);
  spans arrays;
  for (int i = 0; i < count; ++i) arrays.emplace_back(x.data() + 3 * (count - 1 - i), i % 4);
  const auto all = concat(arrays);
  incrementing(all, all)();
  gpukit::reduce_each(all, sums, ops::sum{});
  CHECK(gpukit::sum(all) == 3 * count);
  const auto found = sums.to_host();
  test::require_each(count, [&](int64_t i) { return found[i] == i % 4 * 2; });
}
