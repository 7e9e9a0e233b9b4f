// A reduction and a transform in one call, in either order.
#include "../support/drawn_source.cuh"
#include "../support/reference.cuh"

#include <gpukit/fused.cuh>

namespace ops = gpukit::ops;
using std::int64_t;
using test::affine;
using test::dice;
using test::drawn_array;
using test::host_array;

namespace {

/// Some axes of a shape, and which result each element goes into.
struct drawn_axes {
  std::vector<int> axes;
  test::list<> kept;
  test::layout<> kept_first;
  host_array<int64_t> result_of{0};

  /// Half of the draws reduce the last axes, which gives rows.
  drawn_axes(const test::list<>& extents, dice& d) : kept(extents), kept_first(extents, 0) {
    const int64_t mask = d.one_in(2) ? d.below(1 << test::drawn_rank) : -(int64_t{1} << d.below(test::drawn_rank));
    std::vector<int> order;
    for (int axis = 0; axis < test::drawn_rank; ++axis) ((mask >> axis & 1) != 0 ? axes : order).push_back(axis);
    for (const int axis : axes) kept[axis] = 1;
    order.insert(order.end(), axes.begin(), axes.end());
    kept_first = kept_first.permuted(order);
    result_of = test::stretched({kept, 0}, extents).positions();
  }

  template <class Op, class Result, class T>
  void check(const Op& op, const host_array<Result>& results, const host_array<T>& values) const {
    const auto grouped = kept_first.pick_from(values);
    const int64_t each = grouped.size() / results.size();
    test::require_each(results.size(), [&](int64_t i) {
      return test::is_right(op, results[i], test::elements<T>{&grouped[i * each], each});
    });
  }
};

/// Contiguous half of the time, so that several arrays often agree.
test::layout<> often_contiguous(const test::list<>& extents, dice& d) {
  return d.one_in(2) ? test::layout<>(extents, d.pick({0, 0, 1, 6})) : test::layout<>(extents, d, test::use::output);
}

struct with_top {
  __host__ __device__ int operator()(short x, gpukit::arg_result<short> top) const {
    return x * 7 + top.value - top.index;
  }
};

struct with_total {
  __host__ __device__ auto operator()(affine x, affine total) const {
    return cuda::std::tuple(test::then{}(x, total), 0, total);
  }
};

struct with_count {
  __host__ __device__ std::uint8_t operator()(short x, const test::count_endings::counts& all) const {
    return x + all.of[1];
  }
};

struct narrow_and_more {
  __host__ __device__ auto operator()(short x) const { return cuda::std::tuple(x, x * 3, -x); }
};

struct weighted {
  __host__ __device__ int operator()(std::int8_t narrow, int discarded, float) const { return narrow * 5 - discarded; }
};

} // namespace

TEST_CASE("drawn reductions of lazy sources, then transforms", "[gpu]") {
  test::require_gpu();
  test::for_each_draw(250, [](dice& d) {
    const drawn_array<int> out(often_contiguous(test::any_shape(d), d), d);
    const test::drawn_source input(out.where.extents, d);
    const drawn_axes along(out.where.extents, d);
    const drawn_array<gpukit::arg_result<short>> results(along.kept, d, test::use::output);
    CAPTURE(input.text(), out.where.text(), along.axes);
    gpukit::reduce_then_transform(input.source(), along.axes, results.view(), ops::argmax{}, out.view(), with_top{});
    const auto x = input.values();
    const auto tops = results.read();
    const auto y = out.read();
    along.check(ops::argmax{}, tops, x);
    test::require_each(x.size(), [&](int64_t i) { return y[i] == with_top{}(x[i], tops[along.result_of[i]]); });
  });
}

TEST_CASE("drawn folds in order, then transforms in place with two outputs", "[gpu]") {
  test::require_gpu();
  test::for_each_draw(250, [](dice& d) {
    const drawn_array<affine> maps(often_contiguous(test::any_shape(d), d), d);
    const drawn_array<affine> totals(often_contiguous(maps.where.extents, d), d);
    const drawn_axes along(maps.where.extents, d);
    CAPTURE(maps.where.text(), totals.where.text(), along.axes);
    gpukit::reduce_then_transform(maps.view(), along.axes, gpukit::discard, test::compose_affines(),
                                  gpukit::zip(maps.view(), gpukit::discard, totals.view()), with_total{});
    const auto x = maps.values();
    const auto y = maps.read();
    const auto seen = totals.read();
    host_array<affine> results(test::product(along.kept));
    for (int64_t i = 0; i < x.size(); ++i) results[along.result_of[i]] = seen[i];
    along.check(test::compose_affines(), results, x);
    test::require_each(
        x.size(), [&](int64_t i) { return test::same_bits(y[i], test::then{}(x[i], results[along.result_of[i]])); });
  });
}

TEST_CASE("drawn reductions with a workspace, then transforms, in a few small blocks", "[gpu]") {
  test::require_gpu();
  test::for_each_draw(250, [](dice& d) {
    const drawn_array<short> input(often_contiguous(test::any_shape(d), d), d);
    const drawn_array<std::uint8_t> out(often_contiguous(input.where.extents, d), d);
    const drawn_axes along(input.where.extents, d);
    const drawn_array<test::count_endings::counts> results(along.kept, d, test::use::output);
    CAPTURE(input.where.text(), out.where.text(), along.axes);
    gpukit::reduce_then_transform<gpukit::policy<50, 1, 3>>(input.view(), along.axes, results.view(),
                                                            test::count_endings{}, out.view(), with_count{});
    const auto x = input.values();
    const auto counts = results.read();
    const auto y = out.read();
    along.check(test::count_endings{}, counts, x);
    test::require_each(x.size(), [&](int64_t i) { return y[i] == with_count{}(x[i], counts[along.result_of[i]]); });
  });
}

TEST_CASE("drawn transforms, then reductions of what was stored", "[gpu]") {
  test::require_gpu();
  test::for_each_draw(250, [](dice& d) {
    const drawn_array<std::int8_t> narrow(often_contiguous(test::any_shape(d), d), d);
    const drawn_array<float> negated(often_contiguous(narrow.where.extents, d), d);
    const test::drawn_source input(narrow.where.extents, d);
    CAPTURE(input.text(), narrow.where.text(), negated.where.text());
    const auto op = ops::fuse(ops::sum{}, ops::argmax{});
    const test::device_array<gpukit::result_t<decltype(op), int>> result(1);
    gpukit::transform_then_reduce(input.source(), gpukit::zip(narrow.view(), gpukit::discard, negated.view()),
                                  narrow_and_more{}, result.data(), ops::mapped(weighted{}, op));
    const auto x = input.values();
    const auto first = narrow.read();
    const auto third = negated.read();
    host_array<int> reduced(x.size());
    test::require_each(x.size(), [&](int64_t i) {
      reduced[i] = weighted{}(first[i], x[i] * 3, 0);
      return first[i] == static_cast<std::int8_t>(x[i]) && third[i] == static_cast<float>(-x[i]);
    });
    REQUIRE(test::is_right(op, result.at(0), test::all_of(reduced)));
  });
}

TEST_CASE("drawn transforms in place, then folds in order", "[gpu]") {
  test::require_gpu();
  test::for_each_draw(150, [](dice& d) {
    const drawn_array<affine> maps(test::any_shape(d), d, test::use::output);
    const drawn_array<affine> more(d.one_in(2) ? maps.where : test::layout<>(maps.where.extents, d, test::use::input),
                                   d);
    CAPTURE(maps.where.text(), more.where.text());
    const test::device_array<affine> result(1);
    gpukit::transform_then_reduce(gpukit::zip(maps.view(), more.view()), maps.view(), test::then{}, result.data(),
                                  test::compose_affines());
    const auto a = maps.values();
    const auto b = more.values();
    const auto y = maps.read();
    test::require_each(y.size(), [&](int64_t i) { return test::same_bits(y[i], test::then{}(a[i], b[i])); });
    REQUIRE(test::is_right(test::compose_affines(), result.at(0), test::all_of(y)));
  });
}
