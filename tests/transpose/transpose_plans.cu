// Runs the plans of the transposes on the host, moving addresses in place of data.
#include "../support/arrays.cuh"

#include <gpukit/detail/transpose/in_place_plan.cuh>

#include <catch2/catch_test_macros.hpp>

#include <numeric>
#include <random>
#include <set>

namespace {

using namespace gpukit::detail;

constexpr std::uintptr_t in_base = 1 << 20;
constexpr std::uintptr_t out_base = std::uintptr_t{1} << 40;
constexpr index_t untouched = -1;

/// For each byte of the output's span, the byte of the input's span that it gets.
using byte_sources = std::vector<index_t>;

struct permutation {
  array_info in;
  array_info out;
  int order[max_permuted_rank];

  [[nodiscard]] word_move move() const { return plan_move(in, out, order); }

  /// From the definition, with no help from the planner.
  [[nodiscard]] byte_sources expected() const {
    byte_sources sources(out.span_bytes(), untouched);
    for (index_t i = 0; i < out.shape.size(); ++i) {
      index_t from = 0;
      index_t to = 0;
      for (index_t rest = i, d = out.shape.rank - 1; d >= 0; rest /= out.shape.extent[d--]) {
        from += rest % out.shape.extent[d] * in.stride[order[d]];
        to += rest % out.shape.extent[d] * out.stride[d];
      }
      std::iota(sources.begin() + to, sources.begin() + to + in.element_bytes, from);
    }
    return sources;
  }
};

permutation contiguous(int element_bytes, const shape& s, std::initializer_list<int> order, int out_offset = 0) {
  permutation p{test::array_at(in_base, element_bytes, 1, s), {}, {}};
  std::copy(order.begin(), order.end(), p.order);
  shape permuted(s.rank);
  for (int d = 0; d < s.rank; ++d) permuted.extent[d] = s.extent[p.order[d]];
  p.out = test::array_at(out_base + out_offset, element_bytes, 1, permuted);
  return p;
}

permutation random_permutation(std::mt19937& random) {
  constexpr int sizes[] = {1, 2, 3, 4, 6, 8, 12, 16};
  const int bytes = sizes[random() % 8];
  const int alignment = bytes & -bytes;
  const auto rank = static_cast<int>(1 + random() % max_permuted_rank);
  const auto some_array = [&](std::uintptr_t base, const shape& s) {
    array_info array = test::array_at(base + (random() % 2 == 0 ? 0 : random() % 32 * alignment), bytes, alignment, s);
    const auto gap_axis = static_cast<int>(random() % (3 * rank));
    index_t stride = bytes;
    for (int d = rank - 1; d >= 0; --d) {
      array.stride[d] = stride + (d == gap_axis ? random() % 5 * alignment : 0);
      stride = array.stride[d] * s.extent[d];
    }
    return array;
  };
  permutation p{};
  std::iota(p.order, p.order + rank, 0);
  std::shuffle(p.order, p.order + rank, random);
  shape from(rank);
  shape to(rank);
  for (int d = 0; d < rank; ++d) from.extent[d] = 1 + random() % static_cast<int>(2 * std::pow(5000, 1.0 / rank));
  for (int d = 0; d < rank; ++d) to.extent[d] = from.extent[p.order[d]];
  p.in = some_array(in_base, from);
  p.out = some_array(out_base, to);
  return p;
}

template <class Visit>
void for_each_word(const word_move& move, Visit visit) {
  const array_info from = words_of(move, reading, move.axes.rank);
  const array_info to = words_of(move, writing, move.axes.rank);
  for (index_t i = 0; i < from.shape.size(); ++i) {
    visit(from.address + test::offset_of(from, i), to.address + test::offset_of(to, i));
  }
}

void require(bool holds, const char* what) {
  if (!holds) FAIL(what); // far quicker than an assertion that Catch2 counts
}

/// A matrix and its scratch, in which each byte holds the place where it began.
class in_place_simulation {
public:
  in_place_simulation(index_t rows, index_t cols, int element_bytes, int offset, index_t budget)
      : matrix_address_(in_base + offset), matrix_(rows * cols * element_bytes) {
    std::iota(matrix_.begin(), matrix_.end(), 0);
    const in_place_plan plan(matrix_address_, rows, cols, element_bytes, budget);
    require(plan.scratch_bytes() <= budget, "scratch exceeds its budget");
    scratch_.assign(plan.scratch_bytes(), untouched);
    const in_place_steps steps = plan.steps(out_base);
    for (const in_place_copy& copy : steps.before) run(copy.as_move(element_bytes));
    follow(steps.cycles);
    for (const in_place_copy& copy : steps.after) run(copy.as_move(element_bytes));
    in_bands_ = steps.before.size() > 1;
  }

  [[nodiscard]] const byte_sources& matrix() const { return matrix_; }
  [[nodiscard]] bool in_bands() const { return in_bands_; }

private:
  index_t& at(std::uintptr_t address) {
    return address >= out_base ? scratch_.at(address - out_base) : matrix_.at(address - matrix_address_);
  }

  /// Writing over all targets first spoils any source that is also a target.
  void run(const word_move& move) {
    for (const bool spoil : {true, false}) {
      for_each_word(move, [&](std::uintptr_t from, std::uintptr_t to) {
        for (int byte = 0; byte < move.word_bytes; ++byte) at(to + byte) = spoil ? untouched : at(from + byte);
      });
    }
  }

  void follow(const block_cycles& cycles) {
    for (index_t leader = 0; leader < cycles.blocks(); ++leader) {
      if (!cycles.leads_cycle(leader)) continue;
      for (index_t hole = leader, next = cycles.source(hole); next != leader; hole = next, next = cycles.source(hole)) {
        for (int byte = 0; byte < cycles.block_bytes; ++byte) {
          std::swap(at(cycles.address(hole) + byte), at(cycles.address(next) + byte));
        }
      }
    }
  }

  std::uintptr_t matrix_address_;
  byte_sources matrix_;
  byte_sources scratch_;
  bool in_bands_ = false;
};

} // namespace

TEST_CASE("a move drops unit axes, merges neighbours and widens its word", "[transpose]") {
  const word_move heads = contiguous(2, {3, 1, 100, 12, 64}, {1, 0, 3, 2, 4}).move();
  CHECK((heads.word_bytes == 16 && heads.axes.rank == 4));
  const word_move images = contiguous(1, {8, 20, 30, 3}, {0, 3, 1, 2}).move();
  CHECK((images.word_bytes == 1 && images.axes.rank == 3));
  CHECK(contiguous(12, {5, 7}, {1, 0}).move().word_bytes == 4);
  CHECK(contiguous(16, {5, 7}, {1, 0}, 2).move().word_bytes == 2);
}

TEST_CASE("moves write each byte once, from the right place", "[transpose]") {
  std::mt19937 random(1);
  constexpr int trials = 1500;
  for (int trial = 0; trial < trials; ++trial) {
    CAPTURE(trial);
    const permutation p = random_permutation(random);
    const word_move move = p.move();
    const byte_sources expected = p.expected();

    byte_sources gathered(expected.size(), untouched);
    for_each_word(move, [&](std::uintptr_t from, std::uintptr_t to) {
      require((from | to) % move.word_bytes == 0, "a word is not aligned");
      for (int byte = 0; byte < move.word_bytes; ++byte) {
        gathered.at(to - p.out.address + byte) = from - p.in.address + byte;
      }
    });
    REQUIRE((gathered == expected));
  }
}

TEST_CASE("the pairs of a square cover its upper triangle once", "[transpose]") {
  for (index_t side = 1; side <= 64; ++side) {
    const tile_pairs pairs(side);
    std::set<std::pair<index_t, index_t>> seen;
    for (index_t i = 0; i < pairs.count(); ++i) {
      const auto [row, col] = pairs[i];
      if (row < 0) continue;
      require(row <= col && col < side, "a pair is outside the triangle");
      require(seen.emplace(row, col).second, "a pair comes twice");
    }
    CHECK(static_cast<index_t>(seen.size()) == side * (side + 1) / 2);
  }
}

TEST_CASE("the in-place steps transpose every shape up to 64 x 64", "[transpose]") {
  std::mt19937 random(2);
  int in_bands = 0;
  for (index_t rows = 1; rows <= 64; ++rows) {
    for (index_t cols = 1; cols <= 64; ++cols) {
      for (const int share : {1, 3, 16}) {
        const auto bytes = static_cast<int>(1 + random() % 4);
        CAPTURE(rows, cols, share, bytes);
        const in_place_simulation done(rows, cols, bytes, static_cast<int>(random() % 3),
                                       rows * cols * bytes / share + 1);
        REQUIRE((done.matrix() == contiguous(bytes, {rows, cols}, {1, 0}).expected()));
        in_bands += static_cast<int>(done.in_bands());
      }
    }
  }
  CHECK(in_bands > 64 * 64);
}

TEST_CASE("large matrices move in place in few launches and large blocks", "[transpose]") {
  std::mt19937 random(3);
  for (int trial = 0; trial < 2000; ++trial) {
    const auto bytes = static_cast<int>(1 + random() % 16);
    const auto size = static_cast<index_t>(std::exp2(26.1 + 0.01 * (random() % 1100))) / bytes;
    const auto cols = static_cast<index_t>(2 * std::pow(size / 4, 0.001 * (random() % 1000)));
    const index_t rows = size / cols + 1;
    CAPTURE(rows, cols, bytes);
    const in_place_plan plan(in_base + trial % 32, rows, cols, bytes, in_place_scratch_budget(rows * cols * bytes));
    REQUIRE(plan.scratch_bytes() <= std::max<index_t>(64 << 20, rows * cols * bytes / 16));
    const in_place_steps steps = plan.steps(out_base);
    REQUIRE(steps.before.size() + steps.after.size() <= 120);
    REQUIRE(steps.cycles.block_bytes >= 256 * 1024);
  }
}
