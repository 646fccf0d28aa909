#include "export/prepare.hpp"

#include <algorithm>

#include "compile/instructions.hpp"
#include "compile/passes/expand.hpp"
#include "compile/passes/pipeline.hpp"
#include "ir/slot_map.hpp"
#include "ops/support.hpp"

namespace cotan::detail {
namespace {

using Kind = OpTraits::Kind;

/// Copies a program, but for what it does with empty tensors.
class EmptyRemover {
 public:
  explicit EmptyRemover(const Program& from) : from_(from), map_(from, to_) {}

  Program run() && {
    to_.inputs = map_(from_.inputs);
    for (const Instruction& at : from_.instructions) {
      const bool has_empty = count_empty(at.operands) + count_empty(at.results) > 0;
      if (!has_empty || !replace(at)) to_.instructions.push_back(map_(at));
    }
    to_.outputs = map_(from_.outputs);
    return std::move(to_);
  }

 private:
  const Spec& spec_at(int slot) const { return from_.slots[slot].spec; }
  bool is_empty(int slot) const { return contains(spec_at(slot).shape, 0); }
  std::ptrdiff_t count_empty(const Slots& slots) const {
    return std::ranges::count_if(slots, [&](int slot) { return is_empty(slot); });
  }
  void bind(int slot, const Tensor& constant) {
    map_.bind(slot, to_.add_slot(spec_at(slot), constant));
  }

  /// False if the op's own code takes the empty tensors.
  bool replace(const Instruction& at) {
    const Kind kind = traits_of(at).kind;
    if (control_flow_of(at) != nullptr) {
      const ControlFlow& flow = *control_flow_of(at);
      if (flow.kind != ControlFlow::Kind::scan || flow.steps > 0) return false;
      for (int k = 0; k < length(at.results); ++k) {
        k < flow.carries ? map_.bind(at.results[k], map_(at.operands[k]))
                         : bind(at.results[k], zeros_for(spec_at(at.results[k])));
      }
    } else if (kind == Kind::check && !is_empty(at.operands[1])) {
      const int mask = map_(at.operands[1]);
      to_.instructions.push_back(
          {at.op, at.attrs, {mask, mask}, {to_.add_slot(spec_at(at.operands[1]))}});
      map_.bind(at.results[0], map_(at.operands[0]));
    } else if (count_empty(at.results) == length(at.results)) {
      for (const int slot : at.results) bind(slot, zeros_for(spec_at(slot)));
    } else if (kind == Kind::check || kind == Kind::overwrite ||
               at.op->family == Primitive::scatter) {
      map_.bind(at.results[0], map_(at.operands[0]));
    } else if (kind == Kind::concatenate) {
      join_rest(at);
    } else if (is_constant(at)) {
      fold(at);
    } else {
      return false;
    }
    return true;
  }

  void join_rest(Instruction at) {
    for (int k = length(at.operands) - 1; k >= 0; --k) {
      if (!is_empty(at.operands[k])) continue;
      at.operands.erase(at.operands.begin() + k);
      at.attrs.starts.erase(at.attrs.starts.begin() + k);
    }
    to_.instructions.push_back(map_(std::move(at)));
  }

  // A sum of no products does not depend on the other factor.
  bool is_constant(const Instruction& at) {
    return at.op->family == Primitive::gemm || at.op->family == Primitive::semiring ||
           std::ranges::all_of(at.operands, [&](int slot) {
             return is_empty(slot) || constant_at(slot).defined();
           });
  }

  Tensor constant_at(int slot) {
    const int own = map_(slot);
    return to_.slots[own].constant;
  }

  void fold(const Instruction& at) {
    TensorList x;
    for (const int slot : at.operands)
      x.push_back(constant_at(slot).defined() ? constant_at(slot) : zeros_for(spec_at(slot)));
    const TensorList y = at.op->evaluate(x, at.attrs);
    for (int k = 0; k < length(y); ++k) bind(at.results[k], y[k]);
  }

  const Program& from_;
  Program to_;
  SlotMap map_;
};

void require_code(const Program& program, const Instruction& at) {
  if (at.op == &guard_op() || control_flow_of(at) != nullptr) return;
  const OpGrid grid = grid_of(program, at);
  if (grid.form != OpGrid::Form::library) return;
  fail<UnsupportedError>("export_c: ", at.op->label(at.attrs),
                         " cannot be exported: ", grid.why.empty() ? "it has no C code" : grid.why,
                         "; docs/export.md lists what can be");
}

void require_machine_numbers(const Program& program) {
  for (const Program::Value& slot : program.slots) {
    if (slot.spec.device != Device::cpu()) {
      fail<UnsupportedError>("export_c: the function has a tensor on ", slot.spec.device,
                             "; move its arguments and captures to the CPU");
    }
    if (is_multiprecision(slot.spec.dtype)) {
      fail<UnsupportedError>("export_c: the function has a tensor of dtype ", slot.spec.dtype,
                             ", and C has no multiprecision");
    }
  }
}

// A constant's table runs from its first element to its last, with whatever lies between them.
bool has_gaps(const Tensor& x) {
  int64_t span = 1, count = 1;
  for (int axis = 0; axis < rank(x); ++axis) {
    span += (dims(x)[axis] - 1) * std::abs(node(x).strides[axis]);
    count *= node(x).strides[axis] == 0 ? 1 : dims(x)[axis];
  }
  return x.size() > 0 && span > count;
}

}  // namespace

Program prepared_for_export(const Program& traced) {
  const Program expanded = simplified(expand_composites(traced));
  require_machine_numbers(expanded);
  Program program = simplified(EmptyRemover(expanded).run());
  for (Program::Value& slot : program.slots) {
    if (slot.constant.defined() && has_gaps(slot.constant))
      slot.constant = dense_copy(slot.constant);
  }
  // From the end, since an op that the user knows comes after the factorisation that it uses.
  std::for_each(program.instructions.rbegin(), program.instructions.rend(),
                [&](const Instruction& at) { require_code(program, at); });
  for (Instruction& at : program.instructions) {
    const ControlFlow* flow = control_flow_of(at);
    if (flow == nullptr) continue;
    std::vector<Program> bodies;
    for (const Program& body : flow->programs) bodies.push_back(prepared_for_export(body));
    at.attrs.object = flow->with_programs(std::move(bodies), flow->carries, flow->sliced);
  }
  return program;
}

}  // namespace cotan::detail
