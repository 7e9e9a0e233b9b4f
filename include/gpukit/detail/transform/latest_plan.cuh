// Planning tiles takes the host a fifth of a small call, and loops call with one layout again and again. So each thread
// keeps its latest plan, which serves any arrays that differ only by whole sectors in their addresses.
#pragma once

#include <gpukit/detail/transform/tiled_plan.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <int Arrays, int Rank>
class GPUKIT_HIDDEN latest_tiled_plan {
public:
  /// As tiled_planner, or null where that has no plan. It lasts until this thread's next call.
  static const tiled_plan<Arrays, Rank>* for_call(const axis_list<1 + Arrays>& axes, const array_info* arrays,
                                                  int outputs, const tile_request& request) {
    thread_local latest_tiled_plan latest;
    if (const question asked(axes, arrays, outputs, request); std::memcmp(&asked, &latest.asked_, sizeof asked) != 0) {
      latest.asked_ = asked;
      latest.plan_ = {};
      latest.has_plan_ = tiled_planner<Arrays, Rank>(axes, arrays, outputs, request).plan(latest.plan_);
    }
    if (!latest.has_plan_) return nullptr;
    for (int a = 0; a < Arrays; ++a) latest.move(a, arrays[a].address);
    return &latest.plan_;
  }

private:
  /// All that the planner looks at.
  struct question {
    axis<1 + Arrays> axes[Rank]{};
    struct {
      int element_bytes;
      int alignment;
      int place_in_sector;
      int is_first_array;
    } arrays[Arrays]{};
    tile_request request{};
    index_t outputs = 0;

    question() = default;
    question(const axis_list<1 + Arrays>& list, const array_info* all, int written, const tile_request& wanted)
        : request(wanted), outputs(written) {
      for (int d = 0; d < list.rank; ++d) axes[d] = list.axes[d];
      for (int a = 0; a < Arrays; ++a) {
        arrays[a] = {all[a].element_bytes, all[a].alignment, static_cast<int>(all[a].address % sector_bytes),
                     all[a].address == all[0].address ? 1 : 0};
      }
    }
  };
  static_assert(std::has_unique_object_representations_v<question>, "questions are compared as bytes");

  void move(int array, std::uintptr_t address) {
    index_t& origin = plan_.grid.origin.of[1 + array];
    plan_.arrays[array].first_safe += address - origin;
    origin = static_cast<index_t>(address);
  }

  question asked_;
  tiled_plan<Arrays, Rank> plan_;
  bool has_plan_ = false;
};

} // namespace detail
GPUKIT_END_NAMESPACE
