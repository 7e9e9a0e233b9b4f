// Runs tiled plans on the host, moving addresses in place of data, and checks every access.
#ifdef __NVCC__
#pragma nv_diag_suppress 20011, 20013, 20014 // the plans call host code here, and are never run on the GPU
#endif

#include "../support/arrays.cuh"
#include "../support/drawn_source.cuh"

#include <gpukit/elementwise.cuh>

#include <map>

using namespace gpukit::detail;
using test::dice;

namespace {

constexpr int arrays = 3; // an output, an input and a broadcast
using plan_type = tiled_plan<arrays, test::drawn_rank>;

void require(bool holds, const char* what) {
  if (!holds) FAIL(what); // far quicker than an assertion that Catch2 counts
}

array_info placed(const test::layout<>& where, int number, int bytes) {
  const int alignment = bytes & -bytes;
  array_info array(((number + 1L) << 32) + where.offset * alignment + where.first() * bytes, bytes, alignment,
                   test::drawn_rank);
  for (int d = 0; d < test::drawn_rank; ++d) {
    array.shape.extent[d] = where.extents[d];
    array.stride[d] = where.strides[d] * bytes;
  }
  return array;
}

/// Each byte of shared memory holds the address that it was loaded from, or is meant for.
class simulation {
public:
  simulation(const cuda::std::array<array_info, arrays>& all, const tile_request& request, int earlier_shift = 0)
      : arrays_(all) {
    const auto axes =
        merged(sorted_by_stride(axes_of<1 + arrays>(all[0].shape, all.data(), arrays, true), lead_operand));
    if (axes.rank == 0) return;
    // The call before had the same layouts, with an input further on. Its plan is kept if that was by whole sectors.
    auto earlier = all;
    earlier[1].address += earlier_shift;
    latest_tiled_plan<arrays, test::drawn_rank>::for_call(axes, earlier.data(), 1, request);
    const plan_type* found = latest_tiled_plan<arrays, test::drawn_rank>::for_call(axes, all.data(), 1, request);
    require(found != nullptr, "no tile fits");
    plan = *found;
    require(plan.shared_bytes <= request.most_bytes, "a tile is too large");
    for (int a = 0; a < arrays; ++a) {
      uses_[a].resize(all[a].span_bytes(), outside);
      for (index_t i = 0; i < all[a].shape.size(); ++i) {
        std::fill_n(uses_[a].begin() + (all[a].address + test::offset_of(all[a], i) - all[a].lowest()),
                    all[a].element_bytes, 0);
      }
    }
    for (int tile = 0; tile < plan.grid.tiles; ++tile) run(plan.grid.place(tile), request.threads);
    require(std::count(uses_[0].begin(), uses_[0].end(), 0) == 0, "a byte of the output is not written");
  }

  plan_type plan;
  int partial_writes = 0; ///< of less than a chunk

private:
  static constexpr int outside = -1;

  struct mover {
    simulation& sim;
    int array;

    template <int Bytes>
    void move(width<Bytes>, index_t address, int offset) const {
      require(address % Bytes == 0 && offset % Bytes == 0, "an access is not aligned");
      sim.partial_writes += array == 0 && Bytes < chunk_bytes ? 1 : 0;
      for (int i = 0; i < Bytes; ++i) {
        int& uses = sim.uses_[array].at(address + i - sim.arrays_[array].lowest());
        index_t& shared = sim.shared_.at(offset + i);
        require(uses != outside, "an access is outside the view");
        require(array > 0 || (uses++ == 0 && shared == address + i),
                "a byte is written twice, or with another's value");
        require(array == 0 || shared == 0, "two loads meet in shared memory");
        shared = address + i;
      }
    }

    template <int Bytes>
    [[nodiscard]] bool start(width<Bytes> bytes, index_t address, int offset) const {
      move(bytes, address, offset);
      return true;
    }
    static void finish(bool has_started, index_t, int) { require(has_started, "a word is stored but not loaded"); }
  };

  void run(const tile_place<1 + arrays>& tile, int threads) {
    shared_.assign(plan.shared_bytes, 0);
    const auto compute = [&](auto size, plan_type::place at, const plan_type::place& step) {
      for (int i = 0; i < size; ++i, at.advance(step, 1)) {
        for (int a = 0; a < arrays; ++a) {
          const index_t address = arrays_[a].address + test::offset_of(arrays_[a], at.global);
          for (int byte = 0; byte < arrays_[a].element_bytes; ++byte) {
            index_t& shared = shared_.at(at.shared[a] + byte);
            require(shared == (a == 0 ? 0 : address + byte), "an element is computed twice, or from the wrong input");
            shared = address + byte;
          }
        }
      }
    };
    for (int t = 0; t < threads * (arrays - 1); ++t) copy<direction::in>(tile, 1 + t / threads, t % threads, threads);
    for (int t = 0; t < threads; ++t) plan.for_each_element<4>(tile, t, threads, 0, compute);
    for (int t = 0; t < threads; ++t) copy<direction::out>(tile, 0, t, threads);
  }

  template <direction Way>
  void copy(const tile_place<1 + arrays>& tile, int array, int thread, int threads) {
    tile_copy<Way, 1, test::drawn_rank, mover>(plan.arrays[array], tile, 1 + array, 0, {*this, array})
        .run(thread, threads);
  }

  cuda::std::array<array_info, arrays> arrays_;
  std::vector<int> uses_[arrays];
  std::vector<index_t> shared_;
};

/// A matrix, its transpose, and a single value.
cuda::std::array<array_info, arrays> transposing(index_t rows, index_t columns, int bytes, int offset) {
  const test::layout<> out({1, 1, 1, 1, columns, rows}, offset);
  const auto in = test::layout<>({1, 1, 1, 1, rows, columns}, 0).permuted(test::list<>{0, 1, 2, 3, 5, 4});
  return {placed(out, 0, bytes), placed(in, 1, bytes),
          placed(test::stretched({{1, 1, 1, 1, 1, 1}, 0}, out.extents), 2, 1)};
}

} // namespace

TEST_CASE("tiles compute each element from its own inputs, write it once, and touch nothing outside a view") {
  test::for_each_draw(200, [](dice& d) {
    auto extents = test::any_shape(d);
    while (test::product(extents) > 50'000) extents = test::any_shape(d);
    const test::layout<> out(extents, d, test::use::output);
    const test::layout<> in(extents, d, test::use::input);
    const auto repeated = test::stretched({test::with_unit_axes(extents, d), d, test::use::input}, extents);
    const auto any_width = [&] { return static_cast<int>(d.pick({1, 1, 1, 2, 3, 4, 8, 12, 16})); };
    tile_request request{static_cast<int>(d.pick({3, 64, 256}))};
    if (d.one_in(4))
      request = {request.threads, 1 + static_cast<int>(d.below(70)), 1 + static_cast<int>(d.below(70)), 8192};
    CAPTURE(out.text(), in.text(), repeated.text());
    const simulation done({placed(out, 0, any_width()), placed(in, 1, any_width()), placed(repeated, 2, any_width())},
                          request, static_cast<int>(d.pick({0, 16, 32, 48, 96, 4096})));
    CHECK(done.plan.grid.tiles <= test::product(extents));
  });
}

TEST_CASE("only the ends of an odd matrix's output rows are written in parts of sectors") {
  for (const int bytes : {2, 4, 8}) {
    const simulation done(transposing(4095, 301, bytes, 1), {256});
    CHECK(done.plan.arrays[0].own_bytes > 0);
    CHECK(done.partial_writes <= 2 * 3 * 301);
  }
}

TEST_CASE("a caller's tile is honoured, and halved only until it fits") {
  const simulation small(transposing(128, 256, 4, 0), {256, 32, 8});
  CHECK((small.plan.arrays[1].top.extent == 32 && small.plan.arrays[0].top.extent == 8));
  const simulation large(transposing(128, 256, 4, 0), {256, 1024, 512, default_shared_bytes});
  CHECK(large.plan.grid.tiles == 8);
}
