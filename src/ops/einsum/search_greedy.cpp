// A randomised greedy order. It chooses labels, not pairs: for a label on two tensors that is the
// usual pairwise heuristic, and for one on many it is variable elimination, which pairwise scores
// imitate badly.

#include <algorithm>
#include <cmath>
#include <queue>
#include <tuple>

#include "ops/einsum/search.hpp"

namespace cotan::detail {
namespace {

template <class T>
using MinQueue = std::priority_queue<T, std::vector<T>, std::greater<>>;

class Elimination {
 public:
  Elimination(const Hypergraph& graph, const GreedyOptions& options, Search& search)
      : graph_(graph),
        options_(options),
        search_(search),
        live_(graph),
        gone_(2 * graph.operands.size()),
        labels_(graph.extents.size()) {
    for (int tensor = 0; tensor < length(graph.operands); ++tensor) {
      for (const int label : graph.operands[tensor]) labels_[label].tensors.push_back(tensor);
    }
    for (const int label : graph.open) labels_[label].open = true;
  }

  Merges run() && {
    for (int label = 0; label < length(labels_); ++label) offer(label);
    while (!offers_.empty()) {
      const auto [score, label, version] = offers_.top();
      offers_.pop();
      if (version != labels_[label].version || live_.holders(label) == 0) continue;
      const int merged = merge_all(tensors_with(label));
      for (const int other : live_.nodes[merged].labels) labels_[other].tensors.push_back(merged);
      for (const int other : live_.nodes[merged].labels) offer(other);
    }
    std::vector<int> rest;
    for (int tensor = 0; tensor < length(live_.nodes); ++tensor) {
      if (!gone_[tensor]) rest.push_back(tensor);
    }
    merge_all(rest);
    return std::move(merges_);
  }

 private:
  struct Label {
    std::vector<int> tensors;  ///< some may be gone
    int version = 0, seen = 0, crowd = 0;
    bool open = false;
  };

  const std::vector<int>& tensors_with(int label) {
    std::erase_if(labels_[label].tensors, [&](int tensor) { return gone_[tensor]; });
    return labels_[label].tensors;
  }

  void offer(int label) {
    Label& state = labels_[label];
    if (state.open || live_.holders(label) == 0) return;
    // Scoring a label on thousands of tensors after every merge would take quadratic time.
    constexpr int kCrowded = 64;
    if (live_.holders(label) > kCrowded && 2 * live_.holders(label) > state.crowd &&
        state.version > 0) {
      return;
    }
    state.crowd = live_.holders(label);

    double removed = 0, created = 1;
    touched_.clear();
    for (const int tensor : tensors_with(label)) {
      removed += live_.nodes[tensor].size;
      for (const int other : live_.nodes[tensor].labels) {
        if (labels_[other].seen++ == 0) touched_.push_back(other);
      }
    }
    for (const int other : touched_) {
      if (std::exchange(labels_[other].seen, 0) < live_.holders(other)) {
        created *= graph_.extents[other];
      }
    }
    const double growth = std::isinf(created) ? created : created - options_.credit * removed;
    const double gumbel = options_.noise > 0 ? -std::log(-std::log(search_.uniform())) : 0;
    const double score = std::copysign(std::log1p(std::abs(growth)), growth);
    offers_.emplace(std::isnan(score) ? 0 : score - options_.noise * gumbel, label,
                    ++state.version);
    search_.steps += 100 + 3 * length(touched_);
  }

  /// The smallest two first.
  int merge_all(const std::vector<int>& tensors) {
    MinQueue<std::pair<double, int>> queue;
    for (const int tensor : tensors) queue.emplace(live_.nodes[tensor].size, tensor);
    while (true) {
      const int a = queue.top().second;
      queue.pop();
      if (queue.empty()) return a;
      const int b = queue.top().second;
      queue.pop();
      gone_[a] = gone_[b] = true;
      merges_.push_back({a, b});
      const int merged = live_.merge(a, b);
      queue.emplace(live_.nodes[merged].size, merged);
      search_.steps += 300;
    }
  }

  const Hypergraph& graph_;
  GreedyOptions options_;
  Search& search_;
  LiveTensors live_;
  std::vector<bool> gone_;
  std::vector<Label> labels_;
  Labels touched_;
  MinQueue<std::tuple<double, int, int>> offers_;
  Merges merges_;
};

}  // namespace

Merges greedy_order(const Hypergraph& graph, const GreedyOptions& options, Search& search) {
  return Elimination(graph, options, search).run();
}

}  // namespace cotan::detail
