#include "sparse/derivatives/dependence.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "ad/trace.hpp"
#include "ad/traced_value.hpp"
#include "compile/interpreter.hpp"
#include "compile/passes/expand.hpp"
#include "compile/passes/pipeline.hpp"
#include "cotan/compile.hpp"
#include "ir/control_flow.hpp"
#include "ops/scratch.hpp"
#include "ops/support.hpp"
#include "sparse/derivatives/closure.hpp"
#include "sparse/derivatives/op_dependence.hpp"

namespace cotan::detail {
namespace {

bool has_sets(const Fact& fact) { return fact.sets != nullptr; }
bool is_known(const Fact& fact) { return fact.known != nullptr; }
Fact known_fact(Tensor value, bool varies) {
  return {.known = std::make_shared<Known>(std::move(value), varies)};
}

/// A program without composite ops, ready to be followed any number of times.
struct Body {
  explicit Body(const Program& source)
      : program(simplified(expand_composites(source))), dead_after(last_uses(program)) {
    for (const Program::Value& slot : program.slots)
      constants.push_back(slot.constant.defined() ? known_fact(slot.constant, false) : Fact());
  }
  const Spec& input(int i) const { return program.slots[program.inputs[i]].spec; }
  const Spec& output(int i) const { return program.slots[program.outputs[i]].spec; }

  Program program;
  std::vector<Slots> dead_after;
  Facts constants;
};

// The results of an instruction whose operands are all known, such as an index that a loop counts.
Facts evaluated(const Instruction& at, const Facts& x) {
  Facts y(at.results.size());
  if (holds_code(*at.op, at.attrs) || is_scratch(at) || at.op->communicates) return y;
  TensorList operands;
  for (const Fact& operand : x) operands.push_back(operand.known->value);
  const bool varies = std::ranges::any_of(x, [](const Fact& one) { return one.known->varies; });
  try {
    const TensorList values = at.op->evaluate(operands, at.attrs);
    for (int k = 0; k < length(y); ++k) y[k] = known_fact(values[k], varies);
  } catch (const Error&) {
    // A check has failed, perhaps in a branch that is never taken. If it is, the run will tell.
    return y;
  }
  return y;
}

// Whether it is a scan that may turn known indices into a stack of them, as the way there of
// reverse mode does for the way back.
bool may_count(const Program& program, const Instruction& at, const Facts& x) {
  const ControlFlow* flow = control_flow_of(at);
  if (flow == nullptr || flow->kind != ControlFlow::Kind::scan) return false;
  const auto is_index = [&](int slot) { return is_integer(program.slots[slot].spec.dtype); };
  return std::any_of(at.results.begin() + flow->carries, at.results.end(), is_index) &&
         std::any_of(x.begin(), x.begin() + flow->carries + flow->sliced, is_known);
}

class Analysis {
 public:
  explicit Analysis(int64_t most_entries) : most_entries_(most_entries), sets_(most_entries) {}

  Adjacency pattern(const Program& program, const Slots& directions, int outputs) {
    const Body& body = prepared(program);
    Facts inputs(program.inputs.size());
    for (const int k : directions) {
      const int64_t size = element_count(body.input(k).shape);
      inputs[k].sets = sets_.singletons(next_symbol_, size);
      next_symbol_ += size;
    }
    Adjacency found{next_symbol_};
    const SetList rows = in_one_list(follow(body, std::move(inputs)), outputs,
                                     [&](int k) { return element_count(body.output(k).shape); });

    const int64_t least = least_entries(rows);
    if (least > most_entries_) throw TooDense();
    found.starts.reserve(rows->size() + 1);
    found.indices.reserve(least);
    for (const SetId row : *rows) {
      const auto members = sets_.members(row);
      found.indices.insert(found.indices.end(), members.begin(), members.end());
      found.end_row();
      sets_.collect_garbage();
    }
    if (found.entries() > most_entries_) throw TooDense();
    return found;
  }

 private:
  class Stack;

  const Body& prepared(const Program& program) {
    return bodies_.try_emplace(&program, program).first->second;
  }

  int64_t least_entries(const SetList& list) const {
    int64_t count = 0;
    if (list) {
      for (const SetId set : *list) count += sets_.least_size(set);
    }
    return count;
  }

  Facts follow(const Body& body, Facts inputs) {
    const Program& program = body.program;
    Facts facts = body.constants, x;
    for (int i = 0; i < length(inputs); ++i) facts[program.inputs[i]] = std::move(inputs[i]);
    for (std::size_t i = 0; i < program.instructions.size(); ++i) {
      const Instruction& at = program.instructions[i];
      for (const int slot : at.operands) x.push_back(facts[slot]);
      for (const int slot : body.dead_after[i]) facts[slot] = {};
      if (std::ranges::any_of(x, has_sets) || may_count(program, at, x)) {
        apply(program, at, x, facts);
      } else if (std::ranges::all_of(x, is_known)) {
        store(evaluated(at, x), at, facts);
      }
      x.clear();
      for (const int slot : body.dead_after[i]) facts[slot] = {};
      sets_.collect_garbage();
    }
    for (const int slot : program.outputs) x.push_back(facts[slot]);
    return x;
  }

  static void store(Facts results, const Instruction& at, Facts& facts) {
    for (int k = 0; k < length(results); ++k) facts[at.results[k]] = std::move(results[k]);
  }

  void apply(const Program& program, const Instruction& at, Facts& x, Facts& facts) {
    if (const ControlFlow* flow = control_flow_of(at)) return store(through(*flow, x), at, facts);
    for (int k = 0; k < length(at.results); ++k) {
      const Spec& result = program.slots[at.results[k]].spec;
      if (is_inexact(result.dtype) && !contains(result.shape, 0))
        facts[at.results[k]].sets = ops_.result(program, at, x, k);
    }
  }

  Facts through(const ControlFlow& flow, Facts& x) {
    switch (flow.kind) {
      case ControlFlow::Kind::scan: return through_scan(flow, x);
      case ControlFlow::Kind::while_loop: {
        const Body& body = prepared(flow.programs[1]);
        saturate(body, length(body.program.outputs), x);
        x.resize(body.program.outputs.size());
        return std::move(x);
      }
      case ControlFlow::Kind::cond: return through_branches(flow, x);
      default: return follow(prepared(flow.programs[0]), std::move(x));
    }
  }

  Facts through_branches(const ControlFlow& flow, Facts& x) {
    const Fact predicate = x[0];
    x.erase(x.begin());
    if (predicate.known) {
      const int taken = ops_.consult(*predicate.known).item<bool>() ? 0 : 1;
      return follow(prepared(flow.programs[taken]), std::move(x));
    }
    Facts y = follow(prepared(flow.programs[0]), x);
    const Facts other = follow(prepared(flow.programs[1]), std::move(x));
    for (int k = 0; k < length(y); ++k) y[k] = {ops_.united(std::move(y[k].sets), other[k].sets)};
    return y;
  }

  // Gives the carries among the body's inputs all that they can depend on, after any steps.
  void saturate(const Body& body, int carries, Facts& inputs) {
    const int64_t first_symbol = next_symbol_;
    const auto size_of = [&](int k) {
      return is_inexact(body.input(k).dtype) ? element_count(body.input(k).shape) : 0;
    };
    Facts symbols = inputs;
    for (int k = 0; k < carries; ++k) {
      symbols[k] = {size_of(k) > 0 ? sets_.singletons(next_symbol_, size_of(k)) : SetList()};
      next_symbol_ += size_of(k);
    }
    const Facts step = follow(body, std::move(symbols));
    next_symbol_ = first_symbol;
    const SetList all = closure(sets_, *in_one_list(inputs, carries, size_of),
                                *in_one_list(step, carries, size_of), first_symbol);
    for (int64_t k = 0, first = 0; k < carries; first += size_of(static_cast<int>(k++)))
      inputs[k] = {part_of(all, first, size_of(static_cast<int>(k)))};
  }

  // The sets of the first so many facts, one after another.
  SetList in_one_list(const Facts& facts, int count, FunctionRef<int64_t(int)> size_of) {
    int64_t size = 0;
    for (int k = 0; k < count; ++k) size += size_of(k);
    SetList all = sets_.list(size);
    auto next = all->begin();
    for (int k = 0; k < count; next += size_of(k++)) {
      if (facts[k].sets) std::ranges::copy(*facts[k].sets, next);
    }
    return all;
  }

  SetList part_of(const SetList& list, int64_t first, int64_t count) {
    if (!list) return {};
    const auto part = std::span(*list).subspan(first, count);
    if (std::ranges::count(part, kEmptySet) == count) return {};
    SetList copy = sets_.list(count);
    std::ranges::copy(part, copy->begin());
    return copy;
  }

  bool have_same_sets(const Fact& a, const Fact& b) {
    if (a.sets == b.sets) return true;
    if (!a.sets || !b.sets) return least_entries(a.sets) + least_entries(b.sets) == 0;
    return std::ranges::equal(*a.sets, *b.sets,
                              [&](SetId s, SetId t) { return sets_.are_equal(s, t); });
  }

  Facts through_scan(const ControlFlow& flow, Facts& x);

  const int64_t most_entries_;
  IndexSets sets_;
  OpDependence ops_{sets_};
  std::map<const Program*, Body> bodies_;
  /// The members from the number of columns up to here stand for the carries of open loops.
  int64_t next_symbol_ = 0;
};

// ---- Counted loops

/// One of the results that a scan stacks.
class Analysis::Stack {
 public:
  Stack(const Spec& slice, int64_t steps)
      : size_(element_count(slice.shape)), steps_(steps), keeps_values_(!is_inexact(slice.dtype)) {}

  void write(IndexSets& sets, int64_t step, const Fact& slice) {
    if (slice.sets) {
      if (!sets_) sets_ = sets.list(steps_ * size_);
      std::ranges::copy(*slice.sets, sets_->begin() + step * size_);
    }
    // Reverse mode reads its indices from such stacks.
    keeps_values_ &= is_known(slice);
    if (!keeps_values_) return;
    values_.resize(steps_);
    values_[step] = slice.known->value;
  }
  bool keeps_values() const { return keeps_values_; }
  Fact whole() const {
    return keeps_values_ && steps_ > 0 ? known_fact(stack(values_), true) : Fact{sets_};
  }

 private:
  int64_t size_, steps_;
  bool keeps_values_;
  SetList sets_;
  Tensors values_;
};

Facts Analysis::through_scan(const ControlFlow& flow, Facts& x) {
  const Body& body = prepared(flow.programs[0]);
  const int carries = flow.carries, first_shared = carries + flow.sliced;
  const Facts sliced(x.begin() + carries, x.begin() + first_shared);
  std::vector<Stack> stacks;
  for (int k = carries; k < length(body.program.outputs); ++k)
    stacks.emplace_back(body.output(k), flow.steps);
  const auto place = [&](int64_t step) { return flow.reversed ? flow.steps - 1 - step : step; };
  const auto write = [&](int64_t step, const Facts& y) {
    for (int k = 0; k < length(stacks); ++k) stacks[k].write(sets_, place(step), y[carries + k]);
  };
  // For the steps from `first` on, if they all depend on what the inputs now do.
  const auto finish = [&](int64_t first) {
    for (int k = 0; k < first_shared; ++k) x[k].known = nullptr;
    const Facts y = follow(body, x);
    for (int64_t step = first; step < flow.steps && !stacks.empty(); ++step) write(step, y);
  };

  const bool has_moving_sets = std::ranges::any_of(sliced, has_sets);
  bool may_repeat = false;
  int64_t entries_before = 0;
  for (int64_t step = 0; step < flow.steps; ++step) {
    Facts inputs = x;
    for (int k = 0; k < carries; ++k) {
      // Only indices and masks are worth counting along.
      const bool counts = inputs[k].known && !is_inexact(body.input(k).dtype);
      inputs[k].known = counts ? known_fact(inputs[k].known->value, true).known : nullptr;
      if (!may_repeat) x[k] = {};  // so that the body can update it in place
    }
    for (int k = carries; k < first_shared; ++k) {
      const Fact& whole = sliced[k - carries];
      const int64_t size = element_count(body.input(k).shape);
      inputs[k] = whole.known ? known_fact(whole.known->value(place(step)), true)
                              : Fact{part_of(whole.sets, place(step) * size, size)};
    }
    const int64_t reads = ops_.varying_reads();
    Facts y = follow(body, std::move(inputs));
    write(step, y);
    const bool is_typical = !has_moving_sets && reads == ops_.varying_reads() &&
                            std::ranges::none_of(stacks, &Stack::keeps_values);
    const bool repeats =
        may_repeat && is_typical &&
        std::equal(x.begin(), x.begin() + carries, y.begin(),
                   [&](const Fact& a, const Fact& b) { return have_same_sets(a, b); });
    may_repeat = is_typical;
    std::move(y.begin(), y.begin() + carries, x.begin());
    if (repeats) {
      finish(step + 1);
      break;
    }

    // At the rate at which the carries have been filling, they might take long to outgrow the
    // limit. The closure is quick, and will either fit or not.
    const int64_t done = step + 1;
    if (!std::has_single_bit(static_cast<std::uint64_t>(done))) continue;
    int64_t entries = 0;
    for (int k = 0; k < carries; ++k) entries += least_entries(x[k].sets);
    const double growth = static_cast<double>(entries - std::exchange(entries_before, entries));
    constexpr int64_t kFewestToJudge = 8, kMargin = 2;
    if (done < kFewestToJudge ||
        growth * 2 / static_cast<double>(done) * static_cast<double>(flow.steps - done) <=
            static_cast<double>(kMargin * most_entries_))
      continue;
    for (int k = carries; k < first_shared; ++k) {
      const int64_t size = element_count(body.input(k).shape);
      x[k] = {ops_.spread(sliced[k - carries].sets, {flow.steps, size}, {size}, {{1, 0}})};
    }
    saturate(body, carries, x);
    finish(done);
    break;
  }
  x.resize(carries);
  for (const Stack& one : stacks) x.push_back(one.whole());
  return std::move(x);
}

}  // namespace

Adjacency dependence_of(const Program& linear, const Slots& directions, int outputs,
                        int64_t most_entries) {
  const Lifting none(nullptr);
  const Unwatched own_handles;
  const OrdinaryOps ordinary;
  return Analysis(most_entries).pattern(linear, directions, outputs);
}

}  // namespace cotan::detail
