#include "compile/schedule.hpp"

#include <algorithm>
#include <set>

#include "ad/basics.hpp"
#include "compile/routine_builder.hpp"
#include "ir/control_flow.hpp"

namespace cotan::detail {
namespace {

using Kind = Segment::Kind;

constexpr std::size_t kMostKernelElements = 250;
constexpr int kLookBack = 32;

/// What one output of a loop kernel needs.
struct Reach {
  std::set<std::pair<int, Coordinates>> elements;
  std::set<int> instructions, leaves;
  /// The leaves that it reads at other points than those where their own kernel has them.
  std::set<int> shifted;
};

struct Draft {
  Kind kind;
  Reach reach = {};
  Shape extents = {};
  /// Views that run first, so that they do not cut a routine in two.
  std::vector<int> views = {};
};

class Scheduler {
 public:
  explicit Scheduler(const Placement& placement)
      : placement_(placement), program_(placement.program) {
    for (int i = 0; i < length(program_.instructions); ++i) {
      switch (placement.of(i)) {
        case Placed::library: add_library_call(i); break;
        case Placed::routine: add_to_routine(i); break;
        case Placed::inlined: break;
        default: add_to_loop(i);
      }
    }
  }

  std::vector<Segment> segments() const {
    std::vector<Segment> all;
    for (const Draft& draft : drafts_) {
      for (const int view : draft.views) all.push_back({Kind::library, {view}});
      all.push_back(
          {draft.kind, {draft.reach.instructions.begin(), draft.reach.instructions.end()}});
    }
    return all;
  }

 private:
  int append(Kind kind) {
    drafts_.push_back({kind});
    return length(drafts_) - 1;
  }

  static bool keeps_order(const Instruction& instruction) {
    return instruction.op->checks_values || control_flow_of(instruction) != nullptr;
  }

  void put(int instruction, int draft) {
    const Instruction& at = program_.instructions[instruction];
    drafts_[draft].reach.instructions.insert(instruction);
    for (const int slot : at.results) made_in_[slot] = draft;
    if (keeps_order(at)) last_check_ = draft;
    if (at.op == &guard_op()) last_guard_ = draft;
  }

  int latest_operand(const Instruction& instruction) const {
    int latest = last_guard_;
    for (const int slot : instruction.operands) latest = std::max(latest, made_in_[slot]);
    return latest;
  }

  void add_library_call(int instruction) {
    const Instruction& at = program_.instructions[instruction];
    if (is_view(at) && latest_operand(at) < routine_) {
      drafts_[routine_].views.push_back(instruction);
      made_in_[at.results[0]] = routine_;
    } else {
      put(instruction, append(Kind::library));
    }
  }

  void add_to_routine(int instruction) {
    const Instruction& at = program_.instructions[instruction];
    if (routine_ < 0 || latest_operand(at) > routine_ ||
        (keeps_order(at) && last_check_ > routine_))
      routine_ = append(Kind::routine);
    put(instruction, routine_);
  }

  void visit(int slot, const Coordinates& index, const Domain& loops, int output,
             Reach& reach) const {
    if (!reach.elements.emplace(slot, index).second) return;
    const int maker = placement_.maker(slot);
    if (maker == output || (maker >= 0 && placement_.of(maker) == Placed::inlined)) {
      reach.instructions.insert(maker);
      for (const Read& read :
           reads_of(program_, program_.instructions[maker], index, loops.extents))
        visit(read.slot, read.index, loops, output, reach);
      return;
    }
    reach.leaves.insert(slot);
    if (maker < 0 || placement_.of(maker) != Placed::stored ||
        std::ranges::count(placement_.domain(maker).elements, index) == 0)
      reach.shifted.insert(slot);
  }

  // An operand that is never read, such as a part of a concatenation that a slice leaves out, is
  // still needed if the segment has to run unfused.
  void add_unread_operands(Reach& reach) const {
    for (auto at = reach.instructions.rbegin(); at != reach.instructions.rend(); ++at) {
      for (const int slot : program_.instructions[*at].operands) {
        const int maker = placement_.maker(slot);
        if (maker >= 0 && placement_.of(maker) == Placed::inlined) {
          reach.instructions.insert(maker);
        } else {
          reach.leaves.insert(slot);
        }
      }
    }
  }

  // It joins the kernel over the same loops that already has most of what it reads.
  void add_to_loop(int instruction) {
    const Domain loops = placement_.domain(instruction);
    Reach reach;
    for (const Coordinates& index : loops.elements)
      visit(placement_.swept(instruction), index, loops, instruction, reach);
    reach.instructions.insert(instruction);
    add_unread_operands(reach);
    int earliest = std::max({0, last_guard_, length(drafts_) - kLookBack});
    for (const int slot : reach.leaves) {
      const bool shares = !reach.shifted.contains(slot) && placement_.maker(slot) >= 0 &&
                          placement_.of(placement_.maker(slot)) == Placed::stored;
      earliest = std::max(earliest, made_in_[slot] + (shares ? 0 : 1));
    }

    int chosen = -1;
    int64_t most_shared = 1;
    for (int i = earliest; i < length(drafts_); ++i) {
      const Reach& other = drafts_[i].reach;
      if (drafts_[i].kind != Kind::loop || drafts_[i].extents != loops.extents) continue;
      const auto shared = std::ranges::count_if(reach.elements, [&](const auto& element) {
        return !is_small(program_, element.first) && other.elements.contains(element);
      });
      if (shared >= most_shared &&
          other.elements.size() + reach.elements.size() - shared <= kMostKernelElements) {
        chosen = i;
        most_shared = shared;
      }
    }
    if (chosen < 0) drafts_[chosen = append(Kind::loop)].extents = loops.extents;
    drafts_[chosen].reach.elements.merge(reach.elements);
    drafts_[chosen].reach.instructions.merge(reach.instructions);
    put(instruction, chosen);
  }

  const Placement& placement_;
  const Program& program_;
  std::vector<Draft> drafts_;
  std::vector<int> made_in_ = std::vector<int>(program_.slots.size(), -1);
  int routine_ = -1, last_guard_ = -1, last_check_ = -1;
};

}  // namespace

std::vector<Segment> schedule(const Placement& placement) {
  const Program& program = placement.program;
  std::vector<Segment> segments = Scheduler(placement).segments();
  std::vector<bool> wanted(program.slots.size());
  for (const int slot : program.outputs) wanted[slot] = true;
  for (auto segment = segments.rbegin(); segment != segments.rend(); ++segment) {
    std::set<int> known;
    for (const int i : segment->instructions) {
      for (const int slot : program.instructions[i].operands) {
        if (program.slots[slot].constant.defined() || !known.insert(slot).second) continue;
        segment->inputs.push_back(slot);
        if (!wanted[slot]) segment->dead.push_back(slot);
        wanted[slot] = true;
      }
      for (const int slot : program.instructions[i].results) {
        known.insert(slot);
        if (wanted[slot]) segment->outputs.push_back(slot);
      }
    }
  }
  return segments;
}

Program program_of(const Program& whole, const Segment& segment) {
  Program part;
  std::map<int, int> own;
  const auto renamed = [&](Slots slots) {
    for (int& slot : slots) {
      const auto [entry, is_new] = own.try_emplace(slot, length(part.slots));
      if (is_new) part.slots.push_back(whole.slots[slot]);
      slot = entry->second;
    }
    return slots;
  };
  part.inputs = renamed(segment.inputs);
  for (const int i : segment.instructions) {
    const Instruction& at = whole.instructions[i];
    part.instructions.push_back({at.op, at.attrs, renamed(at.operands), renamed(at.results)});
  }
  part.outputs = renamed(segment.outputs);
  return part;
}

}  // namespace cotan::detail
