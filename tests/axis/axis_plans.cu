// The plans for reductions along axes, without a GPU.
#include "../support/arrays.cuh"

#include <gpukit/reduce.cuh>

#include <catch2/catch_test_macros.hpp>

#include <random>

using namespace gpukit::detail;

namespace {

constexpr int threads = 64;
constexpr int vector_size = 4;

/// Contiguous floats, reduced along the axes in the mask.
struct request {
  cuda::std::array<array_info, 2> arrays;
  const array_info& in = arrays[0];
  axis_problem<1> problem;

  request(const shape& s, unsigned mask, int offset, bool in_order = false)
      : arrays{test::array_at(4096 + 4 * offset, 4, 4, s), test::array_at(1 << 30, 4, 4, selected(s, ~mask))},
        problem(s, arrays.data(), mask, {false, true, in_order}) {}
};

/// How often the blocks of a plan take each element, by the rules that its header gives.
std::vector<int> times_taken(const columns_plan<vector_size, 1, 4>& plan, bool in_order) {
  std::vector<int> times(plan.size);
  for (int block = 0; block < plan.blocks; ++block) {
    const auto panel = plan.panel(block);
    const int last_band = std::min((panel.split + 1) * plan.bands_each, plan.bands);
    for (int slot = 0; slot < plan.threads * vector_size; ++slot) {
      const auto [matrix, thread] = plan.matrix_threads.divide(slot / vector_size);
      const auto [phase, in_row] = plan.phase_pitch.divide(thread * vector_size + slot % vector_size);
      if (matrix >= panel.matrices || phase >= plan.phases || in_row >= panel.columns * plan.depth.value()) continue;
      for (int band = panel.split * plan.bands_each; band < last_band; ++band) {
        const auto [outer, row_band] = plan.row_bands.divide(band);
        const index_t top = plan.outer_rows(outer, plan.matrix_origins(panel.first_matrix + matrix)).of[index_operand] +
                            panel.first_column * plan.depth.value() + in_row;
        const index_t first = row_band * plan.band_rows + phase * plan.phase_rows;
        const index_t end = in_order ? first + plan.phase_rows : (row_band + 1) * plan.band_rows;
        for (index_t row = first; row < std::min(end, plan.row.extent); row += plan.step_rows.value()) {
          ++times.at(top + row * plan.row.stride[index_operand]);
        }
      }
    }
  }
  return times;
}

shape any_shape(std::mt19937& random) {
  shape s(4);
  for (int d = 0; d < 4; ++d) s.extent[d] = 1 + random() % 7;
  s.extent[random() % 4] = 1 + random() % 700;
  return s;
}

} // namespace

TEST_CASE("column plans take every element once, within their threads and tickets") {
  std::mt19937 random(1);
  int planned = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    CAPTURE(trial);
    const bool in_order = trial % 4 == 0;
    const request r(any_shape(random), random() % 16, 0, in_order);
    if (!columns_plan<vector_size, 1, 4>::suits(r.problem, threads)) continue;
    const columns_plan<vector_size, 1, 4> plan(r.problem, {threads, 2, 5, 3, 8, 64});
    const std::vector<int> times = times_taken(plan, in_order);
    REQUIRE(std::count(times.begin(), times.end(), 1) == plan.size);
    REQUIRE(plan.threads <= threads);
    REQUIRE((plan.splits.value() == 1 || plan.blocks <= 64));
    ++planned;
  }
  CHECK(planned > 400);
}

TEST_CASE("an axis of stride 0 is cut into tiles like any other") {
  for (const index_t repeats : {index_t{1} << 20, index_t{1'000'000'000}, index_t{INT32_MAX}}) {
    shape s(2);
    s.extent[0] = repeats;
    s.extent[1] = 3;
    request r(s, 1, 0);
    r.arrays[0].stride[0] = 0;
    const axis_problem<1> problem(s, r.arrays.data(), 1, {false, false, false});
    tiled_fold_plan<1, 3> plan;
    REQUIRE(tiled_fold_planner<1, 3>(problem, {threads, 8, 132, 4, 8, 1024}).plan(plan, 32 << 10));
    CHECK(plan.line.extent < 1 << 16);
    CHECK(plan.splits > 100);
  }
}

TEST_CASE("row plans take every element once, for its own result and with its own place") {
  std::mt19937 random(3);
  for (int trial = 0; trial < 500; ++trial) {
    CAPTURE(trial);
    const request r(any_shape(random), random() % 16, trial % 4, trial % 3 == 0);
    using problem = axis_problem<1>;
    const rows_plan<vector_size, 1, 4, 4> plan(r.problem, {threads, 2, 5, 3, 8, 64});
    const index_t each = r.problem.reduced.size();
    std::vector<int> by_address(r.in.shape.size());
    std::vector<int> by_place(r.in.shape.size());
    for (index_t result = 0; result < plan.results; ++result) {
      const auto take = [&](const auto& at) {
        for (int i = 0; i < at.size; ++i) {
          const auto offset = [&](int operand) { return at.offset(operand, 0) + i * at.step(operand, 0); };
          ++by_address.at(offset(lead_operand) / 4);
          ++by_place.at(offset(problem::out_operand) / 4 * each + offset(problem::reduced_index_operand));
        }
      };
      for (index_t i = 0; i < plan.walk.vectors; ++i) take(plan.walk.vector(i, plan.origins(result)));
      for (index_t i = 0; i < plan.walk.loose; ++i) take(plan.walk.element(i, plan.origins(result)));
    }
    REQUIRE(std::count(by_address.begin(), by_address.end(), 1) == r.in.shape.size());
    REQUIRE(by_place == by_address);
    REQUIRE(plan.blocks * (threads >> plan.member_bits) >= plan.results * plan.splits.value());
    REQUIRE((plan.splits.value() == 1 || plan.blocks <= 64));
  }
}
