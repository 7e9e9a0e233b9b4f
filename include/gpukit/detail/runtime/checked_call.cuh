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
template <class Source>
struct argument {
  const char* name;
  const Source& source;
  role use;
};

template <class Source>
argument<Source> reads(const char* name, const Source& source) {
  return {name, source, role::input};
}

template <class Target>
argument<Target> writes(const char* name, const Target& target, role use = role::output) {
  return {name, target, use};
}

/// One array of an argument.
struct named_array {
  const char* name;
  int number; ///< among several in its argument, or else -1
  role use;
  array_info array;

  /// As in "a" or "input 2".
  [[nodiscard]] std::string label() const { return name + (number < 0 ? "" : " " + std::to_string(number)); }

  [[nodiscard]] std::string label_and_place() const {
    return label() + " (at " + address_text(array.address) + ", shape " + to_string(array.shape) + ")";
  }

  void check_alone(const char* function) const {
    if (const std::string fault = find_fault(array); !fault.empty()) reject(function, label() + fault);
    if (use != role::input && overlaps_itself(array)) {
      reject(function, label() + " has elements that overlap: " + strides_text(array));
    }
  }

  void check_apart_from(const char* function, const named_array& other) const {
    if (use == role::output_or_input && other.use == role::input && coincide(array, other.array)) return;
    if (overlaps(array, other.array)) reject(function, label_and_place() + " overlaps " + other.label_and_place());
  }

  /// Admits device, managed, pinned and peer memory, and any host memory where the system lets the GPU use it.
  void check_reachable(const char* function, cudaStream_t stream) const {
    const auto is_reachable = [&] {
      return reinterpret_cast<std::uintptr_t>(pointer_attributes(array.address).devicePointer) == array.address;
    };
    // Memory that a capture allocates is unknown to the query until the graph runs. Asking about the capture also
    // gives a new thread its context, so the query gets a second try.
    if (array.shape.size() == 0 || is_reachable() || is_capturing(stream) || is_reachable()) return;
    reject(function, label() + " is at " + address_text(array.address) +
                         ", which this GPU cannot reach; for host arrays use gpukit::streamed");
  }
};

/// Lasts for one call of a public function.
template <class... Sources>
class GPUKIT_HIDDEN checked_call {
public:
  explicit checked_call(const char* function, argument<Sources>... arguments) : function_(function), trace_(function) {
    (add(arguments), ...);
    for (const named_array& a : *this) a.check_alone(function);
  }

  [[nodiscard]] const named_array* begin() const { return arrays_; }
  [[nodiscard]] const named_array* end() const { return arrays_ + count_; }

  void check_overlap() const {
    for (const named_array& out : *this) {
      for (const named_array& other : *this) {
        if (out.use != role::input && &other != &out) out.check_apart_from(function_, other);
      }
    }
  }

  void check_memory(cudaStream_t stream) const {
    check_overlap();
    for (const named_array& a : *this) a.check_reachable(function_, stream);
  }

private:
  template <class Source>
  void add(argument<Source> given) {
    int number = Source::traits.arrays > 1 ? 0 : -1;
    Source(given.source).for_each_leaf([&](const auto& leaf) {
      ::new (arrays_ + count_++) named_array{given.name, number++, given.use, leaf.describe()};
    });
  }

  const char* function_;
  traced_call trace_;
  named_array arrays_[larger((0 + ... + Sources::traits.arrays), 1)];
  int count_ = 0;
};

} // namespace detail
GPUKIT_END_NAMESPACE
