#include "kernel/parallel_nests.hpp"

#include <algorithm>
#include <map>

#include "kernel/rewriter.hpp"
#include "kernel/uniformity.hpp"

namespace cotan::detail::ir {
namespace {

using Kind = Node::Kind;

/// Builds the kernel again, only to learn the bounds that the builder finds.
class RangeFinder final : public Rewriter {
 public:
  using Rewriter::Rewriter;

  std::vector<Range> find() && {
    rewrite_all(from_.body);
    std::vector<Range> ranges(from_.nodes.size());
    for (Id id = 0; id < length(ranges); ++id) {
      if (const Value x = mapped(id); x.defined()) ranges[id] = builder_.range(x);
    }
    return ranges;
  }
};

bool is_access(const Node& node) { return node.kind == Kind::load || node.kind == Kind::store; }

bool is_moderate(Range range) {
  constexpr int64_t kFar = int64_t{1} << 31;
  return range.is_within(-kFar, kFar);
}

}  // namespace

std::vector<Range> ranges_of(const Kernel& kernel) { return RangeFinder(kernel).find(); }

/// A constant plus multiples of values.
struct ParallelNests::Offset {
  int64_t constant = 0;
  std::map<Id, int64_t> factors = {};
};

ParallelNests::ParallelNests(const Kernel& kernel, int sizes)
    : kernel_(kernel),
      ranges_(ranges_of(kernel)),
      is_data_(kernel.nodes.size()),
      first_(kernel.nodes.size(), -1),
      last_(kernel.nodes.size(), -1) {
  int position = 0;
  const auto visit = [&](const auto& self, const Region& region) -> void {
    for (const Id id : region) {
      const Node& node = kernel[id];
      is_data_[id] = (node.kind == Kind::load && node.buffer != sizes) ||
                     std::ranges::any_of(node.operands, [&](Id x) { return is_data(x); });
      first_[id] = position++;
      self(self, node.body);
      self(self, node.other);
      last_[id] = position - 1;
    }
  };
  visit(visit, kernel.body);
}

Range ParallelNests::range(Id id) const { return ranges_[id]; }

double ParallelNests::trips(Id loop) const {
  constexpr double kLikelySteps = 16, kLikelySize = 1 << 20;
  if (const auto known = kernel_.trips(kernel_[loop])) return static_cast<double>(*known);
  const Range index = range(loop);
  if (is_moderate(index)) return 1 + static_cast<double>(index.high - index.low) / 2;
  return is_data(loop) ? kLikelySteps : kLikelySize;
}

double ParallelNests::points(const Nest& nest) const {
  double count = 1;
  for (const Id loop : nest.loops) count *= trips(loop);
  return count;
}

// The parallel loop that ends this one's body, if all before it may be repeated at each of its
// points; or -1.
Id ParallelNests::only_inner_loop(Id outermost, Id loop) const {
  const Region& body = kernel_[loop].body;
  if (body.empty()) return -1;
  const Node& inner = kernel_[body.back()];
  if (inner.kind != Kind::loop || inner.order != Order::parallel || inner.number != 1 ||
      std::ranges::any_of(inner.operands,
                          [&](Id x) { return x == outermost || is_inside(outermost, x); }))
    return -1;
  const std::vector<int> written = buffers_written(kernel_, inner);
  const auto is_repeatable = [&](Id id) {
    const Node& node = kernel_[id];
    return node.kind == Kind::fail_if ||
           (node.is_value() && !std::ranges::binary_search(written, node.buffer));
  };
  return std::all_of(body.begin(), body.end() - 1, is_repeatable) ? body.back() : -1;
}

void ParallelNests::add_terms(Id id, int64_t factor, Offset& offset) const {
  const Node& node = kernel_[id];
  const int64_t multiplier =
      node.is_map(MapFn::multiply) ? kernel_.integer(node.operands[1]).value_or(0) : 0;
  if (const auto known = kernel_.integer(id); known && is_moderate({*known, *known})) {
    offset.constant += factor * *known;
  } else if (node.is_map(MapFn::add)) {
    for (const Id operand : node.operands) add_terms(operand, factor, offset);
  } else if (multiplier != 0 && factor == 1 && is_moderate({multiplier, multiplier})) {
    add_terms(node.operands[0], multiplier, offset);
  } else {
    offset.factors[id] += factor;
  }
}

// Iteration i stores at i stride + rest. Modulo stride trips, whatever picks an outer axis drops
// out of the rest. If what remains varies by less than the stride, no two iterations meet.
bool ParallelNests::never_meet(Id loop, const std::vector<Id>& stores) const {
  const Range index = range(loop);
  if (!is_moderate(index)) return false;
  std::optional<std::map<Id, int64_t>> common;
  double lowest = INFINITY, highest = -INFINITY;
  for (const Id store : stores) {
    Offset offset;
    add_terms(kernel_[store].operands[0], 1, offset);
    const int64_t stride = std::abs(offset.factors[loop]),
                  period = stride * (index.high - index.low + 1);
    if (period <= 0) return false;

    std::map<Id, int64_t> outside;
    auto low = static_cast<double>((offset.constant % period + period) % period), high = low;
    for (const auto& [id, factor] : offset.factors) {
      if (id != loop && factor % period == 0) continue;
      if (!is_inside(loop, id)) {
        outside[id] = factor;
        continue;
      }
      const double a = static_cast<double>(factor) * static_cast<double>(range(id).low),
                   b = static_cast<double>(factor) * static_cast<double>(range(id).high);
      low += std::min(a, b);
      high += std::max(a, b);
    }
    lowest = std::min(lowest, low);
    highest = std::max(highest, high);
    if (outside != common.value_or(outside) || highest - lowest >= static_cast<double>(stride))
      return false;
    common = std::move(outside);
  }
  return true;
}

// Nothing if the threads would race.
std::optional<std::set<Accumulator>> ParallelNests::accumulators_of(const Ids& loops) const {
  const Id outermost = loops[0];
  const bool is_grid = kernel_[outermost].order == Order::grid;
  std::map<int, std::vector<Id>> combining;  // by buffer
  std::set<int> own, otherwise_used;
  kernel_.walk(kernel_[outermost].body, [&](Id id) {
    const Node& node = kernel_[id];
    if (node.kind == Kind::local) own.insert(node.buffer);
    if (!is_access(node) || own.contains(node.buffer)) return;
    node.combines ? combining[node.buffer].push_back(id) : void(otherwise_used.insert(node.buffer));
  });

  std::set<Accumulator> found;
  for (const auto& entry : combining) {
    const int buffer = entry.first;
    const std::vector<Id>& stores = entry.second;
    if (is_joined_by_blocks(kernel_.buffers[buffer])) continue;
    // A large joined output is copied for each team, and one team should cover many elements.
    if (is_grid && kernel_.buffers[buffer].joined && loops.size() > 1) return std::nullopt;
    // The grid's own points meet only in joined outputs.
    if (std::all_of(loops.begin() + (is_grid ? 1 : 0), loops.end(),
                    [&](Id loop) { return never_meet(loop, stores); }))
      continue;

    const MapFn fn = kernel_[stores[0]].fn;
    if (is_grid || otherwise_used.contains(buffer) ||
        std::ranges::any_of(stores, [&](Id id) { return kernel_[id].fn != fn; }))
      return std::nullopt;
    const bool are_fixed = std::ranges::none_of(stores, [&](Id id) {
      const Id offset = kernel_[id].operands[0];
      return offset == outermost || is_inside(outermost, offset);
    });
    if (!are_fixed && kernel_.buffers[buffer].size > kMostOwnTotals) return std::nullopt;
    for (const Id id : stores) found.insert({buffer, are_fixed ? kernel_[id].operands[0] : -1, fn});
  }
  return found;
}

void ParallelNests::order_by_speed(Nest& nest) const {
  std::ranges::reverse(nest.loops);
  if (nest.loops.size() == 1) return;
  std::vector<double> wastes;
  for (const Id loop : nest.loops) {
    const Uniformity along(kernel_, loop);
    double& waste = wastes.emplace_back();
    kernel_.walk(nest.body, [&](Id id) {
      const Node& node = kernel_[id];
      if (is_access(node) && !along.owns(node.buffer))
        waste += (node.kind == Kind::store ? 2 : 1) * waste_of(along.stride(node.operands[0]));
    });
  }
  Id* fastest = nest.loops.begin() + (std::ranges::min_element(wastes) - wastes.begin());
  std::rotate(nest.loops.begin(), fastest, fastest + 1);
}

// Short straight code waits for memory, which it reads fastest 16 bytes at a time.
void ParallelNests::choose_width(Nest& nest) const {
  constexpr int kPackBytes = 16, kMostNodes = 96, kFewestPoints = 2048;
  if (length(nest.body) > kMostNodes || points(nest) < kFewestPoints) return;
  const Uniformity along(kernel_, nest.loops[0]);
  std::set<Id> packed;
  int item = 1;
  for (const Id id : nest.body) {
    const Node& node = kernel_[id];
    if (node.has_regions() || node.kind == Kind::local) return;
    if (!is_access(node)) continue;
    const Buffer& buffer = kernel_.buffers[node.buffer];
    const Id offset = node.operands[0];
    if (buffer.joined && !is_joined_by_blocks(buffer)) return;
    if (along.is_uniform(offset)) continue;
    if (along.stride(offset) != 1 || node.mask() >= 0 || node.combines || is_data(offset) ||
        buffer.role == Buffer::Role::local)
      return;
    packed.insert(id);
    item = std::max(item, static_cast<int>(item_size(node.dtype)));
  }
  // Only a single loop can leave a remainder to other code.
  const int width = std::min(kPackBytes / item, 4);
  const bool divides = kernel_.trips(kernel_[nest.loops[0]]).value_or(1) % width == 0;
  if (packed.empty() || width == 1 || (nest.loops.size() > 1 && !divides)) return;
  nest.width = width;
  nest.packed = std::move(packed);
}

// A compiler cannot move a load ahead of the last point's store, which might be to the same place.
int ParallelNests::ways_for(const Nest& nest, double points_each) const {
  constexpr int kMostNodes = 256, kMostWays = 4;
  const auto is_known = [&](Id loop) { return kernel_.trips(kernel_[loop]).has_value(); };
  if (nest.width > 1 || !std::ranges::all_of(nest.loops, is_known)) return 1;
  bool waits = false;
  for (const Id id : nest.body) {
    const Node& node = kernel_[id];
    if (node.has_regions() || node.kind == Kind::local) return 1;
    waits |= node.kind == Kind::load && kernel_.buffers[node.buffer].role != Buffer::Role::local;
  }
  int ways = 1;
  while (waits && ways < kMostWays && 2 * ways * length(nest.body) <= kMostNodes &&
         1.5 * ways <= points_each)
    ways *= 2;
  return ways;
}

std::optional<Nest> ParallelNests::nest_at(Id loop) const {
  if (kernel_[loop].order == Order::serial || kernel_[loop].number != 1) return std::nullopt;
  Ids loops;
  for (Id inner = loop; inner >= 0; inner = only_inner_loop(loop, inner)) loops.push_back(inner);
  for (; !loops.empty(); loops.pop_back()) {
    auto accumulators = accumulators_of(loops);
    if (!accumulators) continue;
    Nest nest{loops, {}, std::move(*accumulators)};
    for (const Id own : loops) {
      const Region& body = kernel_[own].body;
      nest.body.insert(nest.body.end(), body.begin(), body.end() - (own == loops.back() ? 0 : 1));
    }
    order_by_speed(nest);
    choose_width(nest);
    return nest;
  }
  return std::nullopt;
}

}  // namespace cotan::detail::ir
