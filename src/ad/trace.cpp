#include "ad/trace.hpp"

#include <mutex>
#include <unordered_map>

#include "ad/basics.hpp"
#include "ad/call.hpp"
#include "ad/level.hpp"
#include "ad/traced_value.hpp"
#include "ad/watch.hpp"
#include "cotan/compile.hpp"

namespace cotan::detail {

constinit thread_local Level* enclosing_trace = nullptr;

namespace {

constinit thread_local int open_traces = 0, wanting_ordinary_ops = 0;
constinit thread_local Lifting::Picker lifted_constants = nullptr;

class Enclosure {
 public:
  explicit Enclosure(Level* level) : outer_(std::exchange(enclosing_trace, level)) {}
  Enclosure(const Enclosure&) = delete;
  Enclosure& operator=(const Enclosure&) = delete;
  ~Enclosure() { enclosing_trace = outer_; }

 private:
  Level* outer_;
};

/// Slots that are looked at only when their number has doubled, so that the cost stays linear.
struct SweptList {
  template <class Predicate>
  void sweep(const Predicate& is_done) {
    if (slots.size() <= 2 * size_after_sweep) return;
    std::erase_if(slots, is_done);
    size_after_sweep = slots.size();
  }
  std::vector<int> slots;
  std::size_t size_after_sweep = 0;
};

class TraceLevel final : public Level {
 public:
  TraceLevel(const char* caller_name, const TensorList* arguments)
      : Level(Kind::trace, caller_name), arguments_(arguments) {}

  Trace record(FlatFunction f, const Specs& specs) {
    const OpenTrace open(caller);
    // Escaped tensors keep the level alive, but not what it recorded.
    Draft draft;
    draft_ = &draft;
    TensorList inputs;
    for (const Spec& input : specs) {
      inputs.push_back(wrap(input));
      draft.program.inputs.push_back(node(inputs.back()).slot);
    }
    for (const Tensor& y : f(inputs))
      draft.program.outputs.push_back(slot_of(result_for(*this, y)));
    return {std::move(draft.program), std::move(draft.captures)};
  }

  TensorList process(const Op& op, Inputs x, const Attrs& attrs) override {
    const Callee* callee = callee_of(attrs);
    if (callee == nullptr) return append(op, x, attrs);
    // In a program that will be compiled, it can fuse with its neighbours.
    if (watcher_ != nullptr) return callee->inlined(x);
    SmallVector<bool, 16> known;
    for (const Tensor& operand : x)
      known.push_back(this == enclosing_trace ? is_plain(operand) : !owns(operand));
    return callee->staged(x, known, [&](const Op& rest, Inputs operands, const Attrs& its_attrs) {
      return append(rest, operands, its_attrs);
    });
  }

  std::weak_ptr<const void> lifetime() {
    const std::scoped_lock lock(mutex_);
    if (!lifetime_) lifetime_ = std::make_shared<char>();
    return lifetime_;
  }

  TensorList append(const Op& op, Inputs x, const Attrs& attrs) {
    // What another thread reads goes unseen.
    if (watcher_ != nullptr && watcher_->thread != std::this_thread::get_id())
      watcher_->incomplete = true;
    const Specs results = op.infer(x, attrs);
    const std::scoped_lock lock(mutex_);
    Instruction instruction{&op, attrs, {}, {}};
    for (const Tensor& operand : x) instruction.operands.push_back(slot_of(operand));
    TensorList y;
    for (const Spec& result : results) {
      y.push_back(wrap(result));
      instruction.results.push_back(node(y.back()).slot);
    }
    draft_->program.instructions.push_back(std::move(instruction));
    return y;
  }

  int64_t decide(const Tensor& scalar) override {
    if (arguments_ == nullptr) return Level::decide(scalar);
    const Enclosure outside(outer_enclosure_);
    const int64_t outcome = detail::decide(value_of(node(scalar).slot));
    process(guard_op(), Borrowed(scalar), {.mode = outcome});
    return outcome;
  }

  /// Undefined if the trace has no arguments.
  Tensor example_of(const Tensor& x) {
    if (arguments_ == nullptr) return {};
    const Enclosure outside(outer_enclosure_);
    return example_values(value_of(node(x).slot));
  }

 private:
  struct Draft : Trace {
    std::unordered_map<const Counted*, int> outside_slots;
    // A value that guards needed is kept only while the function can still use it.
    TensorList values;  // by slot
    std::size_t evaluated = 0;
    TensorList tensors;  // by slot; undefined once the function is seen to have let go of it
    SweptList in_use, kept;
  };

  Tensor wrap(const Spec& spec) {
    Tensor wrapper = make_wrapper(spec, this);
    Access::node(wrapper).slot = draft_->program.add_slot(spec);
    if (arguments_ != nullptr) {
      while (length(draft_->tensors) < node(wrapper).slot) draft_->tensors.emplace_back();
      draft_->tensors.push_back(wrapper);
      draft_->in_use.slots.push_back(node(wrapper).slot);
      draft_->in_use.sweep([&](int slot) { return is_let_go(slot); });
    }
    return wrapper;
  }

  int slot_of(const Tensor& x) {
    if (owns(x)) return node(x).slot;
    const auto [entry, is_new] = draft_->outside_slots.try_emplace(Access::pointer(x));
    if (is_new) {
      const bool is_constant = is_plain(x) && (lifts_ == nullptr || !lifts_(x));
      entry->second = draft_->program.add_slot(spec(x), is_constant ? x : Tensor());
      if (!is_constant) {
        draft_->program.inputs.push_back(entry->second);
        draft_->captures.push_back(x);
      }
    }
    return entry->second;
  }

  // Runs what has been traced so far, and not yet run, on the call's real arguments.
  Tensor value_of(int slot) {
    const Unwatched own_handles;
    const std::scoped_lock lock(mutex_);
    const Program& program = draft_->program;
    TensorList& values = draft_->values;
    for (std::size_t i = values.size(); i < program.slots.size(); ++i)
      values.push_back(program.slots[i].constant);
    for (std::size_t i = 0; i < program.inputs.size(); ++i) {
      values[program.inputs[i]] =
          i < arguments_->size() ? (*arguments_)[i] : draft_->captures[i - arguments_->size()];
    }
    const auto waiting = std::span(program.instructions).subspan(draft_->evaluated);
    std::unordered_map<int, const Instruction*> last_use;
    for (const Instruction& instruction : waiting) {
      for (const int operand : instruction.operands) last_use[operand] = &instruction;
      for (const int result : instruction.results) last_use[result] = &instruction;
    }
    for (const Instruction& instruction : waiting) {
      if (instruction.op != &guard_op()) evaluate(instruction);
      ++draft_->evaluated;
      for (const Slots* touched : {&instruction.operands, &instruction.results}) {
        for (const int used : *touched) {
          if (last_use[used] == &instruction && !drop_if_unreachable(used))
            draft_->kept.slots.push_back(used);
        }
      }
    }
    draft_->kept.sweep([&](int kept) { return drop_if_unreachable(kept); });
    return values[slot];
  }

  void evaluate(const Instruction& instruction) {
    TensorList operands;
    for (const int operand : instruction.operands) operands.push_back(draft_->values[operand]);
    TensorList results = dispatch(*instruction.op, operands, instruction.attrs);
    for (int i = 0; i < length(results); ++i)
      draft_->values[instruction.results[i]] = std::move(results[i]);
  }

  // Whether no handle but ours holds the slot's tensor.
  bool is_let_go(int slot) {
    if (slot >= length(draft_->tensors)) return true;
    const Counted* tensor = Access::pointer(draft_->tensors[slot]);
    if (tensor != nullptr && __atomic_load_n(&tensor->references, __ATOMIC_ACQUIRE) > 1)
      return false;
    draft_->tensors[slot] = Tensor();
    return true;
  }

  // No instruction that waits to be run may need it.
  bool drop_if_unreachable(int slot) {
    if (!is_let_go(slot)) return false;
    draft_->values[slot] = draft_->program.slots[slot].constant;
    return true;
  }

  const TensorList* arguments_;
  Level* outer_enclosure_ = enclosing_trace;
  Watcher* watcher_ = Watcher::current();
  Lifting::Picker lifts_ = lifted_constants;
  Draft* draft_ = nullptr;
  std::mutex mutex_;
  std::shared_ptr<const void> lifetime_;
};

}  // namespace

Trace trace(const char* caller, FlatFunction f, const Specs& arguments) {
  return LevelScope<TraceLevel>(caller, nullptr)->record(f, arguments);
}

Trace trace_with_guards(const char* caller, FlatFunction f, const TensorList& arguments) {
  return LevelScope<TraceLevel>(caller, &arguments)->record(f, specs_of(arguments));
}

Trace trace_enclosed(const char* caller, FlatFunction f, const Specs& specs,
                     const TensorList* arguments) {
  const LevelScope<TraceLevel> level(caller, arguments);
  const Enclosure enclosure(level.get());
  return level->record(f, specs);
}

OpenTrace::OpenTrace(const char* caller) {
  // Unlike a C++ if, a traced cond runs both branches, so a recursion through it never ends.
  constexpr int kMostOpenTraces = 256;
  if (open_traces >= kMostOpenTraces) {
    fail<TraceError>(caller, ": traced functions nest at most ", kMostOpenTraces,
                     " deep; if this one calls itself, write it as a while_loop");
  }
  ++open_traces;
}

OpenTrace::~OpenTrace() { --open_traces; }

Lifting::Lifting(Picker lifts) : outer_(std::exchange(lifted_constants, lifts)) {}
Lifting::~Lifting() { lifted_constants = outer_; }

bool is_lifting() { return lifted_constants != nullptr; }

// Each tensor keeps its level alive.
void EscapeCheck::watch(Inputs traced) {
  if (!traced.empty()) trace_ = static_cast<TraceLevel*>(level_of(traced[0]))->lifetime();
}

Tensor example_values(const Tensor& x) {
  const Tensor& value = settled(x);
  Level* level = level_of(value);
  if (level == nullptr) return value;
  return level->kind == Level::Kind::trace ? static_cast<TraceLevel*>(level)->example_of(value)
                                           : example_values(node(value).inner);
}

OrdinaryOps::OrdinaryOps() { ++wanting_ordinary_ops; }
OrdinaryOps::~OrdinaryOps() { --wanting_ordinary_ops; }
bool OrdinaryOps::are_wanted() { return wanting_ordinary_ops > 0; }

bool is_tracing() { return open_traces > 0; }

Specs specs_of(Inputs tensors) {
  Specs specs;
  for (const Tensor& x : tensors) specs.push_back(spec(x));
  return specs;
}

}  // namespace cotan::detail
