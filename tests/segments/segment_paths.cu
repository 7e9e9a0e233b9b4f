// How rows and segment ends are shared among stretches, on the host.
#include "../support/cuts.cuh"

#include <gpukit/segments.cuh>

using gpukit::detail::path_cut;
using std::int64_t;

namespace {

/// What the lanes of a warp do at once.
struct count_in_turn {
  template <class Test>
  __host__ __device__ int operator()(Test holds) const {
    int count = 0;
    for (int i = 0; i < gpukit::detail::segment_path<std::int64_t>::probes; ++i) count += holds(i) ? 1 : 0;
    return count;
  }
};

struct drawn_path {
  std::vector<int64_t> offsets;
  int64_t rows;
  gpukit::detail::segment_list<int64_t> list;

  drawn_path(std::vector<int64_t> given, int64_t all_rows, test::dice& d)
      : offsets(std::move(given)), rows(all_rows), list{offsets.data(),
                                                        sizeof(int64_t),
                                                        static_cast<int64_t>(offsets.size()) - 1,
                                                        static_cast<std::uint64_t>(rows),
                                                        static_cast<int>(d.log_between(1, 20)),
                                                        static_cast<int>(d.pick({1, 32, 1024})),
                                                        static_cast<int>(d.log_between(1, 500))} {}

  [[nodiscard]] std::vector<path_cut> cuts() const {
    const gpukit::detail::segment_path path(list);
    std::vector<path_cut> all;
    for (int stretch = 0; stretch <= list.stretches; ++stretch) all.push_back(path.cut(stretch, count_in_turn{}));
    return all;
  }
};

} // namespace

TEST_CASE("stretches cover each row and segment once, in equal shares") {
  test::for_each_draw(300, [](test::dice& d) {
    const int64_t first = d.below(2) * d.below(1000);
    const int64_t total = d.log_between(1, d.one_in(4) ? 1e11 : 1e6);
    const drawn_path drawn(test::any_offsets(first, total, 20'000, d), first + total + d.below(10), d);
    const gpukit::detail::segment_path path(drawn.list);
    const auto cuts = drawn.cuts();
    REQUIRE((cuts.front().segment == 0 && cuts.front().row == first && !cuts.front().splits_segment));
    REQUIRE((cuts.back().segment == drawn.list.count && cuts.back().row == drawn.offsets.back()));

    test::require_each(drawn.list.stretches, [&](int64_t i) {
      const path_cut begin = cuts[i];
      const path_cut end = cuts[i + 1];
      const int64_t work = end.row - begin.row + (end.segment - begin.segment) * drawn.list.end_weight;
      const bool is_even = work <= path.most_rows() + drawn.list.end_weight && end.row - begin.row <= path.most_rows();
      if (begin.row > end.row || begin.segment > end.segment || !is_even) return false;
      if (!end.splits_segment) return end.row == drawn.offsets[end.segment];

      // The stretches that a finish waits for are exactly those that the cuts give a part.
      const auto range = path.stretches_of(end.segment);
      const auto splits = [&](int cut) { return cuts[cut].splits_segment && cuts[cut].segment == end.segment; };
      return drawn.offsets[end.segment] <= end.row && end.row <= drawn.offsets[end.segment + 1] &&
             !splits(range.first) && splits(range.first + 1) && splits(range.last) && !splits(range.last + 1);
    });
  });
}

TEST_CASE("with any offsets, cuts stay within the rows and go through the segments in order") {
  test::for_each_draw(300, [](test::dice& d) {
    std::vector<int64_t> offsets = test::any_offsets(0, 100'000, 5000, d);
    const auto size = static_cast<int64_t>(offsets.size());
    for (int64_t bad = d.log_between(1, size); bad > 0; --bad)
      offsets[d.below(size)] = d.one_in(2) ? d.below(100'000) : static_cast<int64_t>(d.random());
    const drawn_path drawn(offsets, 100'000, d);
    const auto cuts = drawn.cuts();
    REQUIRE((cuts.front().segment == 0 && cuts.back().segment == size - 1));
    test::require_each(drawn.list.stretches, [&](int64_t i) {
      return cuts[i].segment <= cuts[i + 1].segment && cuts[i].row >= 0 && cuts[i].row <= drawn.rows;
    });
  });
}
