// What a checked_call checks of the concats among its arguments.
#pragma once

#include <gpukit/detail/concat/array_list.cuh>
#include <gpukit/detail/runtime/checked_call.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// As in "array 7 of out".
inline std::string member_label(const named_array& concat, int place) {
  return "array " + std::to_string(place) + " of " + concat.label();
}

inline std::string member_label(const named_array& concat, const array_list::span& member) {
  return member_label(concat, member.place) + " (at " + address_text(member.begin) + ")";
}

inline void check_same_cuts(const char* function, const named_array& a, const named_array& b) {
  const auto& ours = a.list->starts();
  const auto& theirs = b.list->starts();
  const auto [here, there] = std::mismatch(ours.begin(), ours.end(), theirs.begin(), theirs.end(),
                                           [](auto x, auto y) { return x.element == y.element; });
  if (here == ours.end() && there == theirs.end()) return;
  const auto size_text = [](auto end, const auto& all) {
    return end == all.end() ? " is missing" : " has " + std::to_string(end[0].element - end[-1].element) + " elements";
  };
  const int place = static_cast<int>(here - ours.begin()) - 1;
  reject(function,
         member_label(a, place) + size_text(here, ours) + ", but " + member_label(b, place) + size_text(there, theirs));
}

template <class... Arguments>
void check_concats_alone(const char* function, const checked_call<Arguments...>& call) {
  const named_array* first = nullptr;
  for (const named_array& a : call) {
    if (a.list == nullptr) continue;
    if (first == nullptr) first = &a;
    if (a.list != first->list) check_same_cuts(function, a, *first);
    if (const auto& both = a.list->overlapping(); both && a.use != role::input)
      reject(function, member_label(a, both->first) + " overlaps " + member_label(a, both->second));
  }
}

/// Both lists are sorted, so one sweep does. Precondition: no arrays of `out` overlap each other.
inline void check_concats_apart(const char* function, const named_array& out, const named_array& other,
                                bool may_coincide) {
  auto written = out.list->by_address().begin();
  const auto last = out.list->by_address().end();
  for (const array_list::span& member : other.list->by_address()) {
    while (written != last && written->end <= member.begin) ++written;
    if (written == last || member.end <= written->begin) continue;
    if (may_coincide && member.place == written->place && member.begin == written->begin && member.end == written->end)
      continue;
    reject(function, member_label(out, *written) + " overlaps " + member_label(other, member));
  }
}

/// A member may coincide with its own part of a plain array.
inline void check_concat_apart_from_array(const char* function, const named_array& concat, const named_array& plain,
                                          bool may_coincide) {
  const array_info& array = plain.array;
  if (array.shape.size() == 0) return;
  const std::uintptr_t lowest = array.lowest();
  const std::uintptr_t highest = lowest + array.span_bytes();
  for (const array_list::span& member : concat.list->by_address()) {
    if (member.end <= lowest || highest <= member.begin) continue;
    array_info own = concat.array;
    own.address = member.begin;
    own.shape.extent[0] = static_cast<index_t>(member.end - member.begin) / own.element_bytes;
    array_info part = array;
    part.address += concat.list->starts()[member.place].element * array.stride[0];
    part.shape.extent[0] = own.shape.extent[0];
    if (may_coincide && coincide(own, part) && !overlaps_itself(array)) continue;
    if (overlaps(own, array)) reject(function, member_label(concat, member) + " overlaps " + plain.label_and_place());
  }
}

template <class... Arguments>
void check_concats_memory(const char* function, const checked_call<Arguments...>& call, cudaStream_t stream) {
  call.for_each_written_pair([&](const named_array& out, const named_array& other) {
    const bool may_coincide = out.may_coincide_with(other);
    if (out.list == nullptr && other.list == nullptr) return;
    if (out.list == nullptr) {
      check_concat_apart_from_array(function, other, out, may_coincide);
    } else if (other.list == nullptr) {
      check_concat_apart_from_array(function, out, other, may_coincide);
    } else if (!may_coincide || out.list != other.list) {
      out.list->check_once_against(other.list, may_coincide,
                                   [&] { check_concats_apart(function, out, other, may_coincide); });
    }
  });
  for (const named_array& a : call) {
    if (a.list == nullptr || a.list->reachable_in == context_id()) continue;
    const auto& members = a.list->by_address();
    const auto lost = std::find_if(members.begin(), members.end(), [](auto m) { return !is_reachable(m.begin); });
    if (lost == members.end()) {
      a.list->reachable_in = context_id();
    } else {
      reject_unless_capturing(function, member_label(a, lost->place), lost->begin, stream);
    }
  }
}

} // namespace detail
GPUKIT_END_NAMESPACE
