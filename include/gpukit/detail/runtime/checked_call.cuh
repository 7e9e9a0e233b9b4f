// The checks that every algorithm makes before it launches. A public function
//
//   1. makes a checked_call of its arguments, which checks each array alone;
//   2. checks that their shapes fit together, by its own rule;
//   3. calls check_memory, which alone needs a GPU.
#pragma once

#include <gpukit/detail/runtime/trace.cuh>
#include <gpukit/detail/shapes/checks.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

enum class role : std::uint8_t {
  input,
  output,
  output_or_input, ///< an output that may be exactly one of the inputs
};

/// A source, or an output, with the name that errors give it.
template <class Source, bool IsWritten = false>
struct argument {
  static constexpr auto traits = Source::traits;
  static constexpr bool is_written = IsWritten;

  const char* name;
  const Source& source;
  role use;
};

template <class Source>
argument<Source> reads(const char* name, const Source& source) {
  return {name, source, role::input};
}

template <class Target>
argument<Target, true> writes(const char* name, const Target& target, role use = role::output) {
  return {name, target, use};
}

/// Memory that a capture allocates is unknown to CUDA until the graph runs.
GPUKIT_RARE inline void reject_unless_capturing(const char* function, const std::string& label, std::uintptr_t address,
                                                const known_stream& stream) {
  if (stream.capturing) return;
  reject(function, label + " is at " + address_text(address) +
                       ", which this GPU cannot reach; for host arrays use gpukit::streamed");
}

class array_list;

/// One array of an argument.
struct named_array {
  const char* name;
  int number; ///< among several in its argument, or else -1
  role use;
  array_info array;
  std::shared_ptr<const array_list> list = nullptr; ///< of a concat, whose checks are in concat/checks.cuh

  /// As in "a" or "input 2".
  [[nodiscard]] GPUKIT_RARE std::string label() const {
    return name + (number < 0 ? "" : " " + std::to_string(number));
  }

  [[nodiscard]] GPUKIT_RARE std::string label_and_place() const {
    return label() + " (at " + address_text(array.address) + ", shape " + to_string(array.shape) + ")";
  }

  /// A call that writes nothing need not compile the search for overlap.
  template <bool MayBeWritten>
  void check_alone(const char* function) const {
    if (const std::string fault = find_fault(array); !fault.empty()) reject(function, label() + fault);
    if constexpr (MayBeWritten) {
      if (use != role::input && overlaps_itself(array))
        reject(function, label() + " has elements that overlap: " + strides_text(array));
    }
  }

  [[nodiscard]] bool may_coincide_with(const named_array& other) const {
    return use == role::output_or_input && other.use == role::input;
  }

  void check_apart_from(const char* function, const named_array& other) const {
    if (list != nullptr || other.list != nullptr || (may_coincide_with(other) && coincide(array, other.array))) return;
    if (overlaps(array, other.array)) reject(function, label_and_place() + " overlaps " + other.label_and_place());
  }
};

/// Lasts for one call of a public function.
template <class... Arguments>
class GPUKIT_HIDDEN checked_call {
public:
  explicit checked_call(const char* function, Arguments... arguments) : function_(function), trace_(function) {
    (add(arguments), ...);
    for (const named_array& a : *this) {
      if (a.list == nullptr) a.check_alone<(Arguments::is_written || ...)>(function);
    }
    if constexpr (has_concats) check_concats_alone(function, *this);
  }

  [[nodiscard]] const named_array* begin() const { return arrays_; }
  [[nodiscard]] const named_array* end() const { return arrays_ + count; }

  /// Calls visit(output, other array).
  template <class Visit>
  void for_each_written_pair(Visit visit) const {
    for (const named_array& out : *this) {
      for (const named_array& other : *this) {
        if (out.use != role::input && &other != &out) visit(out, other);
      }
    }
  }

  void check_overlap() const {
    if constexpr (count > 1)
      for_each_written_pair([&](const auto& out, const auto& other) { out.check_apart_from(function_, other); });
  }

  void check_memory(cudaStream_t stream) const {
    check_overlap();
    check_context(function_, stream);
    if constexpr (has_concats) check_concats_memory(function_, *this, stream);
    for (const named_array& a : *this) {
      bool is_settled = a.list != nullptr || a.array.shape.size() == 0;
      for (const named_array* earlier = begin(); earlier != &a; ++earlier)
        is_settled = is_settled || (earlier->array.address == a.array.address && earlier->array.shape.size() > 0);
      if (!is_settled && !is_reachable(a.array.address))
        reject_unless_capturing(function_, a.label(), a.array.address, stream);
    }
  }

private:
  static constexpr int count = (0 + ... + Arguments::traits.arrays);
  static constexpr bool has_concats = (0 + ... + Arguments::traits.concats) > 0;

  template <class Source, bool IsWritten>
  void add(argument<Source, IsWritten> given) {
    int number = Source::traits.arrays > 1 ? 0 : -1;
    Source(given.source).for_each_leaf([&](const auto& leaf) {
      named_array& added = arrays_[added_++];
      added.name = given.name;
      added.number = number++;
      added.use = given.use;
      ::new (&added.array) array_info(leaf.describe());
      if constexpr (cuda::std::remove_cvref_t<decltype(leaf)>::traits.concats > 0) added.list = leaf.list;
    });
  }

  const char* function_;
  traced_call trace_;
  named_array arrays_[larger(count, 1)];
  int added_ = 0;
};

} // namespace detail
GPUKIT_END_NAMESPACE
