// The laws that let a kernel merge in any grouping, checked on the host.
#include "../support/reference.cuh"

#include <gpukit/moments.cuh>

#include <catch2/catch_template_test_macros.hpp>

namespace ops = gpukit::ops;

namespace {

template <class T>
bool same(T a, T b) {
  return std::isnan(test::exactly(a)) ? std::isnan(test::exactly(b)) : test::same_bits(a, b);
}

template <class T>
bool same(gpukit::arg_result<T> a, gpukit::arg_result<T> b) {
  return a.index == b.index && same(a.value, b.value);
}

bool same(gpukit::detail::sum_of_doubles a, gpukit::detail::sum_of_doubles b) {
  return same(static_cast<double>(a), static_cast<double>(b));
}

template <class T>
std::vector<T> awkward_values() {
  if constexpr (test::is_real<T>) {
    constexpr float infinity = std::numeric_limits<float>::infinity();
    return {T(-infinity), T(-1.F), T(-0.F), T(0.F), T(2.F), T(2.F), T(infinity), T(NAN), T(-NAN)};
  } else {
    return {std::numeric_limits<T>::min(), T(-1), 0, 1, 1, std::numeric_limits<T>::max()};
  }
}

template <class T, class Op>
void check_laws(Op generic) {
  const auto op = generic.template for_element<T>();
  std::vector<decltype(op.identity())> states;
  for (const T x : awkward_values<T>()) {
    if constexpr (gpukit::detail::reduction_t<Op, T>::uses_indices) {
      states.push_back(op.take(op.identity(), x, static_cast<std::int64_t>(states.size() * 5 % 11)));
    } else {
      states.push_back(op.take(op.identity(), x));
    }
  }
  for (const auto& a : states) {
    REQUIRE(same(op.merge(op.identity(), a), a));
    for (const auto& b : states) {
      REQUIRE(same(op.merge(a, b), op.merge(b, a)));
      for (const auto& c : states) REQUIRE(same(op.merge(op.merge(a, b), c), op.merge(a, op.merge(b, c))));
    }
  }
}

} // namespace

TEMPLATE_TEST_CASE("merges are associative and commutative, with an identity", "", std::int8_t, std::uint64_t, __half,
                   float, double) {
  check_laws<TestType>(ops::sum{});
  check_laws<TestType>(ops::min{});
  check_laws<TestType>(ops::max{});
  check_laws<TestType>(ops::argmin{});
  check_laws<TestType>(ops::argmax{});
  check_laws<TestType>(ops::skip_nan(ops::min{}));
  check_laws<TestType>(ops::skip_nan(ops::argmax{}));
}

TEST_CASE("plus wraps, and minimum and maximum order zeros and spread NaN") {
  CHECK(gpukit::plus{}(INT32_MAX, 1) == INT32_MIN);
  CHECK(std::signbit(gpukit::minimum{}(0.F, -0.F)));
  CHECK_FALSE(std::signbit(gpukit::maximum{}(-0., 0.)));
  CHECK(std::isnan(gpukit::minimum{}(1.F, NAN)));
  CHECK(std::isnan(gpukit::maximum{}(NAN, 1.F)));
}

TEST_CASE("moments merge to the same result in any grouping") {
  const auto op = ops::moments{}.for_element<double>();
  for (const int group : {1, 7, 1000}) {
    auto total = op.identity();
    for (int first = 0; first < 1000; first += group) {
      auto part = op.identity();
      for (int i = first; i < std::min(first + group, 1000); ++i) part = op.take(part, 1e15 + i);
      total = op.merge(total, part);
    }
    const gpukit::moments_result result = op.result(total);
    CHECK(result.count == 1000);
    CHECK(result.mean == 1e15 + 499.5);
    CHECK(std::abs(result.variance() - (1e6 - 1) / 12) < 1e-8);
  }
  CHECK(op.result(op.merge(op.take(op.identity(), INFINITY), op.take(op.identity(), 1))).mean == INFINITY);
}
