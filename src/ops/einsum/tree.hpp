// Contraction trees and their cost.
#pragma once

#include <array>
#include <vector>

#include "ops/einsum/network.hpp"

namespace cotan::detail {

/// A network as the order search sees it. No operand repeats a label, every extent is at least 2,
/// and a label that is not open belongs to two operands or more.
struct Hypergraph {
  std::vector<Labels> operands;
  std::vector<double> extents;
  Labels open;

  double size(const Labels& labels) const;
};

/// An order. With n operands, entry i makes tensor n + i from two earlier ones.
using Merges = std::vector<std::array<int, 2>>;

/// As opt_einsum counts: a product for each term, and a sum too if any label is summed.
inline double step_flops(double result_size, double summed_size) {
  return result_size * (summed_size > 1 ? 2 * summed_size : 1);
}

/// The operands, then one node for each merge. The root is last.
struct ContractionTree {
  struct Node {
    Labels labels;
    std::array<int, 2> children = {-1, -1};
    double size = 1, summed_size = 1;

    bool is_leaf() const { return children[0] < 0; }
    double flops() const { return is_leaf() ? 0 : step_flops(size, summed_size); }
  };

  ContractionTree(const Hypergraph& graph, const Merges& merges);

  int leaf_count() const { return (length(nodes) + 1) / 2; }
  double flops() const;
  /// Depth first, and the hungrier child first, which keeps few intermediates alive.
  Merges merges() const;

  std::vector<Node> nodes;
};

/// The tensors that are left while a network is being contracted.
class LiveTensors {
 public:
  explicit LiveTensors(const Hypergraph& graph);
  /// Contracts two of them, and gives the number of the result.
  int merge(int a, int b);
  /// How many of them have the label; the result counts as one more.
  int holders(int label) const { return holders_[label]; }

  std::vector<ContractionTree::Node> nodes;

 private:
  const Hypergraph& graph_;
  std::vector<int> holders_;
};

/// ShapeError if the order does not contract that many operands to one.
Merges merges_of(const ContractionOrder& order, int operand_count);
ContractionOrder order_of(const Merges& merges);

}  // namespace cotan::detail
