#include "ad/trace.hpp"

#include <mutex>
#include <unordered_map>

#include "ad/basics.hpp"
#include "ad/level.hpp"

namespace cotan::detail {

constinit thread_local Level* enclosing_trace = nullptr;

namespace {

constinit thread_local int open_traces = 0;

class Enclosure {
 public:
  explicit Enclosure(Level* level) : outer_(std::exchange(enclosing_trace, level)) {}
  Enclosure(const Enclosure&) = delete;
  Enclosure& operator=(const Enclosure&) = delete;
  ~Enclosure() { enclosing_trace = outer_; }

 private:
  Level* outer_;
};

class TraceLevel final : public Level {
 public:
  TraceLevel(const char* caller_name, const TensorList* arguments)
      : Level(Kind::trace, caller_name), arguments_(arguments) {}

  Trace record(FlatFunction f, const Specs& specs) {
    // Unlike a C++ if, a traced cond runs both branches, so a recursion through it never ends.
    constexpr int kMostOpenTraces = 256;
    if (open_traces >= kMostOpenTraces) {
      fail<TraceError>(caller, ": traced functions nest at most ", kMostOpenTraces,
                       " deep; if this one calls itself, write it as a while_loop");
    }
    struct Counter {
      Counter() { ++open_traces; }
      ~Counter() { --open_traces; }
    } const counter;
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

 private:
  struct Draft : Trace {
    std::unordered_map<const Counted*, int> outside_slots;
    TensorList values;  // by slot, as far as guards have needed them
    std::size_t evaluated = 0;
  };

  Tensor wrap(const Spec& spec) {
    Tensor wrapper = make_wrapper(spec, this);
    Access::node(wrapper).slot = draft_->program.add_slot(spec);
    return wrapper;
  }

  int slot_of(const Tensor& x) {
    if (owns(x)) return node(x).slot;
    const auto [entry, is_new] = draft_->outside_slots.try_emplace(Access::pointer(x));
    if (is_new) {
      entry->second = draft_->program.add_slot(spec(x), is_plain(x) ? x : Tensor());
      if (!is_plain(x)) {
        draft_->program.inputs.push_back(entry->second);
        draft_->captures.push_back(x);
      }
    }
    return entry->second;
  }

  // Runs what has been traced so far, and not yet run, on the call's real arguments.
  Tensor value_of(int slot) {
    const std::scoped_lock lock(mutex_);
    const Program& program = draft_->program;
    TensorList& values = draft_->values;
    for (std::size_t i = values.size(); i < program.slots.size(); ++i)
      values.push_back(program.slots[i].constant);
    for (std::size_t i = 0; i < program.inputs.size(); ++i) {
      values[program.inputs[i]] =
          i < arguments_->size() ? (*arguments_)[i] : draft_->captures[i - arguments_->size()];
    }
    for (; draft_->evaluated < program.instructions.size(); ++draft_->evaluated) {
      const Instruction& instruction = program.instructions[draft_->evaluated];
      if (instruction.op == &guard_op()) continue;
      TensorList operands;
      for (const int operand : instruction.operands) operands.push_back(values[operand]);
      TensorList results = dispatch(*instruction.op, operands, instruction.attrs);
      for (int i = 0; i < length(results); ++i)
        values[instruction.results[i]] = std::move(results[i]);
    }
    return values[slot];
  }

  const TensorList* arguments_;
  Level* outer_enclosure_ = enclosing_trace;
  Draft* draft_ = nullptr;
  std::mutex mutex_;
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

bool is_tracing() { return open_traces > 0; }

Specs specs_of(Inputs tensors) {
  Specs specs;
  for (const Tensor& x : tensors) specs.push_back(spec(x));
  return specs;
}

}  // namespace cotan::detail
