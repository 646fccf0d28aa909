#include "optim/objective.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "cotan/compile.hpp"
#include "cotan/derivatives.hpp"
#include "cotan/elementwise.hpp"
#include "cotan/reduction.hpp"

namespace cotan::detail {

double real_inner(const Tensor& a, const Tensor& b) { return sum(real(conj(a) * b)).item(); }

double max_norm(const Tensor& x) { return x.size() == 0 ? 0 : max(abs(x)).item(); }

Objective::Objective(FunctionRef<Tensor(const TensorList&)> f, const TensorList& start,
                     bool compiles)
    : f_(f), start_(start), epsilon_(cotan::epsilon(DType::f64)) {
  for (const Tensor& leaf : start) {
    if (!is_inexact(leaf.dtype())) continue;
    free_.push_back(leaf);
    epsilon_ = std::max(epsilon_, cotan::epsilon(leaf.dtype()));
  }
  if (free_.empty()) {
    fail<DTypeError>(
        "minimize: the start has nothing to vary, since no leaf is floating point; "
        "write 1.0 for 1, or use astype");
  }
  both_ = [this](const Tensor& x) {
    const auto [value, gradient] = value_and_grad(
        [&](const TensorList& free) { return f_(with_fixed(free)); })(unravel(x, free_));
    return std::pair<Tensor, Tensor>{value, ravel(gradient)};
  };
  if (compiles) both_ = compile(both_);
}

SearchPoint Objective::at_start() { return at(ravel(free_)); }

SearchPoint Objective::try_at(const Tensor& x) {
  try {
    return at(x);
  } catch (const NumericError&) {
    return {};
  }
}

TensorList Objective::leaves(const Tensor& x) const { return with_fixed(unravel(x, free_)); }

SearchPoint Objective::at(const Tensor& x) {
  ++evaluations_;
  const auto [value, flat] = both_(x);
  return {x, flat, value.item(), max_norm(flat)};
}

TensorList Objective::with_fixed(const TensorList& free) const {
  TensorList all = start_;
  const Tensor* next = free.begin();
  for (Tensor& leaf : all) {
    if (is_inexact(leaf.dtype())) leaf = *next++;
  }
  return all;
}

}  // namespace cotan::detail
