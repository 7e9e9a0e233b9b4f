// In-place transposes of 512 MiB to 1.5 GiB beside a copy.
#include "support/draw.cuh"
#include "support/pool.cuh"

#include <gpukit/transpose.cuh>

namespace bench {
namespace {

template <class T>
void add_case(const std::string& group, std::int64_t rows, std::int64_t cols) {
  const std::int64_t size = rows * cols;
  const std::string name = group + "/" + type_text<T>() + " " + std::to_string(rows) + "x" + std::to_string(cols);
  add_race(name, clock::stream, ceiling::copy, 2 * size * sizeof(T), [=](const race& race) {
    const pool<T> matrix(size);
    const pool<T> expected(size);
    const auto ours = [&](int call) { gpukit::transpose_in_place(gpukit::view(matrix[call], rows, cols), stream()); };
    gpukit::transpose(gpukit::view(matrix[0], rows, cols), gpukit::view(expected[0], cols, rows), stream());
    ours(0);
    require(same_bytes(matrix[0], expected[0], size * sizeof(T)));
    race.run({{"gpukit", ours}});
  });
}

template <class T>
void add_element_type(int rectangles) {
  const auto some_size = [&] { return log_between(512 * MiB, 1536 * MiB) / std::int64_t{sizeof(T)}; };
  const auto root = [](std::int64_t size) { return std::llround(std::ceil(std::sqrt(size))); };

  for (int i = 0; i < 3; ++i) {
    const std::int64_t side = root(some_size());
    add_case<T>("in place square", (side + 63) / 64 * 64, (side + 63) / 64 * 64);
    add_case<T>("in place square", side | 1, side | 1);
  }
  for (int i = 0; i < rectangles; ++i) {
    // In turn: skinny, sides with a common factor, and any sides, which are mostly coprime.
    const std::int64_t size = some_size();
    const std::int64_t factor = i % 3 == 1 ? log_between(2, 512) : 1;
    const std::int64_t narrow = (i % 3 == 0 ? log_between(2, 128) : log_between(512, root(size))) / factor * factor;
    const std::int64_t wide = (size / narrow / factor + 1) * factor;
    add_case<T>("in place rectangle", i % 2 == 0 ? narrow : wide, i % 2 == 0 ? wide : narrow);
  }
}

template <class T>
void draw_cases() {
  for (int i = 0; i < 3; ++i) {
    const std::int64_t size = any_bytes<T>(4 * GiB) / sizeof(T);
    const std::int64_t rows = log_between(1, size);
    add_case<T>("in place", rows, size / rows);
  }
}

} // namespace

void add_races() {
  add_element_type<float>(50);
  add_element_type<double>(50);
  add_element_type<std::uint8_t>(12);
  add_element_type<std::uint16_t>(12);
}

void draw_races() {
  draw_cases<std::uint8_t>();
  draw_cases<std::uint16_t>();
  draw_cases<float>();
  draw_cases<double>();
}

} // namespace bench
