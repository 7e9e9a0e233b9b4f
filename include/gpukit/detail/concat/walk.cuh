// The walk of a source with concats in it. A batch is some pages, and each array's share of them is a small walk of its
// own, with vectors at that array's alignment.
#pragma once

#include <gpukit/detail/concat/array_list.cuh>
#include <gpukit/detail/device/fold.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// An array that starts at address 0, since the walk's offsets into it are whole addresses.
template <class T>
struct concat_source : array_source<T, 1, false> {
  using array = array_source<T, 1, false>;
  static constexpr source_traits traits = [] {
    source_traits own = array::traits;
    own.concats = 1;
    return own;
  }();

  std::shared_ptr<const array_list> list;

  explicit concat_source(std::shared_ptr<const array_list> given)
      : array(contiguous_array<T>(nullptr, {given->starts().back().element})), list(std::move(given)) {}

  /// A tuple that could move it would do so in code that is also for the GPU, where a shared_ptr cannot move.
  concat_source(const concat_source&) = default;
  concat_source& operator=(const concat_source&) = default;

  template <class Visit>
  void for_each_leaf(Visit&& visit) {
    visit(*this);
  }
};

/// For each array of a source that is no broadcast, its list or null.
template <class Source>
auto lists_of(Source source) {
  cuda::std::array<const array_list*, Source::traits.full_arrays()> lists{};
  int next = 0;
  source.for_each_leaf([&](const auto& leaf) {
    constexpr source_traits traits = cuda::std::remove_cvref_t<decltype(leaf)>::traits;
    if constexpr (traits.concats > 0) lists[next] = leaf.list.get();
    next += traits.full_arrays();
  });
  return lists;
}

/// Outputs after the first may be aligned otherwise, so a store looks at their addresses.
template <int N, int Operands>
struct concat_cursor : strided_cursor<N, aligned::lead, Operands> {
  static constexpr bool packs = true;

  [[nodiscard]] __device__ unsigned low_bits(int, const char* address) const {
    return reinterpret_cast<std::uintptr_t>(address);
  }
};

/// The elements that one array has in some pages.
template <int N, int Operands>
struct array_part {
  static constexpr int loose_unroll = 1;

  int array;
  offsets<Operands> first;
  const offsets<Operands>& steps;
  index_t head;
  index_t vectors;
  index_t loose;

  [[nodiscard]] __host__ __device__ index_t leading() const { return head; }
  [[nodiscard]] __host__ __device__ concat_cursor<N, Operands> vector(index_t i) const {
    return {{at(head + i * N), steps}};
  }
  [[nodiscard]] __host__ __device__ strided_cursor<1, aligned::element, Operands> element(index_t i) const {
    return {at(i < head ? i : i + vectors * N), steps};
  }

private:
  [[nodiscard]] __host__ __device__ offsets<Operands> at(index_t i) const {
    offsets<Operands> place = first;
    place.advance(steps.of, i);
    return place;
  }
};

template <int N, int Arrays>
class concat_walk {
public:
  static constexpr int vector_size = N;
  static constexpr int own_index_operand = 1 + Arrays; ///< counts from the start of each array
  static constexpr int operands = 2 + Arrays;

  page_map map{};
  int pages_in_batch;

  /// tables_of(list) gives the host's or the GPU's.
  template <class Lists, class TablesOf>
  concat_walk(const array_info* arrays, const Lists& lists, team_size team, TablesOf tables_of)
      : pages_in_batch(larger(team.members * larger(team.unroll, tuning::least_concat_vectors) * N / page_elements, 1)),
        head_(arrays[0], N, 0), lead_address_(arrays[0].address), lead_bytes_(arrays[0].element_bytes),
        line_shift_(__builtin_ctz(lead_bytes_)) {
    steps_.of[index_operand] = steps_.of[own_index_operand] = 1;
    for (int a = 0; a < Arrays; ++a) {
      steps_.of[1 + a] = arrays[a].stride[0];
      has_vectors_ = has_vectors_ && arrays[a].stride[0] == (arrays[a].is_broadcast ? 0 : arrays[a].element_bytes);
      if (a > 0 && arrays[a].vectors == if_misaligned::shift) margin_ = N; // shifted loads reach past their vectors
      if (arrays[a].is_broadcast || lists[a] == nullptr) continue;
      const array_list::tables found = tables_of(*lists[a]);
      map = found.map;
      addresses_[a] = found.addresses;
    }
  }

  /// Calls visit(part) for each array in the pages [first, last).
  template <class Visit>
  __host__ __device__ void for_each_part(index_t first, index_t last, Visit visit) const {
    last = smaller(last, map.pages);
    if (first >= last) return;
    GPUKIT_UNROLL(1)
    for (int array = map.array_of(first); first < last; first = map.starts[++array].page)
      visit(part(array, first, last));
  }

private:
  [[nodiscard]] __host__ __device__ array_part<N, operands> part(int array, index_t first, index_t last) const {
    const array_start start = map.starts[array];
    const index_t size = map.starts[array + 1].element - start.element;
    offsets<operands> origin{{start.element}};
    for (int a = 0; a < Arrays; ++a)
      origin.of[1 + a] = addresses_[a] != nullptr ? addresses_[a][array] : start.element * steps_.of[1 + a];

    const int head = head_(origin.of[lead_operand]);
    const unsigned first_vector = lead_address_ + origin.of[lead_operand] + head * lead_bytes_;
    const bool has_vectors = has_vectors_ && (first_vector & (access_dividing(N * lead_bytes_) - 1)) == 0;
    // Pages after an array's first start on a cache line, or two warps would each fetch the line between them.
    const int skew = head + static_cast<int>(-first_vector % cache_line_bytes >> line_shift_) / N * N;
    const index_t begin = first == start.page ? 0 : smaller((first - start.page) * page_elements + skew, size);
    const index_t end = smaller((last - start.page) * page_elements + skew, size);

    const index_t vectors_begin = has_vectors ? smaller(larger<index_t>(head + margin_, begin), end) : end;
    const index_t vectors = larger<index_t>(smaller(size - margin_, end) - vectors_begin, 0) / N;
    origin.advance(steps_.of, begin);
    return {array, origin, steps_, vectors_begin - begin, vectors, end - begin - vectors * N};
  }

  offsets<operands> steps_;
  const std::uintptr_t* addresses_[Arrays]{};
  head_rule head_;
  unsigned lead_address_;
  int lead_bytes_;
  int line_shift_; ///< from bytes to elements, where that is a shift
  int margin_ = 0;
  bool has_vectors_ = true;
};

template <class Source>
auto plan_concat_walk(const Source& source, const array_info* arrays, team_size team) {
  return concat_walk<Source::traits.vector_size(), Source::traits.arrays>(
      arrays, lists_of(source), team, [](const array_list& list) { return list.on_device(); });
}

/// Follows each launch that reads a concat's tables, which may be gone from the host before the kernel runs.
template <class Source>
void keep_concat_tables(const Source& source, const known_stream& stream) {
  std::vector<buffer> tables;
  for (const array_list* list : lists_of(source)) {
    if (list != nullptr) tables.push_back(list->memory_on_device());
  }
  buffer_pool::current().keep_for(stream, std::move(tables));
}

template <int N, int Arrays>
batch_count count_batches(const concat_walk<N, Arrays>& walk, team_size) {
  return {ceil_div(walk.map.pages, walk.pages_in_batch), 0};
}

template <int Unroll, int Operand, class Source, int N, int Arrays, class Consume>
__device__ void for_each_in_walk(const Source& source, const concat_walk<N, Arrays>& walk, team_place me,
                                 Consume consume) {
#pragma unroll 1
  for (index_t page = me.team * walk.pages_in_batch; page < walk.map.pages; page += me.teams * walk.pages_in_batch) {
    walk.for_each_part(page, page + walk.pages_in_batch, [&](const auto& part) {
      for_each_in_walk<Unroll, Operand>(source, part, {me.member, me.members, 0, 1}, consume);
    });
  }
}

/// Each warp takes one stretch of the pages. It then seldom looks up an array, and a tiny one holds up no other warp.
template <int Unroll, int IndexOperand, class Reduction, class Source, int N, int Arrays>
__device__ typename Reduction::state fold_walk(const Reduction& reduction, const Source& source,
                                               const concat_walk<N, Arrays>& walk, team_place me, workspace words) {
  const int lanes = me.members % warp_size == 0 ? warp_size : me.members; // a block of odd size stays together
  const index_t pages_each = ceil_div(walk.map.pages, me.teams * me.members / lanes);
  const index_t first = (me.team * me.members + me.member) / lanes * pages_each;
  const team_place in_warp{me.member % lanes, lanes, 0, 1};
  if constexpr (Reduction::ordered) {
    auto state = reduction.identity();
    walk.for_each_part(first, first + pages_each, [&](const auto& part) {
      state = reduction.merge(state, fold_walk<Unroll, IndexOperand>(reduction, source, part, in_warp, words));
    });
    return state;
  } else { // a workspace is costly to start and settle, so one serves all the arrays
    auto running = reduction.start(words);
    walk.for_each_part(first, first + pages_each, [&](const auto& part) {
      for_each_in_walk<Unroll, lead_operand>(source, part, in_warp, taking_into<IndexOperand>(running, reduction));
    });
    return reduction.settle(running);
  }
}

} // namespace detail
GPUKIT_END_NAMESPACE
