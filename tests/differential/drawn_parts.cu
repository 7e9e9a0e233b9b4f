// Arrays that are taken in parts: streamed from the host, or shared among ranks.
#include "../support/drawn_source.cuh"
#include "../support/exact.cuh"
#include "../support/thread_ranks.cuh"

#include <gpukit/streamed.cuh>

using gpukit::view;
using std::int64_t;
using test::dice;
namespace ops = gpukit::ops;

namespace {

/// From a few chunks to hundreds.
gpukit::streamed::options any_budget(dice& d) { return {d.log_between(200'000, 4'000'000), {}}; }

template <class T, class Op>
void check_parts(Op op) {
  test::require_gpu();
  test::for_each_draw(30, [&](dice& d) {
    const auto values = d.values<T>(d.log_between(1, 200'000));
    REQUIRE(is_right(op, gpukit::streamed::reduce(values, op, any_budget(d)), all_of(values)));

    const test::device_array<T> on_gpu(values);
    std::vector<int64_t> cuts{0, values.size()};
    for (int64_t more = d.below(5); more > 0; --more)
      cuts.push_back(d.one_in(3) ? cuts.back() : d.below(values.size()));
    std::sort(cuts.begin(), cuts.end());
    CAPTURE(cuts);
    const auto shard = [&](int rank) { return view(on_gpu.data() + cuts[rank], cuts[rank + 1] - cuts[rank]); };
    for (auto& result : test::on_ranks(static_cast<int>(cuts.size()) - 1, op, shard)) {
      REQUIRE(is_right(op, result.get(), all_of(values)));
    }
  });
}

} // namespace

TEST_CASE("drawn parts of floats", "[gpu]") {
  check_parts<float>(ops::fuse(ops::sum{}, ops::minmax{}, ops::argmin{}, ops::skip_nan(ops::argmax{}),
                               ops::skip_nan(ops::exact_sum{})));
}

TEST_CASE("drawn parts of doubles", "[gpu]") { check_parts<double>(ops::fuse(ops::sum{}, ops::moments{})); }

TEST_CASE("drawn parts in order", "[gpu]") { check_parts<test::affine>(test::compose_affines()); }

TEST_CASE("drawn streamed transforms", "[gpu]") {
  test::require_gpu();
  test::for_each_draw(30, [](dice& d) {
    const int64_t rows = d.log_between(1, 2000);
    const int64_t columns = d.log_between(1, 300);
    auto shorts = d.values<short>(rows * columns);
    const auto bytes = d.values<std::uint8_t>(shorts.size());
    const auto flags = d.values<bool>(columns);
    auto expected = shorts;
    for (int64_t i = 0; i < shorts.size(); ++i)
      expected[i] = test::scramble{}(flags[i % columns], shorts[i], bytes[i], i);
    const auto matrix = view(shorts.data(), rows, columns);
    gpukit::streamed::transform(gpukit::zip(gpukit::broadcast(flags, matrix), matrix, view(bytes.data(), rows, columns),
                                            gpukit::indices(rows, columns)),
                                matrix, test::scramble{}, any_budget(d));
    REQUIRE((shorts == expected));
  });
}
