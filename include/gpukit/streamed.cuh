// transform and reduce for contiguous host arrays, pageable or pinned, of any size. These wait.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/core/needs_cuda.cuh>
#else

#include <gpukit/detail/reduce/parts.cuh>
#include <gpukit/detail/runtime/pipeline.cuh>
#include <gpukit/elementwise.cuh>
#include <gpukit/reduce.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace streamed {

struct options {
  /// The most GPU memory that a call may take.
  std::int64_t device_bytes = std::int64_t{1} << 30;
  /// Called on the caller's thread with the elements done so far and their total. It may throw to stop the call.
  std::function<void(std::int64_t done, std::int64_t total)> progress;
};

} // namespace streamed

namespace detail {

template <class Leaf>
inline constexpr bool is_broadcast = cuda::std::remove_cvref_t<Leaf>::traits.broadcasts > 0;

/// A source over host arrays, and its twin for each chunk on the device.
template <class Source>
class chunked_source {
  static_assert(Source::traits.concats == 0, "gpukit::streamed takes plain host arrays, and no concat");

public:
  /// Broadcast values are small, and go to the GPU once. The call lists the arrays as the source does.
  template <class Call>
  chunked_source(const char* function, const Call& call, const Source& source) : source_(source) {
    [[maybe_unused]] const named_array* named = call.begin();
    source_.for_each_leaf([&](auto& leaf) {
      if constexpr (!is_broadcast<decltype(leaf)>) {
        arrays.push_back(check_host_array(function, *named++));
      } else {
        named_array values = *named++;
        for (int d = 0; d < values.array.shape.rank; ++d)
          values.array.shape.extent[d] = leaf.stride[d] == 0 ? 1 : leaf.extent[d];
        const index_t bytes = values.array.span_bytes();
        const char* on_host = check_host_array(function, values).data;
        leaf.data = whole_.emplace_back(upload(on_host, bytes)).get();
        resident_bytes += bytes;
      }
    });
  }

  /// Its arrays start before their buffers, so that the walk counts positions from the start of the whole.
  [[nodiscard]] Source on_device(const pipeline::chunk& c, index_t chunk_size) const {
    Source twin = source_;
    [[maybe_unused]] char* next = c.buffers;
    twin.for_each_leaf([&](auto& leaf) {
      if constexpr (!is_broadcast<decltype(leaf)>) {
        leaf.data = next - c.first * leaf.traits.bytes;
        next += chunk_size * leaf.traits.bytes;
      }
    });
    return twin;
  }

  [[nodiscard]] static auto walk(const pipeline::chunk& c) {
    constexpr int n = Source::traits.vector_size();
    return flat_walk<n>{c.size / n, c.size % n, 0, c.first};
  }

  std::vector<host_array> arrays;
  index_t resident_bytes = 0;

private:
  Source source_;
  std::vector<buffer> whole_;
};

} // namespace detail

namespace streamed {

/// As gpukit::transform.
template <class Policy = automatic, class Input, class Output, class F>
void transform(Input&& input, Output&& out, F f, const options& given = {}) {
  constexpr const char* function = "streamed::transform";
  const auto target = detail::as_target(out);
  const auto source = gpukit::map(input, f);
  const detail::checked_call call(function, detail::reads("input", source),
                                  detail::writes("out", target, detail::role::output_or_input));
  detail::check_shape(function, "input", source.shape(), target.shape());
  const std::int64_t size = target.shape().size();
  if (size == 0) return;
  call.check_overlap();

  detail::wait_for_default_streams(function);
  const detail::outside_capture allowed;
  const detail::chunked_source both(function, call, gpukit::zip(source, target));
  detail::pipeline pipeline(function, both.arrays, size, 0, given.device_bytes, both.resident_bytes);
  const auto launch = [&](const detail::pipeline::chunk& c) {
    const auto chunk = both.on_device(c, pipeline.chunk_size()).sources;
    detail::launch_direct<Policy>(cuda::std::get<1>(chunk), cuda::std::get<0>(chunk), both.walk(c), c.stream);
  };
  pipeline.run(0, pipeline.chunks(), launch, given.progress);
}

/// As gpukit::reduce. Indices count from the start of the whole array.
template <class Policy = automatic, class Input, class Op>
auto reduce(Input&& input, const Op& op, const options& given = {}) {
  constexpr const char* function = "streamed::reduce";
  const auto source = detail::as_source(input);
  auto reduction = detail::make_reduction<detail::element_t<detail::source_t<Input>>>(op);
  using state = typename decltype(reduction)::state;
  const detail::checked_call call(function, detail::reads("input", source));
  const std::int64_t size = source.shape().size();
  detail::check_has_elements<decltype(reduction)>(function, size, source.shape());
  detail::uninitialized<state> total;
  ::new (&total.value) state(reduction.identity());
  if (size == 0) return reduction.result(total.value);

  // The chunks' states fold in rounds, each onto the total so far, so that any number of them fits.
  constexpr std::int64_t round = detail::larger<std::int64_t>((64 << 10) / sizeof(state), 16);
  constexpr std::int64_t state_bytes = detail::ceil_power_of_two(round * sizeof(state));
  detail::wait_for_default_streams(function);
  const detail::outside_capture allowed;
  const detail::chunked_source inputs(function, call, source);
  const detail::buffer memory = detail::buffer_pool::current().borrow(state_bytes);
  auto* const states = reinterpret_cast<state*>(memory.get());
  detail::pipeline pipeline(function, inputs.arrays, size, detail::own_scratch_bytes<state>, given.device_bytes,
                            inputs.resident_bytes + state_bytes);
  const detail::state_of_part<decltype(reduction)> part{reduction, 0};
  const auto launch = [&](const detail::pipeline::chunk& c) {
    detail::launch_whole<Policy>(part, inputs.on_device(c, pipeline.chunk_size()), inputs.walk(c),
                                 states + c.number % round, c.stream, {reinterpret_cast<unsigned*>(c.spare)});
  };
  for (std::int64_t first = 0; first < pipeline.chunks(); first += round) {
    const std::int64_t count = detail::smaller(round, pipeline.chunks() - first);
    pipeline.run(first, first + count, launch, given.progress);
    total.value = detail::fold_parts(reduction, total.value, states, static_cast<int>(count), pipeline.any_stream());
  }
  return reduction.result(total.value);
}

} // namespace streamed
GPUKIT_END_NAMESPACE

#endif
