// Gathering a program's instructions into segments, each one kernel or one library call.
#pragma once

#include "compile/placement.hpp"

namespace cotan::detail {

struct Segment {
  enum class Kind : std::uint8_t { library, routine, loop };
  Kind kind;
  /// In the program's order. An inlined instruction is in every segment that needs it.
  std::vector<int> instructions;
  /// What it takes from memory, constants aside; and what it leaves there for others.
  Slots inputs = {}, outputs = {};
  /// The slots that nothing needs after it.
  Slots dead = {};
};

/// In the order in which they run. Nothing moves ahead of a guard, and checks keep their order.
std::vector<Segment> schedule(const Placement& placement);

/// A segment as a program of its own.
Program program_of(const Program& whole, const Segment& segment);

}  // namespace cotan::detail
