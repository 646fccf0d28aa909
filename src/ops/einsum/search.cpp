#include "ops/einsum/search.hpp"

#include <algorithm>
#include <cmath>

namespace cotan::detail {
namespace {

constexpr int kAlwaysExact = 10, kSometimesExact = 16;

/// A step takes about as long as 50 flops of a contraction. Plans are reused, so the search may
/// take as long as a few runs of its result, up to about a second.
double step_budget(double flops, double effort) {
  constexpr double kStepsPerFlop = 0.05, kMostSteps = 5e8;
  return effort * std::min(kStepsPerFlop * flops, kMostSteps);
}

struct Candidate {
  Candidate(const Hypergraph& graph, Merges order)
      : merges(std::move(order)), flops(ContractionTree(graph, merges).flops()) {}
  void keep_cheaper(Candidate other) {
    if (other.flops < flops) *this = std::move(other);
  }

  Merges merges;
  double flops;
};

Candidate best_greedy(const Hypergraph& graph, double steps, Search& search) {
  const auto draw = [&] {
    const double credit = 2 * search.uniform(), noise = std::pow(0.01, search.uniform());
    return Candidate(graph, greedy_order(graph, {credit, noise}, search));
  };
  const double end = search.steps + steps;
  Candidate best = draw();
  while (search.steps < end) best.keep_cheaper(draw());
  return best;
}

}  // namespace

Merges find_order(const Hypergraph& graph, double effort, std::uint64_t seed) {
  const int count = length(graph.operands);
  const auto exact = [&] { return ContractionTree(graph, exact_order(graph)).merges(); };
  if (count <= kAlwaysExact) return exact();

  Search search{std::mt19937_64(seed)};
  Candidate best(graph, greedy_order(graph, {}, search));
  // Rounds grow, and the budget shrinks as they find cheaper orders.
  double round = 2 * search.steps;
  for (int index = 0;; ++index) {
    const double budget = step_budget(best.flops, effort), left = budget - search.steps;
    if (left <= 0) break;
    if (count <= kSometimesExact && std::pow(3.0, count) <= left) return exact();
    round = std::min({2 * round, budget / 5, left});
    // Fresh starts find other valleys; reheating the best order digs deeper in its own.
    const bool fresh = index % 2 == 0;
    const Merges start = fresh ? best_greedy(graph, round / 5, search).merges : best.merges;
    const double temperature = fresh ? 0.5 : 0.3;
    best.keep_cheaper({graph, annealed_order(graph, start, temperature, round, search)});
  }
  return ContractionTree(graph, best.merges).merges();
}

}  // namespace cotan::detail
