// Which values of a program get a place of their own, and which are computed where they are read.
//
// An instruction is *inlined* if its element is computed anew for each read, at whatever index the
// reader asks for. Views always are, so they cost nothing, and so is any other elementwise op
// unless that would repeat too much work. Every other instruction is a *root*: it runs once for
// each point of its grid, and stores its results. A root together with the inlined instructions
// under it reads only stored values, its *leaves*. fuse.hpp goes on from the roots and their
// leaves.
#pragma once

#include <map>
#include <memory>

#include "compile/axis_classes.hpp"
#include "compile/instructions.hpp"
#include "compile/passes/pipeline.hpp"
#include "ir/control_flow.hpp"

namespace cotan::detail {

/// One way in which a root reads a leaf.
struct Read {
  int slot;
  /// For each axis of the root's grid, as in a GridAxis.
  SmallVector<int, 4> axes;
  /// The root's operand that leads to it.
  int operand = 0;

  bool operator==(const Read&) const = default;
};

/// A longer axis is never unrolled, whatever would fold.
inline constexpr int64_t kLongestFolding = 32;

class Dataflows;

class Dataflow {
 public:
  /// The program has been through the passes.
  Dataflow(const Program& optimized, Dataflows& others);

  struct Facts {
    OpGrid grid;
    bool is_root = true;
    /// At one point, with the inlined instructions under it.
    double cost = 0;
    /// Bit k is set if much of that would drop out at constant positions along axis k of the grid:
    /// since it pads or joins there, or since it reads a table. For the first kind, it is enough to
    /// split a loop at the edges.
    std::uint64_t edges = 0, tables = 0;
    std::vector<Read> reads = {};
    /// The operands whose place its results may take: the first `overwrites`.
    int overwrites = 0;
    /// For a loop or branch, by axis of its grid.
    std::vector<AxisInside> inside = {};
  };

  const Facts& operator[](int instruction) const { return facts_[instruction]; }
  /// The instruction that gives the slot, or -1.
  int maker(int slot) const { return makers_[slot]; }
  /// The slot that this one is a view of, or itself.
  int base(int slot) const { return bases_[slot]; }
  bool is_inlined(int slot) const { return makers_[slot] >= 0 && !facts_[makers_[slot]].is_root; }
  /// Whether an output of the program is this slot, or a view of it.
  bool is_output(int slot) const { return is_output_[slot]; }
  /// The roots that have it as a leaf, in order.
  const std::vector<int>& readers(int slot) const { return readers_[slot]; }
  /// In additions.
  double work(int root) const { return points_of(facts_[root].grid) * facts_[root].cost; }

  const Program& program;
  std::vector<int> roots;

 private:
  std::vector<double> count_reads() const;
  void survey(int instruction, double reads, const std::vector<bool>& is_overwritten);

  std::vector<Facts> facts_;
  std::vector<int> makers_, bases_, depths_;
  std::vector<bool> is_output_;
  // By slot, the axes that a reshape merges. A value with edges along those is stored, or its
  // reader would divide at every point to find them.
  std::vector<std::uint64_t> merged_;
  std::vector<std::vector<int>> readers_;
};

/// Analyses each program or sub-program once.
class Dataflows {
 public:
  /// The program must outlive this object.
  const Dataflow& of(const Program& traced);

 private:
  PassCache passes_;
  std::map<const Program*, std::unique_ptr<Dataflow>> known_;
};

/// The grid of a loop or branch: the axes that run through all of its body.
Dataflow::Facts facts_of_flow(const Program& program, const Instruction& instruction,
                              Dataflows& others);

}  // namespace cotan::detail
