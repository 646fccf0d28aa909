// An unrolled Jacobian comes one op at a time, each for all directions, so nearly every value waits
// in memory for its reader. C compilers keep that order. This pass computes one result at a time,
// and takes next the one that lacks the fewest values. That is another entry of the same direction,
// whose values are still in registers.

#include <algorithm>
#include <set>

#include "kernel/functions.hpp"
#include "kernel/passes.hpp"

namespace cotan::detail::ir {
namespace {

using Kind = Node::Kind;

bool gains_by_order(const Kernel& kernel) {
  constexpr int kMostNodes = 20'000, kMostResults = 2000;
  // The arithmetic between calls runs while those wait for each other, so it is best left there.
  constexpr int kLeastPerCall = 100;
  std::set<std::pair<int, int64_t>> stored;
  int calls = 0;
  for (const Id id : kernel.body) {
    const Node& node = kernel[id];
    calls += is_library_call(kernel, node) ? 1 : 0;
    if (node.has_regions()) return false;
    if (node.buffer < 0) continue;
    const auto offset = node.operands.empty() ? std::nullopt : kernel.integer(node.operands[0]);
    const bool is_free =
        offset && (node.kind == Kind::load ? kernel.buffers[node.buffer].role == Buffer::Role::input
                                           : stored.emplace(node.buffer, *offset).second);
    if (!is_free) return false;
  }
  return length(kernel.body) <= kMostNodes && std::ssize(stored) <= kMostResults &&
         length(kernel.body) > kLeastPerCall * calls;
}

}  // namespace

void order_by_results(Kernel& kernel) {
  if (!gains_by_order(kernel)) return;
  Region results;
  std::ranges::copy_if(kernel.body, std::back_inserter(results),
                       [&](Id id) { return !kernel[id].is_value(); });
  // By node, whether each result needs it; and by result, how many nodes it still lacks.
  std::vector<std::vector<bool>> needs(kernel.nodes.size(), std::vector<bool>(results.size()));
  std::vector<int> lacking(results.size());
  for (int k = 0; k < length(results); ++k) {
    for (Region open{results[k]}; !open.empty();) {
      const Id id = open.back();
      open.pop_back();
      if (needs[id][k] || kernel[id].kind == Kind::literal) continue;
      needs[id][k] = true;
      ++lacking[k];
      open.insert(open.end(), kernel[id].operands.begin(), kernel[id].operands.end());
    }
  }

  Region left = std::exchange(kernel.body, {});
  for (std::size_t round = 0; round < results.size(); ++round) {
    const auto next = std::ranges::min_element(lacking) - lacking.begin();
    const auto ready = std::ranges::stable_partition(left, [&](Id id) { return !needs[id][next]; });
    for (const Id id : ready) {
      kernel.body.push_back(id);
      for (std::size_t k = 0; k < results.size(); ++k) lacking[k] -= needs[id][k] ? 1 : 0;
    }
    left.erase(ready.begin(), ready.end());
    lacking[next] = INT32_MAX;
  }
}

}  // namespace cotan::detail::ir
