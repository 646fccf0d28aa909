// Derivatives go through the steps themselves, which is stable wherever the integration is. But
// steps that suit y need not suit its derivative: at rest, any step is exact. So for a derivative
// they are chosen anew, by the errors of y and of its tangent in a random direction together.

#include <algorithm>

#include "transforms/solvers/derivative_rule.hpp"
#include "transforms/solvers/dormand_prince.hpp"
#include "transforms/solvers/options.hpp"

namespace cotan::detail {
namespace {

constexpr const char* kCaller = "odeint";

InitialValueProblem problem_of(const Interpreter& slope, In start, const TensorList& captures) {
  return {[&slope, captures](In y, In t) {
            const TensorList arguments{y, t.astype(real_dtype(y.dtype()))};
            return Closure::call(slope, arguments, captures);
          },
          start};
}

Tensor completed(OnFailure policy, const VectorSolution& found, const StepControl& control) {
  return unless_failed(
      policy, found.x, found.converged,
      text(kCaller, ": the step size vanished, or ", control.max_steps,
           " steps (max_steps) did not reach the next time; the solution may blow up or not be "
           "finite, or the equation is stiff"));
}

// programs: the slope. Parameters: the start, the times, and what the slope captures.
class StepsRule final : public DerivativeRule {
 public:
  StepsRule(OnFailure on_failure, const Interpreter& slope, const StepControl& control)
      : DerivativeRule(kCaller, on_failure, {slope}), control_(control) {}

  Tensor source(const Operands& x, const Flags& active) const override {
    const InitialValueProblem follower =
        problem_of(programs[0], x.parameters[0], as_list(x.parameters.subspan(2)));
    return completed(policy,
                     integrate(with_probe(without_gradients(x.parameters), active), x.parameters[1],
                               control_, &follower),
                     control_);
  }

  bool equals(const AttrObject& other) const override {
    return DerivativeRule::equals(other) &&
           control_ == static_cast<const StepsRule&>(other).control_;
  }

 private:
  /// The equations of y and, after it, of its tangent.
  InitialValueProblem with_probe(const TensorList& parameters, const Flags& active) const {
    TensorList direction(parameters.size(), Tensor());
    for (int i = 0; i < length(parameters); ++i) {
      In value = parameters[i];
      if (active[i] && i != 1) direction[i] = noise_like(value, i) * maximum(abs(value), 1);
    }
    In start = parameters[0];
    const auto slope = [this, parameters, direction, n = start.size()](In both, In t) {
      TensorList at = parameters, along = direction;
      at[0] = both(Slice(0, n));
      at[1] = t.astype(real_dtype(both.dtype()));
      along[0] = both(Slice(n));
      const Jvp<TensorList> y = push_forward(
          [&](const TensorList& near) { return programs[0].run(near).outputs; }, at, along);
      // The probe may meet a singularity that the user's own direction avoids.
      return concatenate({y.value[0], where(isfinite(y.tangent[0]), y.tangent[0], 0)});
    };
    return {slope, concatenate({start, or_zeros(direction[0], spec(start))})};
  }

  StepControl control_;
};

}  // namespace

FlatSolution odeint_leaves(FunctionRef<TensorList(const TensorList&, const Tensor&)> f,
                           const TensorList& start, const Tensor& times,
                           const solvers::OdeOptions& options) {
  if (rank(times) != 1 || times.size() == 0)
    fail<ShapeError>(kCaller, ": the times must be a vector that begins with the start's, but are ",
                     spec(times));
  if (is_complex(times.dtype()))
    fail<DTypeError>(kCaller, ": the times must be real, but are ", spec(times));
  const Problem problem = Problem::of(
      kCaller,
      [&](const TensorList& x) { return f(as_list(Inputs(x).first(start.size())), x.back()); },
      start, {.stays_complex = true, .takes_time = true});

  const double rtol = options.rtol.value_or(std::max(1e-8, 32 * problem.coordinates.epsilon()));
  const StepControl control{rtol, options.atol.value_or(rtol / 100), options.max_steps,
                            options.checkpoint};
  require_at_least(kCaller, "rtol", control.rtol, 0);
  require_at_least(kCaller, "atol", control.atol, 0);
  require_at_least(kCaller, "max_steps", control.max_steps, 1);
  if (control.rtol + control.atol == 0)
    fail<NumericError>(kCaller, ": rtol and atol cannot both be 0");

  const Tensor clock =
      times.astype(promote_types(times.dtype(), real_dtype(problem.start.dtype())));
  common_device(kCaller, TensorList{clock, problem.start});
  const VectorSolution found = integrate(
      problem_of(problem.f.program, stop_gradient(problem.start), problem.f.frozen_captures),
      stop_gradient(clock), control);
  const TensorList parameters =
      concatenated({just(problem.start), just(clock), problem.f.captures});
  const Tensor rows = with_derivative(
      make_ref<StepsRule>(options.on_failure, problem.f.program, control),
      {completed(options.on_failure, found, control), found.converged, {}, parameters});
  return {over_lanes([&](const TensorList& row) { return problem.coordinates.unpack(row[0]); },
                     just(rows), {true}),
          found.converged, found.iterations, found.error};
}

}  // namespace cotan::detail
