#include "blame.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>

namespace cotan::detail::check {
namespace {

using Against = Finding::Against;

/// A loop repeats a few ops many times; the first rounds are enough.
constexpr int kChecksPerOp = 64;

/// The op as a function of those of its operands that vary.
Problem alone(const Step& step, const GradcheckOptions& options) {
  Tensors varying;
  for (std::size_t i = 0; i < step.x.size(); ++i) {
    if (step.varies[i]) varying.push_back(step.x[i]);
  }
  const auto apply = [&step, seen = varying[0].dtype()](const Tensors& x) {
    Tensors operands;
    auto next = x.begin();
    for (std::size_t i = 0; i < step.x.size(); ++i) {
      const Tensor& constant = step.x[i];
      if (step.varies[i]) {
        operands.push_back(*next++);
      } else {
        const DType now = x[0].dtype();
        operands.push_back(now == seen ? constant : in_precision(constant, real_dtype(now)));
      }
    }
    return inexact_only(dispatch(step.op, operands, step.attrs));
  };
  return {apply, varying, {}, options};
}

class Inquiry {
 public:
  Inquiry(const Problem& problem, const Findings& findings) : options_(problem.options) {
    const auto failed_against = [&](Against against) {
      return std::ranges::any_of(findings.rows, [&](const Finding& row) {
        return row.failed() && row.against == against;
      });
    };
    if (!failed_against(Against::differences)) {
      own_ = DType::f64;
      for (const Tensor& leaf : problem.native) own_ = coarser(*own_, real_dtype(leaf.dtype()));
    }
  }

  void examine(const Step& step) {
    ++position_;
    if (!verdict_.empty()) return;
    const std::string name = step.op.label(step.attrs);
    stops_gradient_ |= name == "stop_gradient";
    if (!step.op.differentiable || ++checks_[name] > kChecksPerOp) return;
    if (step.op.defies_differences && unchecked_.empty()) unchecked_ = name;

    const std::optional<Finding> fault = first_fault(step);
    if (!fault) return;
    std::ostringstream out;
    out.exceptions(std::ios::badbit);
    out.precision(2);
    out << "The first op at fault is " << name << " (op " << position_ << " of f), on";
    for (const Tensor& operand : step.x) out << ' ' << dims(operand);
    if (!fault->raised.empty()) {
      out << ": its derivative raises an error.";
    } else if (fault->unsettled) {
      out << ": it is not smooth there (a kink, a tie or the edge of its domain), so its "
             "differences do not settle. Check at another point.";
    } else {
      out << ": " << fault->mode << " mode is off by " << fault->error << '.';
    }
    verdict_ = out.str();
  }

  std::string conclusion() const {
    if (!verdict_.empty()) return verdict_;
    const std::string passes = "Each op passes alone. ";
    if (own_) {
      return passes + text("The rules are right, but f loses the digits of its derivative in ",
                           *own_, ": it is ill-conditioned here, or takes another branch.");
    }
    if (stops_gradient_) {
      return passes +
             "f calls stop_gradient on a value that depends on its inputs. Finite differences see "
             "through that and derivatives do not, so they are not meant to agree.";
    }
    if (!unchecked_.empty()) {
      return passes + "For " + unchecked_ +
             ", that means only that its two modes agree. Its rules may be at fault, or f may "
             "depend on a choice that is arbitrary, such as the phase of a vector.";
    }
    return passes +
           "So f is not smooth here (a comparison or a rounding is about to flip), or it gives "
           "different results from call to call.";
  }

 private:
  std::optional<Finding> first_fault(const Step& step) const {
    Problem problem = alone(step, options_);
    if (own_) problem.native = in_precision(problem.x, *own_);
    try {
      if (problem.f(problem.x).empty()) return {};
      const Findings findings =
          step.op.defies_differences ? check_adjoint(problem) : check_modes(problem);
      for (const Finding& row : findings.rows) {
        // An op that holds a traced program takes only the dtype of its trace.
        const bool refuses_dtype = row.against == Against::finer_precision && !row.raised.empty();
        if (row.failed() && !refuses_dtype) return row;
      }
    } catch (const Error&) {
      return {};  // its operands cannot move one at a time
    }
    return {};
  }

  GradcheckOptions options_;
  std::optional<DType> own_;  ///< set if only the inputs' own precision failed
  std::map<std::string, int> checks_;
  int position_ = 0;
  bool stops_gradient_ = false;
  std::string verdict_, unchecked_;
};

}  // namespace

std::string explain(const Problem& problem, const Findings& findings) {
  Inquiry inquiry(problem, findings);
  observe(problem.f, problem.x, [&](const Step& step) { inquiry.examine(step); });
  return inquiry.conclusion();
}

}  // namespace cotan::detail::check
