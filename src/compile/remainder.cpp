#include "compile/remainder.hpp"

#include <algorithm>

#include "ir/standalone.hpp"
#include "ops/in_place.hpp"

namespace cotan::detail {

using Form = OpGrid::Form;

// Unrolled code has no loops to mispredict, and its constants fold; but it takes long to compile,
// and a loop along memory goes into vectors more cheaply.
bool Remainder::unrolls(Nesting nesting) const {
  constexpr int64_t kMostPoints = 128, kMostFlatPoints = 16;
  if (grid.form == Form::block || grid.work > kMostPoints) {
    const double work = static_cast<double>(points) * grid.work;
    return points == 1 || (longest < kLongAxis && work <= kMostPoints) ||
           Standalone::unrolls(work, longest);
  }
  if (Standalone::unrolls(static_cast<double>(points), longest)) return true;
  if (points > kMostPoints) return false;
  const Dataflow::Facts& facts = flow_[root_];
  const auto folds = [&](int axis) { return ((facts.edges | facts.tables) >> axis & 1U) != 0; };
  // The loop around may run over the rows of a grid. Unrolled rows would leave the vectors no other
  // way than across them.
  const auto is_row = [&](int axis) {
    return extent(axis) > kLongAxis && (facts.tables >> axis & 1U) == 0;
  };
  if (std::ranges::any_of(axes, folds) &&
      (nesting == Nesting::batch ? longest <= kLongestFolding && std::ranges::none_of(axes, is_row)
                                 : points <= kLongestFolding))
    return true;
  if (longest >= kLongAxis) return false;
  return points <= kMostFlatPoints || !std::all_of(axes.begin(), axes.end() - 1, [&](int axis) {
           return merges_with_next(axis);
         });
}

// A later write wins, and a product of complex numbers is no pair of real reductions.
bool Remainder::is_serial(int axis) const {
  return is_reduced(grid, axis) &&
         (!grid.combine || (grid.combine == ReduceFn::prod && is_complex(result().dtype)));
}

AxisList Remainder::choices(Nesting nesting) const {
  AxisList good;
  for (const int axis : axes) {
    if (suits(axis, nesting)) good.push_back(axis);
  }
  const int* free = std::ranges::find_if(axes, [&](int axis) { return !is_serial(axis); });
  return !good.empty() ? good : AxisList{free == axes.end() ? axes[0] : *free};
}

int Remainder::next(int axis) const {
  const int* own = std::ranges::find(axes, axis);
  return own + 1 == axes.end() ? -1 : own[1];
}

bool Remainder::merges_with_next(int axis) const {
  const int inner = next(axis);
  if (inner < 0 || is_serial(axis) || is_serial(inner)) return false;
  const Slots& results = flow_.program.instructions[root_].results;
  for (int k = 0; k < length(results); ++k) {
    if (!are_adjacent(results[k], grid.axes[axis].results[k], grid.axes[inner].results[k]))
      return false;
  }
  return std::ranges::all_of(flow_[root_].reads, [&](const Read& read) {
    return are_adjacent(read.slot, read.axes[axis], read.axes[inner]);
  });
}

const Spec& Remainder::result() const {
  return flow_.program.slots[flow_.program.instructions[root_].results[0]].spec;
}

bool Remainder::suits(int axis, Nesting nesting) const {
  // A processor can follow only so many streams through memory, unless each step along them is
  // long.
  constexpr int64_t kMostStreams = 64, kLongStep = 32, kLongReduction = 32;
  int64_t before = 1;
  for (const int other : axes)
    before *= position_in_memory(other) < position_in_memory(axis) ? extent(other) : 1;
  const int64_t after = points / before / extent(axis);
  if (extent(axis) < kLongAxis || is_serial(axis) || (before > kMostStreams && after < kLongStep))
    return false;
  // Each thread needs a copy of the result.
  return nesting != Nesting::program || !is_reduced(grid, axis) ||
         element_count(result().shape) <=
             std::max(kFewElements, points / (grid.form == Form::update ? 2 : kLongReduction));
}

// A lower number is further out. A reduction goes by the largest tensor that it reads, in which an
// axis that it lacks counts as the last.
int64_t Remainder::position_in_memory(int axis) const {
  const Read* largest = nullptr;
  int64_t count = element_count(result().shape);
  for (const Read& read : flow_[root_].reads) {
    if (grid.form != Form::reduction || stored_count(read.slot) <= count) continue;
    largest = &read;
    count = stored_count(read.slot);
  }
  const auto is_lost = [&](int own) { return largest->axes[own] == GridAxis::kAnywhere; };
  if (largest == nullptr || std::ranges::any_of(axes, is_lost)) return axis;
  const int own = largest->axes[axis];
  const int64_t stride = own < 0 ? 0 : strides_of(largest->slot)[own];
  return stride == 0 ? axis : -std::abs(stride);
}

int64_t Remainder::stored_count(int slot) const {
  const Dims strides = strides_of(slot);
  int64_t count = 1;
  for (int axis = 0; axis < length(strides); ++axis)
    count *= strides[axis] == 0 ? 1 : shape_at(flow_.program, slot)[axis];
  return count;
}

Dims Remainder::strides_of(int slot) const {
  const auto& [spec, constant] = flow_.program.slots[slot];
  return constant.defined() ? node(constant).strides : row_major_strides(spec.shape);
}

bool Remainder::are_adjacent(int slot, int outer, int inner) const {
  if (outer < 0 || inner < 0) return outer == GridAxis::kAbsent && inner == GridAxis::kAbsent;
  const Dims strides = strides_of(slot);
  return strides[outer] == strides[inner] * shape_at(flow_.program, slot)[inner];
}

}  // namespace cotan::detail
