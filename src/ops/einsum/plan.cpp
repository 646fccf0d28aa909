#include "ops/einsum/plan.hpp"

#include <algorithm>
#include <cmath>

#include "ops/einsum/pairing.hpp"
#include "ops/einsum/search.hpp"

namespace cotan::detail {
namespace {

bool has(const Labels& labels, int label) {
  return std::ranges::find(labels, label) != labels.end();
}
int position_of(const Labels& labels, int label) {
  return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
}

/// Drops extents of 1 and takes diagonals. Returns the labels that are left.
Labels plan_views(const Labels& written, Contraction::Operand& operand) {
  Labels labels;
  Shape squeezed;
  for (int axis = 0; axis < length(written); ++axis) {
    if (operand.shape[axis] == 1) continue;
    labels.push_back(written[axis]);
    squeezed.push_back(operand.shape[axis]);
  }
  if (labels.size() != written.size()) operand.squeezed = squeezed;
  for (int first = 0; first < length(labels);) {
    const int label = labels[first];
    const auto second = std::find(labels.begin() + first + 1, labels.end(), label);
    if (second == labels.end()) {
      ++first;
      continue;
    }
    operand.diagonals.push_back({first, static_cast<int>(second - labels.begin())});
    labels.erase(second);
    labels.erase(labels.begin() + first);
    labels.push_back(label);
  }
  return labels;
}

/// Returns the result's labels, without repeats and extents of 1.
Labels plan_result(Contraction& plan) {
  const Labels& output = plan.network.output;
  Labels open;
  Shape unsqueezed;
  for (int axis = 0; axis < length(output); ++axis) {
    const int64_t extent = plan.network.extents[output[axis]];
    const int first = position_of(output, output[axis]);
    plan.result_shape.push_back(extent);
    unsqueezed.push_back(first == axis ? extent : 1);
    if (extent == 1) continue;
    if (first == axis) {
      open.push_back(output[axis]);
    } else {
      plan.embedded.push_back({first, axis});
    }
  }
  if (open.size() != output.size()) plan.unsqueezed = unsqueezed;
  return open;
}

/// Sums the labels that only one operand has, and leaves the rest to the steps.
Hypergraph plan_operands(Contraction& plan, std::span<const Shape> shapes) {
  Hypergraph graph{.operands = {}, .extents = {}, .open = plan_result(plan)};
  for (const int64_t extent : plan.network.extents) {
    plan.is_empty = plan.is_empty || extent == 0;
    graph.extents.push_back(static_cast<double>(std::max<int64_t>(extent, 2)));
  }
  std::vector<int> holders(graph.extents.size());
  for (const int label : graph.open) ++holders[label];
  plan.operands.resize(shapes.size());
  for (int i = 0; i < length(shapes); ++i) {
    plan.operands[i].shape = shapes[i];
    graph.operands.push_back(plan_views(plan.network.inputs[i], plan.operands[i]));
    for (const int label : graph.operands[i]) ++holders[label];
  }
  for (int i = 0; i < length(shapes); ++i) {
    Labels& labels = graph.operands[i];
    for (int axis = 0; axis < length(labels); ++axis) {
      if (holders[labels[axis]] == 1) plan.operands[i].summed_axes.push_back(axis);
    }
    if (plan.operands[i].summed_axes.empty()) continue;
    plan.flops += graph.size(labels);
    plan.distributes = plan.distributes || shapes.size() > 1;
    std::erase_if(labels, [&](int label) { return holders[label] == 1; });
  }
  return graph;
}

/// An intermediate lists last the labels that are summed soonest. It is the layout that a step
/// aims at wherever it has a free choice, and it is the same in both operands of the next step.
void order_labels(const Hypergraph& graph, ContractionTree& tree) {
  const int count = length(tree.nodes);
  std::vector<int> last_held(graph.extents.size());
  for (int at = 0; at < count; ++at) {
    for (const int child : tree.nodes[at].children) {
      if (child < 0) continue;
      for (const int label : tree.nodes[child].labels) last_held[label] = at;
    }
  }
  for (int i = 0; i < length(graph.open); ++i) {
    last_held[graph.open[i]] = count + length(graph.open) - i;
  }
  for (int at = tree.leaf_count(); at < count; ++at) {
    std::ranges::sort(tree.nodes[at].labels, {},
                      [&](int label) { return std::pair(-last_held[label], label); });
  }
}

Reader reader_of(const Hypergraph& graph, const ContractionTree& tree, int at, int parent) {
  const auto [a, b] = tree.nodes[parent].children;
  const Labels &mine = tree.nodes[at].labels, &other = tree.nodes[a == at ? b : a].labels;
  Reader reader{.roles = {}, .width = 1};
  for (const int label : mine) {
    const bool kept = has(tree.nodes[parent].labels, label);
    reader.roles.push_back(!has(other, label) ? Role::left : kept ? Role::batch : Role::summed);
  }
  for (const int label : other) {
    if (!has(mine, label)) reader.width *= graph.extents[label];
  }
  // A product without a sum reads any layout.
  return tree.nodes[parent].summed_size > 1 ? reader : Reader{};
}

void plan_steps(Contraction& plan, const Hypergraph& graph, const ContractionTree& tree) {
  const int count = length(tree.nodes), leaves = tree.leaf_count();
  std::vector<int> parents(count, -1);
  for (int at = leaves; at < count; ++at) {
    for (const int child : tree.nodes[at].children) parents[child] = at;
  }
  // The caller's own tensors take no more memory.
  const auto held = [&](int at) {
    return at < leaves && plan.operands[at].summed_axes.empty() ? 0 : tree.nodes[at].size;
  };
  double live = 0;
  for (int at = 0; at < count; ++at) {
    const ContractionTree::Node& node = tree.nodes[at];
    plan.labels.push_back(node.labels);
    live += held(at);
    plan.peak_size = std::max(plan.peak_size, live);
    plan.largest_size = std::max(plan.largest_size, held(at));
    if (node.is_leaf()) continue;
    const auto [a, b] = node.children;
    const bool is_root = parents[at] < 0;
    const auto pairing = make_ref<Pairing>(
        std::array{tree.nodes[a].labels, tree.nodes[b].labels, node.labels}, plan.network.extents,
        is_root ? Reader{} : reader_of(graph, tree, at, parents[at]));
    plan.steps.push_back({node.children, {.object = pairing}, node.flops(), node.size});
    plan.flops += node.flops();
    plan.distributes = plan.distributes || (!is_root && node.summed_size > 1);
    live -= held(a) + held(b);
  }
  if (plan.embedded.empty()) return;
  double result_size = 1;
  for (const int64_t extent : plan.result_shape) result_size *= static_cast<double>(extent);
  plan.peak_size = std::max(plan.peak_size, held(count - 1) + result_size);
  plan.largest_size = std::max(plan.largest_size, result_size);
}

}  // namespace

Contraction::Contraction(const Subscripts& subscripts, std::span<const Shape> shapes,
                         const EinsumPlanOptions& options)
    : network(bind_shapes(subscripts, shapes)) {
  if (!(options.effort >= 0) || std::isinf(options.effort)) {
    fail<NumericError>("einsum: effort must be finite and not negative, but is ", options.effort);
  }
  const Hypergraph graph = plan_operands(*this, shapes);
  ContractionTree tree(graph, options.order
                                  ? merges_of(*options.order, length(shapes))
                                  : find_order(graph, is_empty ? 0 : options.effort, options.seed));
  order_labels(graph, tree);
  plan_steps(*this, graph, tree);
  if (labels.back() != graph.open) {
    for (const int label : graph.open) permutation.push_back(position_of(labels.back(), label));
  }
  const auto as_is = [&](int i) { return labels[i] == network.inputs[i]; };
  is_one_step =
      steps.size() == 1 && !is_empty && as_is(0) && as_is(1) && labels[2] == network.output;
  if (is_empty) {
    for (Step& step : steps) step.flops = step.size = 0;
    flops = 0;
    largest_size = 1;
    for (const int64_t extent : result_shape) largest_size *= static_cast<double>(extent);
    peak_size = largest_size;
  }
}

const Contraction& Contraction::of(const EinsumPlan& plan) {
  if (!plan.contraction_) fail<Error>("einsum: this EinsumPlan was moved from");
  return *plan.contraction_;
}

}  // namespace cotan::detail
