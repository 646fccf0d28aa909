// From a segment of a program to a kernel in scalar code.
#pragma once

#include "compile/schedule.hpp"

namespace cotan::detail {

struct LoweredKernel {
  /// What a launch passes for one buffer: an input or an output of the segment, or a constant.
  struct Argument {
    int input = -1, output = -1;
    Tensor constant = {};
  };

  ir::Kernel kernel;
  /// Inputs and outputs are dense.
  std::vector<Argument> arguments;
  /// By output: for one that the grid's points combine into, what it has to hold at the start. That
  /// is an input, a constant that broadcasts to it, or nothing.
  std::vector<Argument> starts;
  /// The positions among the arguments of the outputs that lack the grid's axes, such as a loop's
  /// counter. Every point writes all of each, with the same values, before it reads any.
  std::vector<int> repeated;
};

LoweredKernel lower(const Dataflow& flow, const Segment& segment, Dataflows& others);

/// All of a program whose only library calls are guards. The kernel has one more output, a bool
/// that a guard sets before it fails.
LoweredKernel lower_whole(const Dataflow& flow, Dataflows& others);

}  // namespace cotan::detail
