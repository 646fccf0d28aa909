#include "compile/dataflow.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compile/passes/updates.hpp"
#include "ir/standalone.hpp"
#include "ops/in_place.hpp"
#include "ops/scratch.hpp"

namespace cotan::detail {
namespace {

using Form = OpGrid::Form;

// Each read of an inlined value recurses through the tree under it.
constexpr int kDeepest = 24, kMostViews = 64;
constexpr double kAlwaysStored = INFINITY;

// A small value stays in the nearest cache, or in registers.
double cost_of_storing(int64_t count) {
  return std::clamp(2 * std::log2(static_cast<double>(count)) - 16, 3.0, kStoringCost);
}

// The bits of the operand's axes that a view merges into one that is too long to unroll. A GPU's
// threads divide to find their places anyway.
std::uint64_t merged_axes(const Spec& operand, const OpGrid& view) {
  const auto is_long = [](const GridAxis& axis) {
    return axis.operands[0] == GridAxis::kAnywhere && axis.extent > kLongestFolding;
  };
  if (operand.device != Device::cpu() || view.axes.size() >= operand.shape.size() ||
      std::ranges::none_of(view.axes, is_long))
    return 0;
  std::uint64_t bits = ~std::uint64_t{0};
  for (const GridAxis& axis : view.axes) {
    if (axis.operands[0] >= 0) bits &= ~(std::uint64_t{1} << axis.operands[0]);
  }
  return bits;
}

}  // namespace

const Dataflow& Dataflows::of(const Program& traced) {
  std::unique_ptr<Dataflow>& known = known_[&traced];
  if (!known) known = std::make_unique<Dataflow>(passes_.optimized(traced), *this);
  return *known;
}

Dataflow::Dataflow(const Program& optimized, Dataflows& others)
    : program(optimized),
      makers_(program.slots.size(), -1),
      bases_(program.slots.size()),
      depths_(program.instructions.size()),
      is_output_(program.slots.size()),
      merged_(program.slots.size()),
      readers_(program.slots.size()) {
  std::iota(bases_.begin(), bases_.end(), 0);
  std::vector<bool> is_overwritten(program.slots.size());
  std::vector<int> views(program.slots.size());  // between a slot and its base
  for (const Instruction& at : program.instructions) {
    for (const int slot : at.results) makers_[slot] = length(facts_);
    Facts& facts =
        facts_.emplace_back(control_flow_of(at) != nullptr ? facts_of_flow(program, at, others)
                                                           : Facts{grid_of(program, at)});
    if (facts.grid.form == Form::update) facts.overwrites = 1;
    if (facts.grid.form == Form::element && is_view(at)) {
      merged_[at.operands[0]] |= merged_axes(program.slots[at.operands[0]].spec, facts.grid);
      if (views[at.operands[0]] == kMostViews) {
        if (!is_standalone()) facts.grid = OpGrid::library("it ends a long chain of views");
      } else {
        views[at.results[0]] = views[at.operands[0]] + 1;
        bases_[at.results[0]] = bases_[at.operands[0]];
      }
    }
    for (int k = 0; k < facts.overwrites; ++k) is_overwritten[bases_[at.operands[k]]] = true;
  }
  for (const int slot : program.outputs) is_output_[bases_[slot]] = true;

  const std::vector<double> reads = count_reads();
  for (int i = 0; i < length(facts_); ++i) {
    const Slots& results = program.instructions[i].results;
    survey(i, results.empty() ? 0 : reads[results[0]], is_overwritten);
    if (!facts_[i].is_root) continue;
    roots.push_back(i);
    for (const Read& read : facts_[i].reads) {
      if (std::vector<int>& list = readers_[read.slot]; list.empty() || list.back() != i)
        list.push_back(i);
    }
  }
}

// By slot: how many times its elements are asked for, in all.
std::vector<double> Dataflow::count_reads() const {
  std::vector<double> reads(program.slots.size());
  for (const int slot : program.outputs) reads[slot] = kAlwaysStored;
  for (int i = length(facts_) - 1; i >= 0; --i) {
    const Instruction& at = program.instructions[i];
    const OpGrid& grid = facts_[i].grid;
    const bool needs_memory =
        grid.form == Form::library || grid.form == Form::block || is_small_update(program, at);
    for (int k = 0; k < length(at.operands); ++k) {
      const int slot = at.operands[k];
      if (needs_memory || k < facts_[i].overwrites) {
        reads[slot] = kAlwaysStored;
      } else if (k == 0 || slot != at.operands[k - 1]) {
        reads[slot] +=
            bases_[at.results[0]] != at.results[0] ? reads[at.results[0]] : points_of(grid);
      }
    }
  }
  return reads;
}

void Dataflow::survey(int instruction, double reads, const std::vector<bool>& is_overwritten) {
  constexpr int64_t kLargestTable = 256;
  const Instruction& at = program.instructions[instruction];
  Facts& facts = facts_[instruction];
  const OpGrid& grid = facts.grid;
  const auto add = [&](Read read) {
    if (std::ranges::count(facts.reads, read) == 0) facts.reads.push_back(std::move(read));
  };

  facts.cost = grid.work;
  for (int k = 0; k < length(at.operands); ++k) {
    const int slot = at.operands[k];
    const bool is_new = k == 0 || slot != at.operands[k - 1];
    // An inlined element's reads are merged into its reader's, whichever operand they came by.
    Read own{slot, {}, grid.form == Form::element ? 0 : k};
    for (const GridAxis& axis : grid.axes) own.axes.push_back(axis.operands[k]);
    const auto axes_where = [&](auto holds) {
      std::uint64_t bits = 0;
      for (int axis = 0; axis < length(own.axes); ++axis)
        bits |= std::uint64_t{holds(own.axes[axis])} << axis;
      return bits;
    };
    if (grid.form != Form::reduction && !is_view(at)) {
      (at.op->family == Primitive::copy ? facts.edges : facts.tables) |=
          axes_where([](int axis) { return axis == GridAxis::kAnywhere; });
    }
    if (!is_inlined(slot)) {
      const int64_t count = count_at(program, slot);
      facts.cost += is_new && count > 1 ? 1 : 0;
      if (program.slots[slot].constant.defined() && count > 1 && count <= kLargestTable)
        facts.tables |= axes_where([](int axis) { return axis != GridAxis::kAbsent; });
      add(std::move(own));
      continue;
    }
    const Facts& under = facts_[makers_[slot]];
    facts.cost += is_new ? under.cost : 0;
    const auto among = [&](std::uint64_t bits) {
      return axes_where([&](int axis) { return axis >= 0 && (bits >> axis & 1U) != 0; });
    };
    facts.edges |= among(under.edges);
    facts.tables |= among(under.tables);
    // Behind a reshape or a gather, no split of the loop would remove an edge.
    if (under.tables != 0 ||
        (under.edges != 0 && (is_view(at) || at.op->family != Primitive::copy)))
      facts.tables |= axes_where([](int axis) { return axis == GridAxis::kAnywhere; });
    depths_[instruction] = std::max(depths_[instruction], depths_[makers_[slot]] + 1);
    for (const Read& inner : under.reads) {
      Read through{inner.slot, own.axes, own.operand};
      for (int& axis : through.axes) axis = axis < 0 ? axis : inner.axes[axis];
      add(std::move(through));
    }
  }
  if (grid.form != Form::element || grid.has_effects) return;
  if (is_view(at) && bases_[at.results[0]] == at.results[0]) return;  // it ends a long chain

  const int64_t count = count_at(program, at.results[0]);
  const double repeats = reads / static_cast<double>(count) - 1;
  // If it waited for its reader, the buffer that it reads from could not be changed in place.
  const bool delays_update = std::ranges::any_of(facts.reads, [&](const Read& read) {
    return is_overwritten[read.slot] &&
           count_at(program, read.slot) > std::max(count, kFewElements);
  });
  facts.is_root = !is_view(at) && !is_scratch(at) &&
                  (std::isinf(repeats) || depths_[instruction] > kDeepest || delays_update ||
                   (facts.edges & merged_[at.results[0]]) != 0 ||
                   (repeats > 0.25 && repeats * facts.cost > cost_of_storing(count)));
}

}  // namespace cotan::detail
