#include "observer.hpp"

#include <algorithm>

#include "ad/level.hpp"

namespace cotan::detail::check {
namespace {

/// Follows the same tensors as a derivative would, and carries nothing along.
class Observer final : public Level {
 public:
  explicit Observer(FunctionRef<void(const Step&)> visit)
      : Level(Kind::derivative, "gradcheck"), visit_(visit) {}

  Tensor follow(const Tensor& value) {
    if (!is_inexact(value.dtype())) return value;
    Tensor wrapper = make_wrapper(spec(value), this);
    Access::node(wrapper).inner = value;
    return wrapper;
  }

  TensorList process(const Op& op, Inputs x, const Attrs& attrs) override {
    const Unwrapped operands(*this, x);
    TensorList y = dispatch(op, operands, attrs);
    SmallVector<bool, 8> varies;
    for (const Tensor& operand : x) varies.push_back(owns(operand));
    visit_({op, attrs, operands, {y.data(), y.size()}, {varies.data(), varies.size()}});
    if (op.differentiable) {
      for (Tensor& result : y) result = follow(result);
    }
    return y;
  }

 private:
  FunctionRef<void(const Step&)> visit_;
};

bool is_built_in(const Op& op) { return std::ranges::find(registry(), &op) != registry().end(); }

}  // namespace

void observe(const Function& f, const Tensors& x, FunctionRef<void(const Step&)> visit) {
  const LevelScope<Observer> observer(visit);
  Tensors followed;
  for (const Tensor& leaf : x) followed.push_back(observer->follow(leaf));
  f(followed);
}

Survey survey(const Function& f, const Tensors& x) {
  Survey found;
  for (const Tensor& leaf : x) {
    found.precision = coarser(found.precision, real_dtype(leaf.dtype()));
    found.magnitude = std::max(found.magnitude, largest_finite(leaf));
  }
  observe(f, x, [&](const Step& step) {
    if (!step.op.differentiable) return;
    found.has_user_op |= !is_built_in(step.op) || step.attrs.object;
    for (const Tensor& result : step.y) {
      if (!is_inexact(result.dtype())) continue;
      found.magnitude = std::max(found.magnitude, largest_finite(result));
      const DType precision = real_dtype(result.dtype());
      if (coarser(precision, found.precision) != found.precision) {
        found.precision = precision;
        found.coarsest_op = step.op.label(step.attrs);
      }
    }
  });
  return found;
}

}  // namespace cotan::detail::check
