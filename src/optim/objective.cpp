#include "optim/objective.hpp"

#include "core/fail.hpp"
#include "cotan/creation.hpp"
#include "cotan/elementwise.hpp"
#include "cotan/linalg.hpp"
#include "cotan/reduction.hpp"
#include "cotan/structure.hpp"

namespace cotan::detail {
namespace {

bool is_bounded(const optim::MinimizeOptions& options) {
  return !options.lower.leaves.empty() || !options.upper.leaves.empty();
}

Tensor packed_bound(const char* name, const optim::Bound& bound, double missing,
                    const Coordinates& coordinates) {
  const Tensors given = bound.leaves.empty() ? Tensors{missing} : bound.leaves;
  TensorList leaves = coordinates.like();
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    Tensor& leaf = leaves[i];
    if (!is_inexact(leaf.dtype())) continue;
    Tensor own = given[given.size() == 1 ? 0 : i];
    own = (own.defined() ? own : Tensor(missing)).to(leaf.device());
    if (is_complex(leaf.dtype()) && !is_complex(own.dtype())) {
      own = own.astype(real_dtype(leaf.dtype()));
      own = make_complex(own, own);
    }
    try {
      leaf = broadcast_to(own, leaf.shape());
    } catch (const ShapeError&) {
      fail<ShapeError>("minimize: ", name, " has the shape ", own.shape(),
                       ", which does not broadcast to leaf ", i, " of the start, ", leaf.shape());
    }
  }
  return coordinates.pack(leaves, name);
}

}  // namespace

double real_inner(const Tensor& a, const Tensor& b) { return sum(real(conj(a) * b)).item(); }

double max_norm(const Tensor& x) { return x.size() == 0 ? 0 : max(abs(x)).item(); }

double two_norm(const Tensor& x) { return linalg::norm(x).item(); }

Tensor Box::nearest(const Tensor& x) const { return clip(x, lower, upper); }

Tensor Box::blocks(const Tensor& x, const Tensor& direction) const {
  return ((x <= lower) & (direction < 0)) | ((x >= upper) & (direction > 0));
}

Objective::Objective(ScalarFunction f, const TensorList& start,
                     const optim::MinimizeOptions& options)
    : SearchSpace{{"minimize", start,
                   is_bounded(options) ? Coordinates::Complex::split
                                       : Coordinates::Complex::whole}},
      derivatives_(f, coordinates, options.compile) {
  if (!is_bounded(options)) return;
  box_ = {packed_bound("the lower bound", options.lower, -INFINITY, coordinates),
          packed_bound("the upper bound", options.upper, INFINITY, coordinates)};
  const Tensor empty = ~(box_->lower <= box_->upper);
  if (any(empty)) {
    const auto at = argmax(empty, 0).item<int64_t>();
    fail<NumericError>("minimize: no number lies between the bounds ", box_->lower(at).item(),
                       " and ", box_->upper(at).item(), " of coordinate ", at);
  }
}

SearchPoint Objective::at_start() { return at(coordinates.pack(coordinates.like())); }

SearchPoint Objective::try_at(const Tensor& x) {
  try {
    return at(x);
  } catch (const NumericError&) {
    return {};
  }
}

Tensor Objective::hessian_times(const Tensor& x, const Tensor& v) {
  ++evaluations;
  return derivatives_.hessian_times(x, v);
}

SearchPoint Objective::at(const Tensor& wanted) {
  ++evaluations;
  const Tensor x = box_ ? box_->nearest(wanted) : wanted;
  auto [value, gradient] = derivatives_.value_and_gradient(x);
  if (!box_) return {x, gradient, value.item(), max_norm(gradient)};
  const Tensor pressing = box_->blocks(x, -gradient);
  // An infinite slope into a bound, as that of sqrt at 0, only says that the entry stays there.
  gradient = where(pressing & isinf(gradient), sign(gradient), gradient);
  return {x, gradient, value.item(), max_norm(where(pressing, 0, gradient))};
}

}  // namespace cotan::detail
