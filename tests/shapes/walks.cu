// Properties of the plans, which need no GPU.
#include "../support/arrays.cuh"

#include <gpukit/detail/shapes/overlap.cuh>
#include <gpukit/detail/shapes/strip_walk.cuh>

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

using namespace gpukit::detail;
using test::offset_of;

namespace {

struct dice {
  std::mt19937_64 random{2027};

  index_t below(index_t n) { return static_cast<index_t>(random() % n); }

  shape any_shape(int rank, index_t longest) {
    shape s(rank);
    for (int d = 0; d < rank; ++d) s.extent[d] = 1 + below(d == rank - 1 ? longest : 4);
    return s;
  }

  /// Contiguous, padded or permuted, at any address that the alignment allows.
  array_info any_array(const shape& s, int element_bytes, int alignment) {
    array_info array =
        test::array_at(static_cast<std::uintptr_t>(4096 + alignment * below(32)), element_bytes, alignment, s);
    std::vector<int> order(s.rank);
    std::iota(order.rbegin(), order.rend(), 0);
    if (below(4) == 0) std::shuffle(order.begin(), order.end(), random);
    index_t stride = below(8) == 0 ? 2 * element_bytes : element_bytes;
    for (const int d : order) {
      array.stride[d] = stride;
      stride = stride * s.extent[d] + (below(2) == 0 ? alignment * below(20) : 0);
    }
    return array;
  }
};

std::multiset<index_t> covered_bytes(const array_info& array) {
  std::multiset<index_t> bytes;
  for (index_t i = 0; i < array.shape.size(); ++i) {
    for (int b = 0; b < array.element_bytes; ++b) bytes.insert(array.address + offset_of(array, i) + b);
  }
  return bytes;
}

template <class Walk, class Loose, class Vector>
void visit_all(const Walk& walk, Loose loose, Vector vector) {
  for (index_t i = 0; i < walk.loose; ++i) loose(walk.element(i));
  for (index_t i = 0; i < walk.vectors; ++i) vector(walk.vector(i));
}

template <int N, int Tall, class Loose, class Vector>
void visit_all(const strip_walk<N, 3, 3, Tall>& walk, Loose loose, Vector vector) {
  for (index_t i = 0; i < walk.loose_strips; ++i) {
    for (auto left = walk.loose_strip(i); left.size > 0; left.skip(1))
      loose(strided_cursor<1, aligned::element, 3>{left.top, {}});
  }
  for (index_t i = 0; i < walk.vector_strips; ++i) {
    for (auto left = walk.vector_strip(i); left.size > 0; left.skip(1)) vector(walk.vector_at(left.top));
  }
}

/// Every element once, at its own offsets; vectors aligned in the lead, and their wide reads inside the other array.
template <class Walk>
bool walks_well(const Walk& walk, const array_info (&arrays)[2]) {
  constexpr int n = Walk::vector_size;
  std::vector<int> visits(arrays[0].shape.size());
  const auto inside = covered_bytes(arrays[1]);
  bool well = true;
  const auto visit = [&](const auto& at) {
    for (int i = 0; i < at.size; ++i) {
      const index_t index = at.offset(0, 1) + i * at.step(0, 1);
      ++visits.at(index);
      for (int a = 0; a < 2; ++a) {
        const int bytes = arrays[a].element_bytes;
        well = well && at.offset(1 + a, bytes) + i * at.step(1 + a, bytes) == offset_of(arrays[a], index);
      }
    }
  };
  visit_all(walk, visit, [&](const auto& at) {
    visit(at);
    const int lead_bytes = arrays[0].element_bytes;
    well = well && (arrays[0].address + at.offset(1, lead_bytes)) % access_dividing(n * lead_bytes) == 0;
    const int bytes = arrays[1].element_bytes;
    const index_t width = access_dividing(n * bytes);
    const index_t first = arrays[1].address + at.offset(2, bytes);
    well = well && at.step(2, bytes) == bytes && inside.count(first / width * width) == 1 &&
           inside.count(ceil_div(first + n * bytes, width) * width - 1) == 1;
  });
  return well && std::all_of(visits.begin(), visits.end(), [](int count) { return count == 1; });
}

template <int N>
void check_walks(int lead_bytes, int lead_alignment, int other_bytes) {
  dice d;
  index_t vectors = 0;
  for (int trial = 0; trial < 300; ++trial) {
    CAPTURE(N, lead_bytes, other_bytes, trial);
    shape s = d.any_shape(1 + d.below(3), 100);
    if (trial % 10 == 0) s.extent[0] = 1 + d.below(300); // several groups of strips
    array_info arrays[2] = {d.any_array(s, lead_bytes, lead_alignment), d.any_array(s, other_bytes, other_bytes)};
    const auto walk = plan_row_walk<N, 3>(axes_of<3>(s, arrays, 2, true), arrays, 2, trial % 4 == 0);
    REQUIRE(walks_well(walk, arrays));
    vectors += walk.vectors;
    REQUIRE(
        walks_well(plan_strip_walk<N, 3, 2>(axes_of<3>(s, arrays, 2, true), arrays, 2, {3, 1 + trial % 4}), arrays));
    for (array_info& a : arrays) a = test::array_at(a.address, a.element_bytes, a.alignment, s);
    REQUIRE(walks_well(plan_flat_walk<N, 2>(s.size(), arrays), arrays));
  }
  CHECK(vectors > 100);
}

} // namespace

TEST_CASE("walks cover every element once and read nothing else") {
  check_walks<16>(1, 1, 1);
  check_walks<8>(2, 2, 1);
  check_walks<4>(1, 1, 4);
  check_walks<4>(12, 4, 4);
  check_walks<16>(3, 1, 1);
  check_walks<2>(8, 4, 2);
}

TEST_CASE("rows of a pitched matrix move in vectors, and a dense transposed one is a single row") {
  const shape s{100, 1000};
  const array_info padded = test::array_at(4096, 4, 4, s, {4096, 4});
  CHECK(plan_row_walk<4, 2>(axes_of<2>(s, &padded, 1, false), &padded, 1, false).loose == 0);
  const array_info transposed = test::array_at(4100, 4, 4, s, {4, 400});
  CHECK(plan_row_walk<4, 2>(axes_of<2>(s, &transposed, 1, false), &transposed, 1, false).loose == 4);
}

TEST_CASE("slices that are misaligned alike keep no margins") {
  const shape s{100, 100};
  const array_info alike[] = {test::array_at(4097, 1, 1, s, {131, 1}), test::array_at(65537, 1, 1, s, {147, 1})};
  CHECK(plan_row_walk<16, 2>(axes_of<3>(s, alike, 2, false), alike, 2, false).vectors == 500);
}

TEST_CASE("strip walks deal out each batch of either kind once") {
  dice d;
  for (int trial = 0; trial < 200; ++trial) {
    const shape s{1 + d.below(500), 1 + d.below(100)};
    const array_info array = d.any_array(s, 4, 4);
    const auto walk = plan_strip_walk<4, 2, 4>(axes_of<2>(s, &array, 1, false), &array, 1, {3, 2});
    const index_t of_loose = walk.loose_batches_before(walk.batches);
    REQUIRE((of_loose == ceil_div(walk.loose_strips, 3) && walk.batches - of_loose == ceil_div(walk.vector_strips, 3)));
  }
}

TEST_CASE("divisors agree with division") {
  dice d;
  for (int trial = 0; trial < 20000; ++trial) {
    const index_t by =
        std::max<index_t>(trial % 4 == 0 ? index_t{1} << d.below(63) : d.random() >> (1 + d.below(63)), 1);
    const index_t n = trial % 5 == 0 ? INT64_MAX - d.below(3) : static_cast<index_t>(d.random() >> (1 + d.below(63)));
    const auto wide = divisor<index_t>(by).divide(n);
    const int small_by = std::max(static_cast<int>(by & INT32_MAX), 1);
    const int small_n = static_cast<int>(n & INT32_MAX);
    if (wide.quotient != n / by || wide.remainder != n % by ||
        divisor<int>(small_by).divide(small_n).quotient != small_n / small_by) {
      FAIL(n << " / " << by);
    }
  }
  CHECK(divisor<int>(INT32_MAX).divide(INT32_MAX).quotient == 1);
}

TEST_CASE("overlaps agrees with comparing every byte") {
  dice d;
  int overlapping = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    CAPTURE(trial);
    array_info arrays[2];
    for (array_info& a : arrays) {
      a = test::array_at(4096 + d.below(60), static_cast<int>(1 + d.below(4)), 1, d.any_shape(d.below(4), 4));
      for (index_t& stride : a.stride) stride = d.below(40);
    }
    const auto a = covered_bytes(arrays[0]);
    const auto b = covered_bytes(arrays[1]);
    const bool shared = std::any_of(a.begin(), a.end(), [&](index_t byte) { return b.count(byte) > 0; });
    REQUIRE(overlaps(arrays[0], arrays[1]) == shared);
    REQUIRE(overlaps_itself(arrays[0]) == (std::adjacent_find(a.begin(), a.end()) != a.end()));
    overlapping += shared ? 1 : 0;
  }
  CHECK((overlapping > 300 && overlapping < 2700));
}

TEST_CASE("slices of a huge array overlap only if they share an index along every axis") {
  dice d;
  int apart = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    CAPTURE(trial);
    shape s(1 + d.below(4));
    for (int axis = 0; axis < s.rank; ++axis) s.extent[axis] = 12 + d.below(d.below(2) == 0 ? 20'000 : 50);
    const array_info whole = test::array_at(4096, 4, 4, s);
    array_info slices[] = {whole, whole};
    bool share = true;
    for (int axis = 0; axis < s.rank; ++axis) {
      std::vector<int> takers(s.extent[axis]);
      for (array_info& slice : slices) {
        const index_t first = d.below(d.below(4) == 0 ? s.extent[axis] : 4);
        const index_t step = 1 + d.below(6);
        const index_t most = ceil_div(s.extent[axis] - first, step);
        slice.shape.extent[axis] = d.below(2) == 0 ? most : 1 + d.below(most);
        slice.address += first * whole.stride[axis];
        slice.stride[axis] *= step;
        for (index_t i = 0; i < slice.shape.extent[axis]; ++i) ++takers[first + i * step];
      }
      share = share && std::count(takers.begin(), takers.end(), 2) > 0;
    }
    REQUIRE(overlaps(slices[0], slices[1]) == share);
    apart += share ? 0 : 1;
  }
  CHECK((apart > 300 && apart < 2700));
}

TEST_CASE("huge interleaved arrays are told apart") {
  CHECK_FALSE(
      overlaps(test::array_at(4096, 4, 4, {200'000, 8}, {256, 4}), test::array_at(4128, 4, 4, {200'000, 8}, {128, 4})));
  const shape s{1 << 20, 1 << 10};
  const array_info left = test::array_at(4096, 4, 4, s, {8192, 4});
  CHECK_FALSE(overlaps(left, test::array_at(4096 + 4096, 4, 4, s, {8192, 4})));
  CHECK(overlaps(left, test::array_at(4096 + 4092, 4, 4, s, {8192, 4})));
  CHECK_FALSE(overlaps(test::array_at(4096, 4, 4, s, {8192, 8}), test::array_at(4100, 4, 4, s, {8192, 8})));
}
