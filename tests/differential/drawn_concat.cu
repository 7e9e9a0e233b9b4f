#include "../support/cuts.cuh"

#include <gpukit/concat.cuh>
#include <gpukit/fused.cuh>

#include <deque>

namespace ops = gpukit::ops;
using std::int64_t;
using test::dice;
using test::drawn_array;
using test::host_array;
using offsets = std::vector<int64_t>;

namespace {

offsets any_cuts(dice& d) {
  const int64_t size = d.one_in(16) && !test::is_sanitized() ? 1'500'000 : d.log_between(1, 100'000);
  offsets cuts = test::any_offsets(0, size, d.log_between(1, 40), d);
  cuts.push_back(size + 1);
  return cuts;
}

/// Each array has an allocation and an alignment of its own.
template <class T>
class drawn_concat {
public:
  drawn_concat(const offsets& cuts, dice& d) : values(d.values<T>(cuts.back())) {
    const bool is_aligned = d.one_in(3);
    for (std::size_t i = 0; i + 1 < cuts.size(); ++i) {
      host_array<T> part(cuts[i + 1] - cuts[i]);
      std::copy_n(values.begin() + cuts[i], part.size(), part.begin());
      arrays_.emplace_back(part, is_aligned ? 0 : d.below(17));
    }
  }

  [[nodiscard]] auto all() const { return gpukit::concat(arrays_); }

  [[nodiscard]] host_array<T> read() const {
    host_array<T> now(values.size());
    T* next = now.begin();
    for (const auto& array : arrays_) {
      REQUIRE(array.guards_intact());
      const auto part = array.to_host();
      next = std::copy(part.begin(), part.end(), next);
    }
    return now;
  }

  host_array<T> values; ///< at first

private:
  std::deque<test::device_array<T>> arrays_;
};

template <class T, class Policy = gpukit::automatic, class Op>
void check_reductions(Op op) {
  test::require_gpu();
  test::for_each_draw(60, [&](dice& d) {
    const offsets cuts = any_cuts(d);
    CAPTURE(cuts);
    const drawn_concat<T> input(cuts, d);
    REQUIRE(test::is_right(op, gpukit::reduce<Policy>(input.all(), op), test::all_of(input.values)));

    const drawn_array<gpukit::result_t<Op, T>, 1> out({static_cast<int64_t>(cuts.size()) - 1}, d, test::use::output);
    gpukit::reduce_each<Policy>(input.all(), out.view(), op);
    const auto results = out.read();
    test::require_each(results.size(), [&](int64_t i) {
      return test::is_right_for_segment(op, results[i],
                                        test::elements<T>{input.values.data() + cuts[i], cuts[i + 1] - cuts[i]});
    });
  });
}

struct mix {
  __host__ __device__ cuda::std::tuple<short, int, std::uint8_t> operator()(short a, std::uint8_t b, int plain, int one,
                                                                            int64_t index) const {
    const int64_t total = int64_t{a} + b + plain + one + index;
    return {static_cast<short>(total), static_cast<int>(3 * total), static_cast<std::uint8_t>(total >> 2)};
  }
};

struct halved {
  __host__ __device__ int operator()(int x) const { return x / 2; }
};

} // namespace

TEST_CASE("drawn sums of concats", "[gpu]") { check_reductions<float>(ops::sum{}); }

TEST_CASE("drawn argmin of concats of bytes", "[gpu]") { check_reductions<std::int8_t>(ops::argmin{}); }

TEST_CASE("drawn minmax of concats in a few threads", "[gpu]") {
  check_reductions<__half, gpukit::policy<3, 1, 4>>(ops::minmax{});
}

TEST_CASE("drawn folds of concats in order", "[gpu]") { check_reductions<test::affine>(test::compose_affines()); }

TEST_CASE("drawn concats with a user's workspace", "[gpu]") { check_reductions<short>(test::count_endings{}); }

TEST_CASE("drawn transforms of concats and plain arrays, partly in place", "[gpu]") {
  test::require_gpu();
  test::for_each_draw(60, [](dice& d) {
    const offsets cuts = any_cuts(d);
    const test::list<1> extents{cuts.back()};
    const drawn_concat<short> shorts(cuts, d);
    const drawn_concat<std::uint8_t> bytes(cuts, d);
    const drawn_concat<std::uint8_t> third(cuts, d);
    const drawn_array<int, 1> plain(extents, d);
    const drawn_array<int, 1> second(extents, d, test::use::output);
    const auto one = test::on_device({7});
    CAPTURE(cuts, plain.where.text(), second.where.text());

    gpukit::transform(gpukit::zip(shorts.all(), bytes.all(), plain.view(), gpukit::broadcast(one, bytes.all()),
                                  gpukit::indices(cuts.back())),
                      gpukit::zip(shorts.all(), second.view(), third.all()), mix{});
    const auto given = plain.values();
    const auto found = std::tuple(shorts.read(), second.read(), third.read());
    test::require_each(cuts.back(), [&](int64_t i) {
      return mix{}(shorts.values[i], bytes.values[i], given[i], 7, i) ==
             cuda::std::tuple(std::get<0>(found)[i], std::get<1>(found)[i], std::get<2>(found)[i]);
    });
  });
}

TEST_CASE("drawn packing of a concat, with a reduction on the way", "[gpu]") {
  test::require_gpu();
  test::for_each_draw(60, [](dice& d) {
    const offsets cuts = any_cuts(d);
    CAPTURE(cuts);
    const drawn_concat<int> parts(cuts, d);
    const test::device_array<int> flat(cuts.back(), d.below(5));
    const test::device_array<int64_t> total(1);
    gpukit::transform_then_reduce(parts.all(), flat, halved{}, total.data(), ops::sum{});
    gpukit::add(flat, parts.all(), parts.all());
    const auto packed = flat.to_host();
    const auto sums = parts.read();
    REQUIRE((flat.guards_intact() && total.at(0) == std::accumulate(packed.begin(), packed.end(), int64_t{0})));
    test::require_each(cuts.back(), [&](int64_t i) {
      return packed[i] == parts.values[i] / 2 && sums[i] == test::host_sum(packed[i], parts.values[i]);
    });
  });
}
