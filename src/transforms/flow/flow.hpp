// What the ops that hold sub-programs share. Their rules are C++ functions that run a sub-program
// under jvp, a tape or vmap, and are traced into a new op of the same kind.
#pragma once

#include "ad/level.hpp"
#include "ad/trace.hpp"
#include "compile/interpreter.hpp"
#include "cotan/control_flow.hpp"
#include "ir/control_flow.hpp"
#include "ops/support.hpp"

namespace cotan::detail {

using Flags = SmallVector<bool, 16>;

class Flow : public ControlFlow {
 public:
  /// programs[i], on inputs of any level.
  TensorList call(int i, Inputs inputs) const { return interpreters_[i].run(inputs).outputs; }
  /// Takes the traces as its programs, each with the captures of all as further inputs, which it
  /// appends to `operands`.
  void adopt(std::vector<Trace> traces, TensorList& operands);
  Specs output_specs(int i) const;
  bool checks_values() const;

  std::string describe() const override;
  bool equals(const AttrObject& other) const override;

 private:
  std::vector<Interpreter> interpreters_;
};

/// object: its Flow.
class FlowOp : public Op {
 public:
  constexpr FlowOp(std::string_view op_name, bool holds_checks)
      : Op({.name = op_name,
            .family = Primitive::copy,
            .dtypes = kAnyDType,
            .checks_values = holds_checks}) {}
  TensorList evaluate(Inputs x, const Attrs& attrs) const override;
  Saves saves(std::span<const Spec* const> /*active*/) const override {
    return {.operands = Saves::kAll};
  }

 protected:
  ~FlowOp() = default;
};

/// An op in two variants, so that dead-code removal keeps only the one whose programs hold checks.
template <class Kind>
class FlowOps {
 public:
  constexpr explicit FlowOps(std::string_view name) : plain_(name, false), checking_(name, true) {}
  TensorList operator()(const Ref<Flow>& flow, Inputs operands) const {
    return dispatch(flow->checks_values() ? checking_ : plain_, operands, {.object = flow});
  }

 private:
  Kind plain_, checking_;
};

// ---- Lists

/// Hands out the parts of a list in turn.
class ListReader {
 public:
  explicit ListReader(Inputs list) : rest_(list) {}
  Inputs take(std::size_t count) { return std::exchange(rest_, rest_.subspan(count)).first(count); }
  Inputs rest() const { return rest_; }

 private:
  Inputs rest_;
};

TensorList concatenated(std::initializer_list<Inputs> lists);
/// The entries whose flag is set.
TensorList selected(Inputs list, const Flags& flags);
/// The reverse, with symbolic zeros between.
TensorList spread(Inputs list, const Flags& flags);
Flags defined_among(Inputs list);
Flags needed_at(const Site& site);
inline Flags part_of(const Flags& flags, std::size_t first, std::size_t count) {
  return Flags(flags.begin() + first, flags.begin() + first + count);
}
/// The flagged derivatives, with zeros like their values for the symbolic ones.
TensorList instantiated(Inputs derivatives, Inputs values, const Flags& flags);

// ---- Transforms of a sub-program

/// Which outputs have a derivative if the flagged inputs have one.
Flags active_outputs(const Program& program, const Flags& inputs);
/// The flags of a loop's inputs, with every carry set that comes to have a derivative.
Flags with_active_carries(const Program& body, Flags inputs, int carries);
/// The outputs, then the tangents of the flagged ones.
TensorList with_tangents(FlatFunction f, const TensorList& x, const TensorList& dx,
                         const Flags& outputs);
/// The cotangents of the flagged inputs.
TensorList cotangents_of(FlatFunction f, const TensorList& x, const Flags& inputs,
                         const TensorList& dy);
/// vmap over axis 0 of the flagged inputs.
TensorList over_lanes(FlatFunction f, const TensorList& x, const Flags& batched);
/// Where `live` is false, a live lane's values, so that idle lanes raise no errors.
TensorList with_live_lanes(TensorList x, const Flags& batched, In live);
Tensor where_lanes(In live, In a, In b);

// ---- Loops and branches on leaves, always traced

/// A tensor of one element as a bool scalar.
Tensor as_condition(const char* caller, In x);
/// The outputs of a step, its carries checked against those before. A C++ number takes the dtype
/// of its counterpart, in the carries that come back or in `carries` itself.
TensorList carried(const char* caller, TensorList& carries, TensorList outputs);
/// Traces a loop's body on the carries, which it makes strong, and the further inputs.
Trace trace_body(const char* caller, FlatFunction step, TensorList& carries, const Specs& further);

TensorList traced_scan(const char* caller, FlatFunction step, TensorList carries,
                       const TensorList& xs, int64_t steps, LoopOptions options);
TensorList traced_while(FlatFunction keep_going, FlatFunction step, TensorList carries);
/// Whether this thread is tracing the function of a checkpoint().
bool inside_checkpoint();

}  // namespace cotan::detail
