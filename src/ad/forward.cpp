// Forward mode: each tensor of the level carries its tangent.

#include "ad/finite_check.hpp"
#include "ad/level.hpp"
#include "ad/operands.hpp"
#include "cotan/derivatives.hpp"
#include "cotan/structure.hpp"

namespace cotan::detail {
namespace {

class ForwardLevel final : public Level {
 public:
  ForwardLevel() : Level(Kind::derivative, "jvp") {}

  Tensor wrap(Tensor value, Tensor tangent) {
    Tensor wrapper = make_wrapper(spec(value), this);
    Access::node(wrapper).inner = std::move(value);
    Access::node(wrapper).tangent = std::move(tangent);
    return wrapper;
  }

  TensorList process(const Op& op, Inputs x, const Attrs& attrs) override {
    const Unwrapped values(*this, x);
    TensorList y = dispatch(op, values, attrs);
    if (!op.differentiable) return y;

    TensorList dx;
    SmallVector<const Spec*, 4> active;
    for (const Tensor& operand : x) {
      dx.push_back(owns(operand) ? node(operand).tangent : Tensor());
      active.push_back(owns(operand) ? &spec(operand) : nullptr);
    }
    const auto rule = [&] { return op.jvp({attrs, values, y, active}, dx); };
    TensorList dy =
        checking_finite ? checked_step(op, attrs, "forward rule", {values, y, dx}, rule) : rule();
    for (int i = 0; i < length(dy); ++i) {
      if (!dy[i].defined() || !is_inexact(spec(y[i]).dtype)) continue;
      if (dims(dy[i]) != dims(y[i])) dy[i] = broadcast_to(dy[i], dims(y[i]));
      y[i] = wrap(std::move(y[i]), std::move(dy[i]));
    }
    return y;
  }
};

}  // namespace

Jvp<TensorList> push_forward(FlatFunction f, const TensorList& x, const TensorList& tangents) {
  TensorList inputs = x, directions = tangents;
  for (int i = 0; i < length(x); ++i) {
    if (!tangents[i].defined()) continue;
    inputs[i] = differentiable_input("jvp", x[i]);
    directions[i] = direction_for("jvp", "tangent", tangents[i], spec(inputs[i]));
  }
  const LevelScope<ForwardLevel> level;
  for (int i = 0; i < length(x); ++i) {
    if (directions[i].defined()) inputs[i] = level->wrap(inputs[i], directions[i]);
  }
  Jvp<TensorList> both;
  for (const Tensor& returned : f(inputs)) {
    const Tensor& y = result_for(*level, returned);
    both.value.push_back(level->owns(y) ? node(y).inner : y);
    both.tangent.push_back(
        finished_derivative(level->owns(y) ? node(y).tangent : Tensor(), spec(y)));
  }
  return both;
}

}  // namespace cotan::detail
