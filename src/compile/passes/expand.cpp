#include "compile/passes/expand.hpp"

#include <algorithm>
#include <optional>

#include "ad/op.hpp"
#include "ad/trace.hpp"
#include "ir/slot_map.hpp"
#include "ir/standalone.hpp"

namespace cotan::detail {
namespace {

Specs specs_at(const Program& program, const Slots& slots) {
  Specs specs;
  for (const int slot : slots) specs.push_back(program.slots[slot].spec);
  return specs;
}

/// The instructions that can stand in for a composite op.
std::optional<Program> formula_of(const Program& program, const Instruction& at) {
  if (at.op->traits(at.attrs).kind != OpTraits::Kind::composite) return std::nullopt;
  const Specs operands = specs_at(program, at.operands);
  // A formula may treat an empty operand apart.
  if (std::ranges::any_of(operands, [](const Spec& x) { return contains(x.shape, 0); }))
    return std::nullopt;
  Program formula =
      trace(
          "compile", [&](const TensorList& x) { return at.op->evaluate(x, at.attrs); }, operands)
          .program;
  // On C++ numbers alone, a formula may give an ordinary tensor where the op gives a number.
  if (!is_standalone() && specs_at(formula, formula.outputs) != specs_at(program, at.results))
    return std::nullopt;
  return formula;
}

// Appends `from` to `code`, over the slots of `to`, and gives its outputs' slots there.
Slots append_expanded(const Program& from, const Slots& inputs, Program& to,
                      std::vector<Instruction>& code) {
  SlotMap map(from, to);
  map.bind(from.inputs, inputs);
  for (const Instruction& instruction : from.instructions) {
    if (const std::optional<Program> formula = formula_of(from, instruction)) {
      map.bind(instruction.results, append_expanded(*formula, map(instruction.operands), to, code));
    } else {
      code.push_back(map(instruction));
    }
  }
  return map(from.outputs);
}

}  // namespace

Program expand_composites(const Program& program) {
  Program whole;
  for (const int slot : program.inputs)
    whole.inputs.push_back(whole.add_slot(program.slots[slot].spec));
  whole.outputs = append_expanded(program, whole.inputs, whole, whole.instructions);
  return whole;
}

void append_traced(FunctionRef<Tensor(const TensorList&)> f, const Slots& inputs, int result,
                   Program& to, std::vector<Instruction>& code) {
  const Trace traced =
      trace("compile", [&](const TensorList& x) { return just(f(x)); }, specs_at(to, inputs));
  append_expanded(traced.program, inputs, to, code);
  code.back().results[0] = result;
}

}  // namespace cotan::detail
