#include "transforms/real/tensor_replay.hpp"

#include "core/quota.hpp"
#include "cotan/derivatives.hpp"
#include "ops/support.hpp"
#include "transforms/real/formulas.hpp"

namespace cotan::detail::scalar {
namespace {

struct TensorAlgebra {
  using Value = Tensor;

  Tensor number(double value) const { return scalar_like(value, like); }
  static Tensor where(In mask, In a, In b) { return cotan::where(mask, a, b); }
  static Tensor held(In x) { return stop_gradient(x); }
  static Tensor logarithm(In x, int base) { return base == 2 ? log2(x) : log10(x); }
  static Tensor map(MapFn fn, In a, In b) {
    switch (fn) {
      case MapFn::pow: return pow(a, b);
      case MapFn::atan2: return atan2(a, b);
      case MapFn::hypot: return hypot(a, b);
      case MapFn::mod: return mod(a, b);
      case MapFn::maximum: return maximum(a, b);
      case MapFn::minimum: return minimum(a, b);
      case MapFn::isnan: return isnan(a);
      case MapFn::lgamma: return lgamma(a);
      case MapFn::round: return round(a);
#define COTAN_CASE(name) \
  case MapFn::name: return name(a);
        COTAN_COMMON_FUNCTIONS(COTAN_CASE)
#undef COTAN_CASE
      // The rest occur only in slopes, and the levels have their own.
      default: fail<UnsupportedError>("on_reals: a derivative was replayed in tensor ops");
    }
  }

  Spec like;
};

// As at a pole.
bool has_infinite_result(const Recorded& function) {
  return std::ranges::any_of(function.nodes, [](const Operation& at) {
    return !is_leaf(at.fn()) && std::isinf(at.value);
  });
}

Tensor after_steps(const Recorded& function, const Request& request, int steps, Inputs x) {
  if (steps == 0) return replayed(function, x[0], false);
  const Step step = Step::of(request.steps[steps - 1]);
  const int count = request.operands_before(steps - 1);
  const auto before = [&](const TensorList& operands) {
    return just(after_steps(function, request, steps - 1, operands));
  };
  TensorList operands(x.begin(), x.begin() + count), by_operand;
  if (!step.is_reverse) {
    int64_t first = 0;
    for (int i = 0; i < count; ++i) {
      Tensor& tangent = by_operand.emplace_back();
      if (!step.is_active(i)) continue;
      tangent = slice_along(x[count], 0, first, first + request.lengths[i]);
      first += request.lengths[i];
    }
    return push_forward(before, operands, by_operand).tangent[0];
  }
  Recording tape("on_reals");
  for (int i = 0; i < count; ++i) {
    if (step.is_active(i)) by_operand.push_back(operands[i] = tape.track(operands[i]));
  }
  const TensorList y = before(operands);
  tape.stop();
  const TensorList parts = tape.pull_back(y, just(x[count]), by_operand, Recording::Sweep::last,
                                          just(step.takes_usage ? x[count + 1] : whole_usage()));
  const Tensor all = concatenate(Tensors(parts.begin(), parts.end()));
  return step.meets_curves && has_infinite_result(function) ? infinite_as_nan(all) : all;
}

}  // namespace

Tensor replayed(Recorded function, In x, bool guarded) {
  if (!guarded) {
    for (Operation& at : function.nodes) {
      if (is_guard(at.fn())) at = Operation::of(Fn::constant, 0, 0, 0);
    }
  }
  function.prune();
  TensorAlgebra algebra{{{}, x.dtype(), x.device()}};
  std::vector<Tensor> values(function.nodes.size());
  int64_t next_input = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Operation& at = function.nodes[i];
    values[i] = at.fn() == Fn::input ? x(next_input++)
                : at.fn() == Fn::constant
                    ? algebra.number(at.value)
                    : formula(algebra, at.fn(), values[at.a()], values[at.b()]);
  }
  // Last, so that they do not cut a compiled program into many kernels.
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Operation& at = function.nodes[i];
    if (!is_guard(at.fn())) continue;
    const bool outcome = at.value != 0;
    if (static_cast<bool>(values[i]) != outcome) return {};
  }
  Tensors results;
  for (const Index output : function.outputs) results.push_back(values[output]);
  return results.empty() ? zeros_for({{0}, x.dtype(), x.device()}) : stack(results);
}

// Each order triples the ops.
bool fits_as_tensors(const Recorded& function, int order) {
  constexpr double kMostOps = 3e6, kBytesForEach = 1000;
  return static_cast<double>(function.nodes.size()) * std::pow(3.0, order) <=
         std::min(kMostOps, usable_memory() / kBytesForEach);
}

Tensor differentiated_as_tensors(const Recorded& function, const Request& request,
                                 Inputs operands) {
  return after_steps(function, request, length(request.steps), operands);
}

}  // namespace cotan::detail::scalar
