// Checks on values, as ops, so that they work batched and compiled.

#include <algorithm>

#include "ir/emitter.hpp"
#include "ir/standalone.hpp"
#include "ops/registry.hpp"

namespace cotan::detail {
namespace {

// Operands: a value that passes through, the mask of bad entries, and perhaps the offenders.
// mode: the kind of failure. object: its message.
class Check final : public Op {
 public:
  using Op::Op;
  OpTraits traits(const Attrs& /*attrs*/) const override { return {OpTraits::Kind::check}; }
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override { return {spec(x[0])}; }
  TensorList evaluate(Inputs x, const Attrs& attrs) const override {
    const Failure failure{static_cast<Failure::Kind>(attrs.mode), attrs.object_as<Message>().text};
    backend_of(*this, spec(x[1])).require_none(x[1], x.size() > 2 ? x[2] : Tensor(), failure);
    return just(x[0]);
  }
  TensorList jvp(const Site& /*site*/, Inputs dx) const override { return just(dx[0]); }
  TensorList vjp(const Site& /*site*/, Inputs dy) const override { return just(dy[0]); }
  Saves saves(std::span<const Spec* const> /*active*/) const override { return {}; }

  OpGrid grid(const OpSignature& op) const override {
    const Shape &x = op.shape(0), &bad = op.shape(1);
    if (x == bad) {
      OpGrid grid = OpGrid::elementwise(op, 1);
      grid.has_effects = true;
      return grid;
    }
    const auto shared = static_cast<int>(std::ranges::mismatch(x, bad).in1 - x.begin());
    const double batch = static_cast<double>(element_count(without_last(x, length(x) - shared)));
    const double work = static_cast<double>(element_count(x) + element_count(bad)) / batch;
    constexpr double kMostCopied = 4096;
    return work <= kMostCopied || is_standalone()
               ? OpGrid::batch(op, shared, work)
               : OpGrid::library("it passes a large tensor on without a copy");
  }
  void emit(Emitter& e) const override {
    e.for_each_of(1, [&](const MultiIndex& index) { e.builder.fail_if(e.read(1, index)); });
    if (e.shape(0) == e.shape(1)) return e.yield(e.read(0));
    e.for_each_of(0, [&](const MultiIndex& index) { e.write(0, index, e.read(0, index)); });
  }
};
constinit const Check check_op(
    {.name = "check", .family = Primitive::map, .dtypes = kAnyDType, .checks_values = true});

// It passes its operand on. Whatever runs a Program compares that with `mode`, and stops if
// unequal.
class Guard final : public Op {
 public:
  using Op::Op;
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override { return {spec(x[0])}; }
  TensorList evaluate(Inputs x, const Attrs& /*attrs*/) const override { return just(x[0]); }
};
constinit const Guard guard({.name = "guard",
                             .family = Primitive::copy,
                             .dtypes = kBoolean | kIntegers,
                             .differentiable = false,
                             .checks_values = true});

}  // namespace

constinit const OpList kCheckOps = {&check_op};

const Op& guard_op() { return guard; }

Tensor checked(In x, In bad, Failure::Kind kind, std::string message, In offender) {
  const Attrs attrs{.mode = static_cast<int64_t>(kind),
                    .object = make_ref<Message>(std::move(message))};
  return offender.defined() ? run(check_op, {x, bad, offender}, attrs)
                            : run(check_op, {x, bad}, attrs);
}

}  // namespace cotan::detail
