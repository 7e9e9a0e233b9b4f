#include "../support/gpu.cuh"

std::int64_t sum_built_for_80(const int* values, std::int64_t count);
std::int64_t sum_built_for_90(const int* values, std::int64_t count);

TEST_CASE("two shared libraries for different architectures each sum", "[gpu]") {
  test::require_gpu();
  if (gpukit::current_device().cc_major < 9) SKIP("this GPU cannot run code for sm_90");
  const auto few = test::on_device({1, 2, 3});
  test::host_array<int> ones(1 << 20);
  std::fill(ones.begin(), ones.end(), 1);
  const test::device_array<int> many(ones);
  for (const auto sum : {sum_built_for_80, sum_built_for_90, sum_built_for_80}) {
    CHECK(sum(few.data(), few.size()) == 6);
    CHECK(sum(many.data(), many.size()) == many.size());
  }
}
