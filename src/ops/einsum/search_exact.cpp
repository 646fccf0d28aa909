// Dynamic programming over subsets of the operands, which are bit masks.

#include <bit>
#include <limits>

#include "ops/einsum/search.hpp"

namespace cotan::detail {
namespace {

/// Replaces each entry by the product of the entries of all its subsets.
void multiply_over_subsets(std::vector<double>& values) {
  for (unsigned bit = 1; bit < values.size(); bit *= 2) {
    for (unsigned set = 0; set < values.size(); ++set) {
      if ((set & bit) != 0) values[set] *= values[set ^ bit];
    }
  }
}

int append_merges(unsigned set, const std::vector<unsigned>& splits, int count, Merges& merges) {
  if (std::has_single_bit(set)) return std::countr_zero(set);
  const int a = append_merges(splits[set], splits, count, merges);
  const int b = append_merges(set ^ splits[set], splits, count, merges);
  merges.push_back({a, b});
  return count + length(merges) - 1;
}

}  // namespace

Merges exact_order(const Hypergraph& graph) {
  const int count = length(graph.operands);
  const unsigned all = (1U << count) - 1, result = all + 1;
  std::vector<unsigned> holders(graph.extents.size());
  for (int operand = 0; operand < count; ++operand) {
    for (const int label : graph.operands[operand]) holders[label] |= 1U << operand;
  }
  for (const int label : graph.open) holders[label] |= result;

  // inside[set] is the size of the labels that occur nowhere else. The result is one more member.
  std::vector<double> inside(2 * std::size_t{result}, 1);
  for (int label = 0; label < length(holders); ++label) {
    if (holders[label] != 0) inside[holders[label]] *= graph.extents[label];
  }
  multiply_over_subsets(inside);

  std::vector<double> cheapest(result);
  std::vector<unsigned> splits(result);
  for (unsigned set = 1; set <= all; ++set) {
    if (std::has_single_bit(set)) continue;
    const double size = inside.back() / inside[(all ^ set) | result] / inside[set];
    const unsigned lowest = set & -set, others = set ^ lowest;
    double best = std::numeric_limits<double>::infinity();
    splits[set] = others;
    for (unsigned part = others; part != 0; part = (part - 1) & others) {
      const double below = cheapest[part] + cheapest[set ^ part];
      if (below >= best) continue;
      // The ratio is an integer, but for rounding.
      const double summed = inside[set] / (inside[part] * inside[set ^ part]);
      const double flops = below + step_flops(size, summed < 1.5 ? 1 : summed);
      if (flops < best) {
        best = flops;
        splits[set] = part;
      }
    }
    cheapest[set] = best;
  }
  Merges merges;
  append_merges(all, splits, count, merges);
  return merges;
}

}  // namespace cotan::detail
