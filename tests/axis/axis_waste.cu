// Looks for slow plans without a GPU: plans large drawn problems, and follows the first block of each.
#ifdef __NVCC__
#pragma nv_diag_suppress 20011, 20013, 20014 // the plans call host code here, and are never run on the GPU
#endif

#include "../support/draws.cuh"

#include <gpukit/reduce.cuh>

#include <set>

using namespace gpukit::detail;
using test::dice;

namespace {

using problem = axis_problem<1>;
constexpr int rank = test::drawn_rank;
constexpr int state_bytes = 8;
constexpr int result_bytes = 4;

/// As on an H100.
block_budget budget(int threads, int unroll) { return {threads, unroll, 132, 4, state_bytes, scratch_tickets}; }

/// The sectors that some elements lie in.
class traffic {
public:
  void add(index_t address, int bytes) {
    for (index_t sector = address / sector_bytes; sector * sector_bytes < address + bytes; ++sector)
      sectors_.insert(sector);
  }

  [[nodiscard]] double bytes() const { return static_cast<double>(sectors_.size()) * sector_bytes; }

private:
  std::set<index_t> sectors_;
};

/// What a block does, or the start of it.
struct sample {
  const char* kernel;
  traffic read{};
  traffic written{};
  index_t elements = 0;
  index_t results = 0;
  double busy = 0; ///< the share of its threads that have work
};

template <int Bytes>
sample follow_rows(const problem& p) {
  constexpr int threads = tuning::reduce_threads;
  const rows_plan<widest_access / Bytes, 1, rank, rank> plan(p, budget(threads, 4));
  sample block{"rows"};
  for (; block.results < smaller<index_t>(threads >> plan.member_bits, plan.results); ++block.results) {
    const auto origin = plan.origins(block.results);
    const auto take = [&](const auto& at) {
      block.read.add(p.arrays[0].address + at.offset(lead_operand, 0), at.size * Bytes);
      block.elements += at.size;
    };
    const double part = smaller(1.0, 2048.0 / (plan.walk.vectors + plan.walk.loose));
    for (index_t i = 0; i < plan.walk.vectors * part; ++i) take(plan.walk.vector(i, origin));
    for (index_t i = 0; i + 1 <= plan.walk.loose * part; ++i) take(plan.walk.element(i, origin));
    block.written.add(p.arrays[1].address + origin.of[problem::out_operand], result_bytes);
  }
  block.busy = smaller(1.0, static_cast<double>(plan.walk.vectors + plan.walk.loose) / (1 << plan.member_bits));
  return block;
}

template <int Bytes, int Width>
sample follow_columns(const problem& p) {
  constexpr int threads = tuning::reduce_threads;
  const columns_plan<Width, 1, rank> plan(p, budget(threads, 4));
  const auto panel = plan.panel(0);
  sample block{"columns"};
  for (; block.results < panel.matrices * panel.columns; ++block.results) {
    auto top = plan.matrix_origins(block.results / panel.columns);
    top.advance(plan.column.stride, block.results % panel.columns);
    block.written.add(p.arrays[1].address + top.of[problem::out_operand], result_bytes);
    for (int row = 0; row < smaller<index_t>(plan.row.extent, 16 * plan.phases); ++row) {
      block.read.add(p.arrays[0].address + top.of[lead_operand] + row * plan.row.stride[lead_operand],
                     plan.depth.value() * Bytes);
      block.elements += plan.depth.value();
    }
  }
  block.busy = static_cast<double>(panel.matrices * plan.matrix_threads.value()) / plan.threads;
  return block;
}

struct noting_mover {
  traffic& read;

  template <int Bytes>
  void move(width<Bytes>, index_t address, int) const {
    read.add(address, Bytes);
  }
  template <int Bytes>
  [[nodiscard]] bool start(width<Bytes>, index_t address, int) const {
    read.add(address, Bytes);
    return true;
  }
  static void finish(bool, index_t, int) {}
};

template <int Bytes>
sample follow_tiles(const problem& p) {
  constexpr int threads = tuning::fold_threads;
  tiled_fold_plan<1, rank + 1> plan;
  REQUIRE(
      tiled_fold_planner<1, rank + 1>(p, budget(threads, smaller(32 / Bytes, 16))).plan(plan, tuning::fold_room_bytes));
  const auto tile = plan.grid.place(0);
  sample block{"tiles"};
  for (int t = 0; t < threads; ++t) {
    tile_copy<direction::in, Bytes, rank + 1, noting_mover>(plan.arrays[0], tile, lead_operand, 0, {block.read})
        .run(t, threads);
  }
  block.elements = plan.arrays[0].runs.size(0) * plan.arrays[0].top.extent * plan.arrays[0].top_bytes / Bytes;
  for (int loop = 0; loop < plan.loops.value(); ++loop) {
    fold_offsets<1> at{{}, tile.origin.of[problem::out_operand]};
    int count = loop;
    plan.starts.locate(count, 0, at);
    for (; at.shared[plan.along] < plan.loop.extent; at.advance(plan.loop_step, 1), ++block.results)
      block.written.add(at.own, result_bytes);
  }
  block.busy = smaller(1.0, static_cast<double>(plan.loops.value()) * plan.members / threads);
  return block;
}

/// Chooses as axis_launcher does.
template <int Bytes>
sample follow(const problem& p) {
  constexpr int width = tuning::columns_in_registers(Bytes, state_bytes);
  constexpr int threads = tuning::reduce_threads;
  const route_costs costs = estimate_routes<widest_access / Bytes>(p, Bytes, state_bytes);
  if (costs.prefers_columns() && columns_plan<width, 1, rank>::suits(p, threads))
    return follow_columns<Bytes, width>(p);
  if (costs.prefers_columns() && columns_plan<1, 1, rank>::suits(p, threads)) return follow_columns<Bytes, 1>(p);
  return costs.prefers_tiles_to_rows() ? follow_tiles<Bytes>(p) : follow_rows<Bytes>(p);
}

/// Two to five axes of everyday extents, one of which brings the size to 2^26.
test::list<> large_shape(dice& d) {
  test::list<> extents{1, 1, 1, 1, 1, 1};
  const auto places = d.order<rank>();
  index_t room = 1 << 26;
  for (index_t axis = 1 + d.below(4); axis > 0; --axis) {
    extents[places[axis]] = smaller(d.pick({2, 3, 7, 17, 64, 224, 1000, 4096}), room);
    room /= extents[places[axis]];
  }
  extents[places[0]] = room;
  return extents;
}

template <int Bytes>
void check_draw(dice& d) {
  const test::layout<> in(large_shape(d), d, test::use::output);
  const auto mask = static_cast<unsigned>(d.below(1 << rank));
  array_info arrays[] = {{(1UL << 40) + in.offset * Bytes, Bytes, Bytes, rank},
                         {1UL << 41, result_bytes, result_bytes, 0}};
  for (int axis = 0; axis < rank; ++axis) {
    arrays[0].shape.extent[axis] = in.extents[axis];
    arrays[0].stride[axis] = std::abs(in.strides[axis]) * Bytes; // a sum faces its input forward first
  }
  arrays[1].shape = selected(arrays[0].shape, ~mask);
  for (index_t axis = arrays[1].shape.rank - 1, stride = result_bytes; axis >= 0;
       stride *= arrays[1].shape.extent[axis--])
    arrays[1].stride[axis] = stride;
  const problem p(arrays[0].shape, arrays, mask, {false, false, false});

  const sample block = follow<Bytes>(p);
  const auto each = static_cast<double>(p.reduced.size());
  const double moved = each * block.read.bytes() / block.elements + block.written.bytes() / block.results;
  const double needed = each * Bytes * in.span() / in.size() + result_bytes;
  CAPTURE(Bytes, in.text(), mask, block.kernel);
  CHECK(moved <= 1.6 * needed);
  CHECK(block.busy >= 0.5);
}

} // namespace

TEST_CASE("no plan along axes moves many more sectors than it must, or leaves most threads idle") {
  test::for_each_draw(300, [](dice& d) {
    check_draw<1>(d);
    check_draw<2>(d);
    check_draw<4>(d);
  });
}
