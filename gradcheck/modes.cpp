#include "modes.hpp"

#include <algorithm>
#include <cmath>

#include "cotan/creation.hpp"
#include "cotan/elementwise.hpp"
#include "cotan/reduction.hpp"
#include "differences.hpp"

namespace cotan::detail::check {
namespace {

using Scalar = std::function<Tensor(const Tensors&)>;
using Against = Finding::Against;

Scalar forward_along(const Scalar& f, const Tensors& v) {
  return [=](const Tensors& x) { return jvp(f, x, v).tangent; };
}
Scalar reverse_along(const Scalar& f, const Tensors& v) {
  return [=](const Tensors& x) { return inner(grad(f)(x), v); };
}

Tensor total(const Tensors& terms) {
  Tensor result = 0.0;
  for (const Tensor& term : terms) result += sum(term);
  return result;
}

/// A gap over the size of the answer. A gap of `floor` counts as just within the tolerance.
double relative(double gap, double size, double floor, double tolerance) {
  if (gap == 0) return 0;
  const double error = gap / (size + floor / tolerance);
  return std::isnan(error) ? INFINITY : error;
}

/// Leaf by leaf, so that a large result does not hide a small one.
double relative(const Tensors& got, const Tensors& want, double floor, double tolerance) {
  const Tensors gaps = moved(want, -1, like(got, want));
  double worst = 0;
  for (std::size_t i = 0; i < gaps.size(); ++i) {
    worst = std::max(worst, relative(largest(gaps[i]), largest(want[i]), floor, tolerance));
  }
  return worst;
}

/// Of a sum against its terms, which may cancel. Random terms add up like a square root.
double relative_to_terms(const Tensor& got, const Tensor& want, const Tensors& terms, double floor,
                         double tolerance) {
  double count = 1;
  for (const Tensor& term : terms) count += static_cast<double>(term.size());
  const double size = std::max(largest(want), largest(terms));
  return relative(largest(got - want), size, floor * std::sqrt(count), tolerance);
}

Function without_non_finite(const Function& f, const Tensors& y) {
  if (std::isfinite(largest(y))) return f;
  return [=](const Tensors& x) {
    Tensors results = f(x);
    for (std::size_t i = 0; i < y.size(); ++i) {
      results[i] = where(isfinite(y[i]).to(results[i].device()), results[i], 0);
    }
    return results;
  };
}

class Checker {
 public:
  explicit Checker(const Problem& problem) : x_(problem.x), noise_(problem.options.seed) {
    const Tensors y = problem.f(x_);
    f_ = without_non_finite(problem.f, y);
    for (const Tensor& leaf : y) weights_.push_back(noise_.direction(leaf, 1));
    v_ = direction(Finding::kAllInputs);
    u_ = direction(Finding::kAllInputs);
    found_.survey = survey(f_, x_);
    found_.survey.magnitude = std::max(found_.survey.magnitude, largest(v_));
    if (!found_.survey.has_user_op) return;
    const DType shown = precision_by_noise(f_, x_, v_);
    if (coarser(shown, precision()) != precision()) {
      found_.survey.precision = shown;
      found_.survey.coarsest_op = "a user's op or a loop";
    }
  }

  void first_order() {
    const int inputs = static_cast<int>(x_.size());
    first_order(v_, inputs == 1 ? 0 : Finding::kAllInputs);
    for (int input = 0; input < inputs; ++input) first_order(direction(input), input);
  }

  void second_order() {
    const Function terms = [this](const Tensors& x) { return loss_terms(x); };
    const Scalar loss = [&](const Tensors& x) { return total(terms(x)); };
    Differences differences(terms, x_, {v_, u_}, precision());
    const auto check = [&](const char* mode, const Scalar& second_derivative) {
      attempt({.mode = mode, .tolerance = tolerance(precision(), 2)}, [&](Finding& row) {
        const Tensor got = second_derivative(x_);
        judge(row, differences, [&](const Tensors& want, double floor) {
          return relative_to_terms(got, total(want), want, floor, row.tolerance);
        });
      });
    };
    check("forward over forward", forward_along(forward_along(loss, v_), u_));
    check("forward over reverse", forward_along(reverse_along(loss, v_), u_));
    check("reverse over forward", reverse_along(forward_along(loss, v_), u_));
    check("reverse over reverse", reverse_along(reverse_along(loss, v_), u_));
  }

  /// Kernels differ between dtypes and devices, so a pass in 50 digits does not speak for them.
  void own_precision(const Tensors& native) {
    DType own = precision();
    for (const Tensor& leaf : native) own = coarser(own, real_dtype(leaf.dtype()));
    const double allowed = own == DType::f32 ? 2e-3 : 1e-8;
    const double floor = rounding_in(own);
    const auto row_for = [&](const char* mode) {
      return Finding{.mode = text(mode, " in ", own),
                     .against = Against::finer_precision,
                     .tolerance = allowed};
    };
    attempt(row_for("forward"), [&](Finding& row) {
      row.error = relative(jvp(f_, native, like(v_, native)).tangent, jvp(f_, x_, v_).tangent,
                           floor, allowed);
    });
    attempt(row_for("reverse"), [&](Finding& row) {
      const auto [y, pullback] = vjp(f_, native);
      const Tensors got = like(pullback(like(weights_, y)), x_);
      // Times the direction, a gradient has the units of f, as the floor has.
      row.error = relative(times(got, v_), times(gradient(), v_), floor, allowed);
    });
  }

  void adjoint() {
    const double allowed = tolerance(precision(), 1);
    attempt(
        {.mode = "reverse against forward", .against = Against::other_mode, .tolerance = allowed},
        [&](Finding& row) {
          const Tensors tangent = jvp(f_, x_, v_).tangent;
          const double floor = rounding_in(precision());
          row.error = relative_to_terms(inner(gradient(), v_), inner(weights_, tangent), tangent,
                                        floor, allowed);
        });
  }

  Findings findings() && { return std::move(found_); }

 private:
  DType precision() const { return found_.survey.precision; }

  /// The error that a right derivative may have where it should be zero.
  double rounding_in(DType type) const {
    return (type == DType::mp ? 4096 : 64) * epsilon(type) * found_.survey.magnitude;
  }

  static Tensors times(Tensors a, const Tensors& b) {
    for (std::size_t i = 0; i < a.size(); ++i) a[i] *= b[i];
    return a;
  }

  /// As large as the input itself, so that steps are relative.
  Tensors direction(int input) {
    Tensors v;
    for (const Tensor& leaf : x_) {
      const bool moves = input == Finding::kAllInputs || input == length(v);
      v.push_back(moves ? noise_.direction(leaf, largest_finite(leaf)) : zeros_like(leaf));
    }
    return v;
  }

  const Tensors& gradient() {
    if (gradient_.empty()) gradient_ = vjp(f_, x_).pullback(weights_);
    return gradient_;
  }

  /// The square makes cotangents depend on x, so that rules are differentiated by them too.
  Tensors loss_terms(const Tensors& x) const {
    const double size = found_.survey.magnitude > 0 ? found_.survey.magnitude : 1;
    Tensors terms = times(f_(x), weights_);
    for (Tensor& z : terms) z = real(z + z * (z / (4 * size)));
    return terms;
  }

  void first_order(const Tensors& v, int input) {
    Differences differences(f_, x_, {v}, precision());
    const double allowed = tolerance(precision(), 1);
    attempt({.mode = "forward", .input = input, .tolerance = allowed}, [&](Finding& row) {
      const Tensors got = jvp(f_, x_, v).tangent;
      judge(row, differences,
            [&](const Tensors& want, double floor) { return relative(got, want, floor, allowed); });
    });
    attempt({.mode = "reverse", .input = input, .tolerance = allowed}, [&](Finding& row) {
      const Tensor got = inner(gradient(), v);
      judge(row, differences, [&](const Tensors& want, double floor) {
        return relative_to_terms(got, inner(weights_, want), want, floor, allowed);
      });
    });
  }

  /// Before a derivative is called wrong, the differences get a chance to be more exact. Their
  /// uncertainty excuses only so much, or any derivative would pass at a kink.
  void judge(Finding& row, Differences& differences,
             FunctionRef<double(const Tensors&, double)> error) const {
    const double most = row.tolerance * found_.survey.magnitude;
    const auto measure = [&] {
      const double unsure = differences.uncertainty();
      const bool zero = largest(differences.value()) <= unsure;
      return error(differences.value(),
                   std::min(unsure, most) + (zero ? rounding_in(precision()) : 0));
    };
    row.error = measure();
    if (!row.failed()) return;
    differences.refine();
    row.error = measure();
    row.unsettled =
        !(differences.uncertainty() <= most + row.tolerance * largest(differences.value()));
  }

  void attempt(Finding row, FunctionRef<void(Finding&)> check) {
    try {
      check(row);
    } catch (const Error& error) {
      row.error = INFINITY;
      row.raised = error.what();
      // A rule on raw numbers cannot itself be differentiated.
      const bool refusal = dynamic_cast<const UnsupportedError*>(&error) != nullptr ||
                           dynamic_cast<const TraceError*>(&error) != nullptr;
      row.not_offered = refusal && found_.survey.has_user_op;
    }
    found_.rows.push_back(std::move(row));
  }

  Function f_;
  Tensors x_, v_, u_, weights_, gradient_;
  Noise noise_;
  Findings found_;
};

}  // namespace

Findings check_modes(const Problem& problem) {
  Checker checker(problem);
  checker.first_order();
  if (problem.options.order == 2) checker.second_order();
  if (!problem.native.empty()) checker.own_precision(problem.native);
  return std::move(checker).findings();
}

Findings check_adjoint(const Problem& problem) {
  Checker checker(problem);
  checker.adjoint();
  return std::move(checker).findings();
}

}  // namespace cotan::detail::check
