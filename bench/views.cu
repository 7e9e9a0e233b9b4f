// Every kind of call on strided views: with gaps after their rows, with their axes in another order, or dense after
// all. The bytes that must move are the whole sectors that a view touches.
#include "support/agree.cuh"
#include "support/draw.cuh"
#include "support/pool.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/minmax.cuh>
#include <gpukit/transpose.cuh>

#include <numeric>

namespace bench {
namespace {

using gpukit::view;
using std::int64_t;
namespace ops = gpukit::ops;

/// A matrix whose rows start `pitch` elements apart.
template <class T>
struct matrix {
  int64_t rows;
  int64_t columns;
  int64_t pitch;

  static matrix filling(int64_t bytes, int64_t columns, int64_t pitch) {
    return {bytes / int64_t{sizeof(T)} / pitch + 1, columns, pitch};
  }

  /// A third each: dense, padded to 256 bytes, and a slice of a wider matrix.
  static matrix any() {
    const int64_t size = any_bytes<T>() / sizeof(T);
    const int64_t columns = log_between(1, std::sqrt(size) * 4);
    const int64_t line = 256 / sizeof(T);
    const int64_t pitches[] = {columns, (columns / line + 1) * line, columns + log_between(1, columns)};
    return filling(size * sizeof(T), columns, pitches[between(0, 2)]);
  }

  [[nodiscard]] int64_t span() const { return rows * pitch; }
  [[nodiscard]] int64_t last() const { return span() - pitch + columns - 1; }
  [[nodiscard]] auto of(T* data) const { return gpukit::strided<2>(data, {rows, columns}, {pitch, 1}); }
  [[nodiscard]] auto transposed(T* data) const { return gpukit::strided<2>(data, {columns, rows}, {1, pitch}); }

  [[nodiscard]] int64_t bytes() const {
    const int64_t grain = std::gcd<int64_t>(pitch * sizeof(T), 32); // of the rows' starts
    return rows * std::min<int64_t>((columns * sizeof(T) + grain - 1) / grain * grain + 32 - grain, pitch * sizeof(T));
  }

  [[nodiscard]] std::string text() const {
    return type_text<T>() + " " + std::to_string(rows) + " rows of " + std::to_string(columns) + " in " +
           std::to_string(pitch);
  }
};

template <class T>
void race_add(matrix<T> m) {
  add_race("strided add/" + m.text(), clock::stream, ceiling::copy, 3 * m.bytes(), [=](const race& r) {
    const pool<T> a(m.span());
    const pool<T> b(m.span());
    const pool<T> out(m.span());
    const auto ours = [&](int i) { gpukit::add(m.of(a[i]), m.of(b[i]), m.of(out[i]), stream()); };
    ours(0);
    require(download(out[0] + m.last()) == gpukit::plus{}(download(a[0] + m.last()), download(b[0] + m.last())));
    r.run({{"gpukit", ours}});
  });
}

/// Both write a dense matrix with the columns as its rows.
template <class T>
void race_turning(matrix<T> m) {
  const int64_t n = m.rows * m.columns;
  add_race(
      "strided transpose/" + m.text(), clock::stream, ceiling::copy, m.bytes() + n * sizeof(T), [=](const race& r) {
        const pool<T> in(m.span());
        const pool<T> out(n);
        const auto ours = [&](int i) { gpukit::transpose(m.of(in[i]), view(out[i], m.columns, m.rows), stream()); };
        ours(0);
        require(download(out[0] + n - m.rows) == download(in[0] + m.columns - 1));
        r.run({{"gpukit", ours}});
      });
  add_race("add with a transposed input/" + m.text(), clock::stream, ceiling::copy, m.bytes() + 2 * n * sizeof(T),
           [=](const race& r) {
             const pool<T> a(m.span());
             const pool<T> b(n);
             const pool<T> out(n);
             const auto dense = [=](T* data) { return matrix<T>{m.columns, m.rows, m.rows}.of(data); };
             const auto ours = [&](int i) { gpukit::add(m.transposed(a[i]), dense(b[i]), dense(out[i]), stream()); };
             ours(0);
             require(download(out[0] + n - m.rows) ==
                     gpukit::plus{}(download(a[0] + m.columns - 1), download(b[0] + n - m.rows)));
             r.run({{"gpukit", ours}});
           });
}

/// Along one axis, or with -1 the whole. The last result is checked against the reduction of a dense copy.
template <class Op, class T>
void race_reduce(const std::string& op, matrix<T> m, int axis) {
  using result = gpukit::result_t<Op, T>;
  const char* const groups[] = {"strided whole, ", "strided columns, ", "strided rows, "};
  const matrix<T> part{axis == 1 ? 1 : m.rows, axis == 0 ? 1 : m.columns, m.pitch};
  const int64_t each = part.rows * part.columns;
  const int64_t results = m.rows * m.columns / each;
  add_race(groups[1 + axis] + op + "/" + m.text(), clock::stream, ceiling::read, m.bytes() + results * sizeof(result),
           [=](const race& r) {
             const pool<T> in(m.span());
             const device_memory memory = allocate(results * sizeof(result));
             auto* const out = reinterpret_cast<result*>(memory.get());
             const auto ours = [&](int i) {
               if (axis < 0) gpukit::reduce_into(m.of(in[i]), out, Op{}, stream());
               if (axis >= 0) gpukit::reduce_axis(m.of(in[i]), axis, view(out, results), Op{}, stream());
             };
             ours(0);
             const pool<T> dense(each);
             gpukit::permute(part.of(in[0] + m.last() - part.last()), view(dense[0], part.rows, part.columns), {0, 1},
                             stream());
             require(agree(download(out + results - 1), gpukit::reduce(view(dense[0], each), Op{}, stream()), each));
             r.run({{"gpukit", ours}});
           });
}

template <class Draw>
void race_calls(Draw next_matrix) {
  race_add(next_matrix());
  race_turning(next_matrix());
  for (const int axis : {-1, 0, 1}) {
    race_reduce<ops::sum>("sum", next_matrix(), axis);
    race_reduce<ops::argmax>("argmax", next_matrix(), axis);
  }
}

template <class T>
void race_type() {
  for (const auto& [columns, pitch] : {std::pair{4096, 4096}, {4001, 4099}, {250, 256}, {100, 131}, {17, 17}, {3, 4}}) {
    race_calls([m = matrix<T>::filling(GiB / 2, columns, pitch)] { return m; });
  }
}

} // namespace

void add_races() {
  race_type<std::uint8_t>();
  race_type<float>();
}

void draw_races() {
  race_calls(matrix<std::uint8_t>::any);
  race_calls(matrix<__half>::any);
  race_calls(matrix<float>::any);
}

} // namespace bench
