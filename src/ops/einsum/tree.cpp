#include "ops/einsum/tree.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"

namespace cotan::detail {

double Hypergraph::size(const Labels& labels) const {
  double product = 1;
  for (const int label : labels) product *= extents[label];
  return product;
}

LiveTensors::LiveTensors(const Hypergraph& graph) : graph_(graph), holders_(graph.extents.size()) {
  nodes.reserve(2 * graph.operands.size());
  for (const Labels& labels : graph.operands) {
    nodes.push_back({.labels = labels, .size = graph.size(labels)});
    for (const int label : labels) ++holders_[label];
  }
  for (const int label : graph.open) ++holders_[label];
}

int LiveTensors::merge(int a, int b) {
  ContractionTree::Node merged{.labels = {}, .children = {a, b}};
  Labels& labels = merged.labels;
  labels.reserve(nodes[a].labels.size() + nodes[b].labels.size());
  labels = nodes[a].labels;
  for (const int label : nodes[b].labels) {
    if (const auto shared = std::ranges::find(labels, label); shared == labels.end()) {
      labels.push_back(label);
    } else if (--holders_[label] == 1) {
      holders_[label] = 0;
      merged.summed_size *= graph_.extents[label];
      labels.erase(shared);
    }
  }
  merged.size = graph_.size(labels);
  nodes.push_back(std::move(merged));
  return length(nodes) - 1;
}

ContractionTree::ContractionTree(const Hypergraph& graph, const Merges& merges) {
  LiveTensors live(graph);
  for (const auto [a, b] : merges) live.merge(a, b);
  nodes = std::move(live.nodes);
}

double ContractionTree::flops() const {
  double total = 0;
  for (const Node& node : nodes) total += node.flops();
  return total;
}

Merges ContractionTree::merges() const {
  // Reversed, a walk from the root has every node after its children.
  const auto bottom_up = [&](const auto& children_of) {
    std::vector<int> walk, pending{length(nodes) - 1};
    while (!pending.empty()) {
      const int at = pending.back();
      pending.pop_back();
      if (nodes[at].is_leaf()) continue;
      walk.push_back(at);
      for (const int child : children_of(at)) pending.push_back(child);
    }
    std::ranges::reverse(walk);
    return walk;
  };

  std::vector<double> peak(nodes.size()), held(nodes.size());
  const auto hungrier_first = [&](int at) {
    const auto [a, b] = nodes[at].children;
    return peak[a] - held[a] >= peak[b] - held[b] ? std::array{a, b} : std::array{b, a};
  };
  for (const int at : bottom_up([&](int parent) { return nodes[parent].children; })) {
    const auto [a, b] = hungrier_first(at);
    held[at] = nodes[at].size;
    peak[at] = std::max({peak[a], held[a] + peak[b], held[a] + held[b] + held[at]});
  }

  Merges merges;
  std::vector<int> renumbered(nodes.size());
  std::iota(renumbered.begin(), renumbered.end(), 0);
  for (const int at : bottom_up(hungrier_first)) {
    const auto [a, b] =
        std::minmax(renumbered[nodes[at].children[0]], renumbered[nodes[at].children[1]]);
    renumbered[at] = leaf_count() + length(merges);
    merges.push_back({a, b});
  }
  return merges;
}

Merges merges_of(const ContractionOrder& order, int operand_count) {
  std::vector<int> list(operand_count);
  std::iota(list.begin(), list.end(), 0);
  Merges merges;
  for (int step = 0; step < length(order); ++step) {
    std::vector<int> positions = order[step];
    if (positions.empty()) fail<ShapeError>("einsum: step ", step, " of the order is empty");
    int result = -1;
    for (const int position : positions) {
      if (position < 0 || position >= length(list)) {
        fail<ShapeError>("einsum: step ", step, " of the order names position ", position,
                         ", but the list then has ", list.size(), " operands");
      }
      if (list[position] < 0) {
        fail<ShapeError>("einsum: step ", step, " of the order names position ", position,
                         " twice");
      }
      const int taken = std::exchange(list[position], -1);
      if (result >= 0) merges.push_back({result, taken});
      result = result < 0 ? taken : operand_count + length(merges) - 1;
    }
    std::ranges::sort(positions, std::greater<>());
    for (const int position : positions) list.erase(list.begin() + position);
    list.push_back(result);
  }
  if (list.size() != 1) {
    fail<ShapeError>("einsum: the order leaves ", list.size(), " of ", operand_count,
                     " operands; it must contract them to one");
  }
  return merges;
}

ContractionOrder order_of(const Merges& merges) {
  int next = length(merges) + 1;
  std::vector<int> list(next);  // stays ascending
  std::iota(list.begin(), list.end(), 0);
  const auto position = [&](int tensor) {
    return static_cast<int>(std::ranges::lower_bound(list, tensor) - list.begin());
  };
  ContractionOrder order;
  for (const auto [a, b] : merges) {
    const int first = position(a), second = position(b);
    order.push_back({first, second});
    list.erase(list.begin() + std::max(first, second));
    list.erase(list.begin() + std::min(first, second));
    list.push_back(next++);
  }
  return order;
}

}  // namespace cotan::detail
