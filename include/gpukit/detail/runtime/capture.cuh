// The graph that a stream is capturing, as far as it has got.
#pragma once

#include <gpukit/detail/runtime/error.cuh>

#include <set>
#include <vector>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

// CUDA 13 gave the plain names to the forms that know the kinds of edges.
#if CUDART_VERSION >= 13000
#define GPUKIT_WITH_EDGES(function, version) function
#else
#define GPUKIT_WITH_EDGES(function, version) function##version
#endif

using node_set = std::set<cudaGraphNode_t>;

class capture_state {
public:
  GPUKIT_RARE explicit capture_state(cudaStream_t stream) {
    cudaStreamCaptureStatus status{};
    const cudaGraphNode_t* nodes = nullptr;
    const cudaGraphEdgeData* edges = nullptr;
    std::size_t count = 0;
    check(GPUKIT_WITH_EDGES(cudaStreamGetCaptureInfo, _v3)(stream, &status, &id, &graph, &nodes, &edges, &count));
    if (status != cudaStreamCaptureStatusActive) check(cudaErrorStreamCaptureInvalidated);
    append_ordering(nodes, edges, count, latest);
  }

  /// The nearest of the wanted nodes that ends before the stream's next one starts; or null.
  [[nodiscard]] GPUKIT_RARE cudaGraphNode_t find_earlier(const node_set& wanted) const {
    if (wanted.empty()) return nullptr;
    std::vector<cudaGraphNode_t> queue = latest;
    node_set seen;
    for (std::size_t i = 0; i < queue.size(); ++i) {
      cudaGraphNode_t node = queue[i];
      if (!seen.insert(node).second) continue;
      if (wanted.count(node) > 0) return node;
      std::size_t count = 0;
      check(GPUKIT_WITH_EDGES(cudaGraphNodeGetDependencies, _v2)(node, nullptr, nullptr, &count));
      if (count == 0) continue;
      std::vector<cudaGraphNode_t> nodes(count);
      std::vector<cudaGraphEdgeData> edges(count);
      check(GPUKIT_WITH_EDGES(cudaGraphNodeGetDependencies, _v2)(node, nodes.data(), edges.data(), &count));
      append_ordering(nodes.data(), edges.data(), count, queue);
    }
    return nullptr;
  }

  unsigned long long id = 0;
  cudaGraph_t graph = nullptr;
  std::vector<cudaGraphNode_t> latest; ///< the nodes that the stream's next one will follow

private:
  /// Leaves out edges that wait only for a kernel to have begun.
  static void append_ordering(const cudaGraphNode_t* nodes, const cudaGraphEdgeData* edges, std::size_t count,
                              std::vector<cudaGraphNode_t>& list) {
    for (std::size_t i = 0; i < count; ++i) {
      if (edges == nullptr || edges[i].from_port != cudaGraphKernelNodePortLaunchCompletion) list.push_back(nodes[i]);
    }
  }
};

#undef GPUKIT_WITH_EDGES

/// Has release(object) called once the graph and all its copies are gone. That may not call CUDA.
inline void tie_to(cudaGraph_t graph, void* object, cudaHostFn_t release) {
  cudaUserObject_t tie{};
  check(cudaUserObjectCreate(&tie, object, release, 1, cudaUserObjectNoDestructorSync));
  const cudaError_t retained = cudaGraphRetainUserObject(graph, tie);
  cudaUserObjectRelease(tie);
  check(retained);
}

} // namespace detail
GPUKIT_END_NAMESPACE
