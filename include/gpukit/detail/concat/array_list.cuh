// The list behind a concat, which all copies of it share.
#pragma once

#include <gpukit/detail/concat/pages.cuh>
#include <gpukit/detail/runtime/buffers.cuh>
#include <gpukit/detail/shapes/checks.cuh>
#include <gpukit/detail/tuning/concat.cuh>

#include <algorithm>
#include <atomic>
#include <map>
#include <optional>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

inline constexpr int most_concat_arrays = 1 << 22;

class GPUKIT_HIDDEN array_list {
public:
  /// The bytes of an array that is not empty.
  struct span {
    std::uintptr_t begin;
    std::uintptr_t end;
    int place;
  };

  /// What kernels read.
  struct tables {
    page_map map;
    const std::uintptr_t* addresses;
  };

  /// for_each_array(visit) calls visit with the array_info of each array.
  template <class ForEachArray>
  array_list(int bytes_each, ForEachArray for_each_array) : element_bytes(bytes_each) {
    for_each_array([&](const array_info& array) { append(array); });
    std::sort(by_address_.begin(), by_address_.end(), [](const span& a, const span& b) { return a.begin < b.begin; });
    for (std::size_t i = 1; i < by_address_.size() && !overlapping_; ++i) {
      if (by_address_[i].begin < by_address_[i - 1].end) overlapping_ = {by_address_[i - 1], by_address_[i]};
    }
    add_guides();
  }

  const int element_bytes;

  [[nodiscard]] int count() const { return static_cast<int>(addresses_.size()); }
  [[nodiscard]] const std::vector<array_start>& starts() const { return starts_; }
  [[nodiscard]] const std::vector<span>& by_address() const { return by_address_; }

  /// Two of its arrays that share a byte, if any do.
  [[nodiscard]] const std::optional<std::pair<span, span>>& overlapping() const { return overlapping_; }

  [[nodiscard]] tables on_host() const {
    return {{starts_.data(), guides_.data(), guide_bits_, starts_.back().page}, addresses_.data()};
  }

  /// The first use in a context copies them there.
  [[nodiscard]] tables on_device() const {
    const auto* const starts = reinterpret_cast<const array_start*>(memory_on_device().get());
    const auto* const addresses = reinterpret_cast<const std::uintptr_t*>(starts + starts_.size());
    return {{starts, reinterpret_cast<const int*>(addresses + count()), guide_bits_, starts_.back().page}, addresses};
  }

  [[nodiscard]] buffer memory_on_device() const {
    const auto context = context_id();
    const std::scoped_lock lock(mutex_);
    buffer& copy = by_context_[context];
    if (copy == nullptr) {
      std::vector<char> bytes;
      const auto add = [&](const auto& table) {
        bytes.insert(bytes.end(), reinterpret_cast<const char*>(table.data()),
                     reinterpret_cast<const char*>(table.data() + table.size()));
      };
      add(starts_);
      add(addresses_);
      add(guides_);
      copy = buffer_pool::current().copy_of(bytes.data(), static_cast<index_t>(bytes.size()));
    }
    return copy;
  }

  // What checks have found, so that a concat is cheap to use again.
  mutable std::atomic<unsigned long long> reachable_in{~0ULL}; ///< a context

  /// Calls check() unless it has passed for this pair of lists, where their arrays could coincide or where not.
  template <class Check>
  void check_once_against(const std::shared_ptr<const array_list>& other, bool may_coincide, Check check) const {
    const std::scoped_lock lock(mutex_);
    for (const auto& [known, with_leave] : passed_) {
      if (with_leave == may_coincide && known.lock() == other) return;
    }
    check();
    passed_[passes_++ % std::size(passed_)] = {other, may_coincide};
  }

private:
  void append(const array_info& array) {
    const int place = count();
    const auto refuse = [&](const std::string& fault) { reject("concat", "array " + std::to_string(place) + fault); };
    if (place == most_concat_arrays) refuse(" is past the limit of " + std::to_string(place) + " arrays");
    if (const std::string fault = find_fault(array); !fault.empty()) refuse(fault);
    const index_t size = array.shape.size();
    if (size > 0 && !array.is_contiguous()) refuse(" is not contiguous: " + strides_text(array));
    const array_start start = starts_.back();
    if (start.element + size > max_bytes / element_bytes) refuse(" makes the total size overflow");
    starts_.push_back({start.element + size, start.page + larger<index_t>(ceil_div(size, page_elements), 1)});
    addresses_.push_back(array.address);
    if (size > 0) by_address_.push_back({array.address, array.address + size * element_bytes, place});
  }

  void add_guides() {
    const index_t pages = starts_.back().page;
    while (pages >> guide_bits_ > index_t{tuning::guides_for_array} * count()) ++guide_bits_;
    int array = 0;
    for (index_t page = 0; page < pages; page += index_t{1} << guide_bits_) {
      while (starts_[array + 1].page <= page) ++array;
      guides_.push_back(array);
    }
    guides_.push_back(count() - 1);
  }

  std::vector<array_start> starts_{{0, 0}};
  std::vector<std::uintptr_t> addresses_;
  std::vector<int> guides_;
  int guide_bits_ = 0;
  std::vector<span> by_address_;
  std::optional<std::pair<span, span>> overlapping_;

  mutable std::mutex mutex_;
  mutable std::map<unsigned long long, buffer> by_context_;
  mutable std::pair<std::weak_ptr<const array_list>, bool> passed_[16];
  mutable std::size_t passes_ = 0;
};

} // namespace detail
GPUKIT_END_NAMESPACE
