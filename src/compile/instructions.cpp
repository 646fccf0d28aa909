#include "compile/instructions.hpp"

#include <cstring>

#include "ir/control_flow.hpp"
#include "ir/standalone.hpp"
#include "kernel/print.hpp"

namespace cotan::detail {
namespace {

// The library scans, sorts, scatters and factors with many threads, where the code of a kernel
// takes one step after another. That is slower only if the steps are many, and the points that can
// run side by side are few.
bool is_too_serial_for_a_gpu(const OpGrid& grid, const Spec& result) {
  constexpr double kMostSerialWork = 8192, kManyThreads = 2048;
  const bool is_complex_product = grid.combine == ReduceFn::prod && is_complex(result.dtype);
  const double all = points_of(grid);
  double threads = all;
  if (grid.form == OpGrid::Form::update || is_complex_product) {
    for (const GridAxis& axis : grid.axes)
      threads /= axis.results[0] < 0 ? static_cast<double>(axis.extent) : 1;
    // Threads that combine into copies of the result must have more to do than to fill them.
    if (grid.combine && !is_complex_product)
      threads *= std::max(1.0, all / static_cast<double>(element_count(result.shape)));
  }
  return grid.form != OpGrid::Form::library && threads < kManyThreads &&
         all * grid.work / threads > kMostSerialWork;
}

}  // namespace

bool keeps_order(const Instruction& instruction) {
  const OpTraits::Kind kind = traits_of(instruction).kind;
  return kind == OpTraits::Kind::reshape || kind == OpTraits::Kind::identity;
}

bool is_view(const Instruction& instruction) {
  return traits_of(instruction).kind == OpTraits::Kind::view || keeps_order(instruction);
}

int carries_of(const Instruction& instruction, const ControlFlow& flow) {
  return flow.kind == ControlFlow::Kind::scan         ? flow.carries
         : flow.kind == ControlFlow::Kind::while_loop ? length(instruction.results)
                                                      : 0;
}

Attrs narrowed(const Instruction& instruction, const GridAxis& axis, int64_t extent) {
  if (const auto* contraction =
          dynamic_cast<const ContractionAttr*>(instruction.attrs.object.get()))
    return contraction->narrowed(axis, extent);
  Attrs attrs = instruction.attrs;
  // Where an op keeps a shape, that is its result's.
  if (!attrs.shape.empty() && axis.results[0] >= 0) attrs.shape[axis.results[0]] = extent;
  return attrs;
}

bool is_map(const Instruction* instruction, MapFn fn) {
  if (instruction == nullptr) return false;
  const OpTraits traits = traits_of(*instruction);
  return traits.kind == OpTraits::Kind::map && traits.map == fn;
}

OpSignature signature_of(const Program& program, const Instruction& instruction) {
  OpSignature op{instruction.attrs, {}, {}, {}};
  for (const int slot : instruction.operands) {
    const auto& [spec, constant] = program.slots[slot];
    op.operands.push_back(&spec);
    op.constants.push_back(constant.defined() ? &constant : nullptr);
  }
  for (const int slot : instruction.results) op.results.push_back(&program.slots[slot].spec);
  return op;
}

std::string_view obstacle_of(const Program& program, const Instruction& instruction) {
  if (instruction.results.empty()) return "it has no results";
  const Device device = program.slots[instruction.results[0]].spec.device;
  for (const Slots* slots : {&instruction.operands, &instruction.results}) {
    for (const int slot : *slots) {
      const Spec& spec = program.slots[slot].spec;
      if (spec.device != device) return "it crosses from one device to another";
      if (is_multiprecision(spec.dtype)) return "it is in multiprecision";
      // Export leaves empty tensors only to the ops whose code can take them.
      if (contains(spec.shape, 0) && !is_standalone()) return "a tensor is empty";
    }
  }
  return {};
}

OpGrid grid_of(const Program& program, const Instruction& instruction) {
  const std::string_view obstacle = obstacle_of(program, instruction);
  if (!obstacle.empty()) return OpGrid::library(obstacle);
  const OpGrid grid = instruction.op->grid(signature_of(program, instruction));
  const Spec& result = program.slots[instruction.results[0]].spec;
  if (result.device != Device::cpu() && is_too_serial_for_a_gpu(grid, result))
    return OpGrid::library("too much of its work would fall to one GPU thread");
  return grid.axes.size() <= kMostGridAxes ? grid : OpGrid::library("it has too many axes");
}

double points_of(const OpGrid& grid) {
  double points = 1;
  for (const GridAxis& axis : grid.axes) points *= static_cast<double>(axis.extent);
  return points;
}

bool has_one_value(const Tensor& constant) {
  const Node& x = node(constant);
  const std::size_t item = item_size(x.dtype);
  if (x.dense && x.device == Device::cpu())
    return std::memcmp(x.data, x.data + item, (static_cast<std::size_t>(x.count) - 1) * item) == 0;
  for (int axis = 0; axis < length(x.shape); ++axis) {
    if (x.shape[axis] > 1 && x.strides[axis] != 0) return false;
  }
  return true;
}

bool has_one_common_value(const Tensor& constant) {
  const DType dtype = node(constant).dtype;
  return !is_complex(dtype) && !is_multiprecision(dtype) && has_one_value(constant) &&
         ir::is_common_number(strided_view(constant, {}, {}).item());
}

}  // namespace cotan::detail
