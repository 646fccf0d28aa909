// A traced function: instructions over value slots. Each slot is written once.
#pragma once

#include <vector>

#include "core/node.hpp"
#include "ir/attrs.hpp"

namespace cotan::detail {

class Op;
using Slots = SmallVector<int, 4>;

struct Instruction {
  const Op* op;
  Attrs attrs;
  Slots operands, results;
};

struct Program {
  struct Value {
    Spec spec;
    Tensor constant = {};  ///< defined if the slot is a constant of the trace
  };
  std::vector<Value> slots;
  Slots inputs, outputs;
  std::vector<Instruction> instructions;

  int add_slot(const Spec& spec, Tensor constant = {}) {
    slots.push_back({spec, std::move(constant)});
    return length(slots) - 1;
  }
};

}  // namespace cotan::detail
