// The exact sum's arithmetic against MPFR's, with no GPU.
#include "../support/exact.cuh"
#include "../support/reference.cuh"

#include <catch2/catch_template_test_macros.hpp>
#include <mpfr.h>

using test::host_array;

namespace {

/// Wide enough that no addition here rounds.
class exact_number {
public:
  exact_number() {
    mpfr_init2(value_, 2300);
    mpfr_set_zero(value_, 1);
  }
  ~exact_number() { mpfr_clear(value_); }
  exact_number(const exact_number&) = delete;
  exact_number& operator=(const exact_number&) = delete;

  void add(double x) { mpfr_add_d(value_, value_, x, MPFR_RNDN); }
  void multiply(unsigned long by) { mpfr_mul_ui(value_, value_, by, MPFR_RNDN); }

  template <class Real>
  bool rounds_to(Real result) const {
    const Real rounded = sizeof(Real) == 4 ? mpfr_get_flt(value_, MPFR_RNDN) : mpfr_get_d(value_, MPFR_RNDN);
    return std::isnan(rounded) ? std::isnan(result) : test::same_bits(result, rounded);
  }

private:
  mpfr_t value_;
};

/// Whole, and as two states merged.
template <class T>
bool agrees(const host_array<T>& values) {
  exact_number sum;
  for (const T x : values) sum.add(static_cast<double>(test::exactly(x)));
  const std::int64_t half = values.size() / 2;
  const auto merged =
      test::exact_state(values.data(), half) + test::exact_state(values.data() + half, values.size() - half);
  return sum.rounds_to(test::serial_exact_sum(values)) && sum.rounds_to(merged.rounded());
}

} // namespace

TEMPLATE_TEST_CASE("exact sums round as MPFR's, through cancellation across every exponent", "", __half, __nv_bfloat16,
                   float, double) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    CAPTURE(trial);
    const std::int64_t size = trial % 200 == 0 ? 40000 : 1 + random() % 40; // the long ones carry on the way
    auto values = test::cancelling_values<TestType>(size, 1 << random() % 12, random);
    std::shuffle(values.begin(), values.end(), random);
    REQUIRE(agrees(values));
  }
}

TEMPLATE_TEST_CASE("exact sums round ties to even at every exponent", "", float, double) {
  using limits = std::numeric_limits<TestType>;
  constexpr TestType tiny = limits::denorm_min();
  for (int exponent = limits::min_exponent; exponent < limits::max_exponent; ++exponent) {
    for (const TestType sign : {-1, 1}) {
      const TestType half_ulp = std::ldexp(sign, exponent - limits::digits);
      for (const TestType mantissa : {TestType{1}, 1 + limits::epsilon(), 2 - limits::epsilon()}) {
        const TestType x = std::ldexp(sign * mantissa, exponent);
        CAPTURE(x);
        REQUIRE((agrees<TestType>({x, half_ulp}) && agrees<TestType>({x, half_ulp, tiny}) &&
                 agrees<TestType>({x, half_ulp, -tiny})));
      }
    }
  }
}

TEMPLATE_TEST_CASE("exact sums overflow only in their last rounding", "", float, double) {
  using limits = std::numeric_limits<TestType>;
  constexpr TestType most = limits::max();
  constexpr TestType infinity = limits::infinity();
  CHECK(test::serial_exact_sum<TestType>({most, most, most, -most, -most}) == most);
  CHECK(test::serial_exact_sum<TestType>({-most, -most}) == -infinity);
  CHECK(agrees<TestType>({infinity, -most}));
  CHECK(agrees<TestType>({infinity, -infinity}));
  CHECK(agrees<TestType>({1, limits::quiet_NaN()}));
  CHECK(agrees<TestType>({-limits::quiet_NaN(), 1, -infinity}));
  CHECK(test::same_bits(test::serial_exact_sum<TestType>({-1, 1, -TestType{0}}), TestType{0}));
}

TEMPLATE_TEST_CASE("exact sums hold far more than 2^31 terms with full mantissas", "", float, double) {
  using limits = std::numeric_limits<TestType>;
  // At every alignment to the digits, a long run tests the carries, and doubling its state tests the rest.
  for (int exponent = 0; exponent < 53; ++exponent) {
    for (const TestType x : {std::ldexp(2 - limits::epsilon(), exponent), -std::ldexp(limits::max(), -exponent)}) {
      const std::vector<TestType> terms(50001, x);
      auto state = test::exact_state(terms.data(), 50001);
      exact_number sum;
      sum.add(x);
      sum.multiply(50001);
      for (int doublings = 0; doublings < 46; ++doublings, state = state + state, sum.multiply(2)) {
        if (!sum.rounds_to(state.rounded())) FAIL(x << " after " << doublings << " doublings");
      }
      CHECK(sum.rounds_to(state.rounded()));
    }
  }
}
