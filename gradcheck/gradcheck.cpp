// Reading order: this file, modes.cpp, differences.cpp, blame.cpp, observer.cpp.
#include "cotan/gradcheck.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <set>
#include <sstream>

#include "blame.hpp"
#include "cotan/elementwise.hpp"
#include "cotan/reduction.hpp"
#include "differences.hpp"

namespace cotan::detail::check {
namespace {

/// f of its inexact leaves alone.
Function with_integers_fixed(FlatFunction f, const TensorList& at) {
  return [f, &at](const Tensors& x) {
    TensorList leaves = at;
    auto next = x.begin();
    for (Tensor& leaf : leaves) {
      if (is_inexact(leaf.dtype())) leaf = *next++;
    }
    return inexact_only(f(leaves));
  };
}

std::string input_name(const Finding& row, const TensorList& at) {
  int inexact = 0;
  for (std::size_t i = 0; i < at.size(); ++i) {
    if (is_inexact(at[i].dtype()) && inexact++ == row.input) return text(i, ": ", spec(at[i]));
  }
  return "all";
}

void write_failures(std::ostream& out, const Findings& findings, const TensorList& at) {
  const auto line = [&](const auto& mode, const auto& input, const auto& error,
                        const auto& allowed) {
    out << "\n  " << std::left << std::setw(22) << mode << std::setw(19) << input << ' '
        << std::setw(10) << error << allowed;
  };
  line("mode", "input", "error", "allowed");
  std::set<std::pair<std::string, int>> written;
  std::set<std::string> raised;
  for (const Finding& row : findings.rows) {
    if (!row.failed() || !written.emplace(row.mode, row.input).second) continue;
    line(row.mode, input_name(row, at), row.error, row.tolerance);
    if (!row.raised.empty() && raised.insert(row.raised).second) out << "  raised: " << row.raised;
  }
}

void write_limits(std::ostream& out, const Findings& findings, const std::string& refusal) {
  const DType precision = findings.survey.precision;
  if (!refusal.empty()) out << "\nf does not run in 50 digits: " << refusal;
  if (precision != DType::mp) {
    out << "\nf passes through lower precision (" << precision;
    if (!findings.survey.coarsest_op.empty()) out << ", in " << findings.survey.coarsest_op;
    out << "), so the step was widened, and the tolerance to " << tolerance(precision, 1) << " ("
        << tolerance(precision, 2) << " in second order).";
  }
  std::set<std::string> written;
  for (const Finding& row : findings.rows) {
    if (row.not_offered && written.insert(row.mode).second) {
      out << "\nNot checked: " << row.mode << " (" << row.raised << ')';
    }
  }
}

GradcheckReport failure(const std::string& why) {
  return {false, INFINITY, "gradcheck failed: " + why};
}

GradcheckReport check(const Problem& problem, const TensorList& at, const std::string& refusal) {
  const Findings findings = check_modes(problem);
  GradcheckReport report{true, 0, ""};
  for (const Finding& row : findings.rows) {
    report.passed &= !row.failed();
    if (row.failed() || (row.against == Finding::Against::differences && !row.not_offered)) {
      report.worst_relative_error = std::max(report.worst_relative_error, row.error);
    }
  }
  if (std::ranges::all_of(findings.rows, &Finding::not_offered)) {
    return failure("no mode is offered: " + findings.rows[0].raised);
  }

  std::ostringstream out;
  out.exceptions(std::ios::badbit);
  out.precision(2);
  if (report.passed) {
    out << "gradcheck passed, with a worst relative error of " << report.worst_relative_error
        << '.';
  } else {
    out << "gradcheck failed. " << explain(problem, findings);
    write_failures(out, findings, at);
  }
  write_limits(out, findings, refusal);
  report.message = out.str();
  return report;
}

/// In 50 digits, or in f64 if f or one of its rules takes no more, as legacy code may.
GradcheckReport check_finest(const Function& f, const Tensors& native, const TensorList& at,
                             const GradcheckOptions& options) {
  const auto check_in = [&](DType precision, const std::string& refusal) {
    const bool same = std::ranges::all_of(
        native, [&](const Tensor& leaf) { return real_dtype(leaf.dtype()) == precision; });
    return check({f, in_precision(native, precision), same ? Tensors{} : native, options}, at,
                 refusal);
  };
  try {
    return check_in(DType::mp, "");
  } catch (const DTypeError& error) {
    return check_in(DType::f64, error.what());
  } catch (const UnsupportedError& error) {
    return check_in(DType::f64, error.what());
  }
}

}  // namespace
}  // namespace cotan::detail::check

namespace cotan {

GradcheckReport detail::gradcheck_leaves(FlatFunction f, const TensorList& at,
                                         GradcheckOptions options) {
  if (options.order != 1 && options.order != 2) {
    fail<NumericError>("gradcheck: order must be 1 or 2, but is ", options.order);
  }
  Tensors native = check::inexact_only(at);
  if (native.empty()) fail<DTypeError>("gradcheck: no input is real or complex floating point");
  for (Tensor& leaf : native) leaf = stop_gradient(leaf);

  const check::Function function = check::with_integers_fixed(f, at);
  const Tensors y = function(native);
  if (y.empty()) fail<DTypeError>("gradcheck: no result of f is real or complex floating point");
  for (const Tensor& leaf : y) {
    // An infinity among finite entries is taken for a mask.
    const double size = check::largest(leaf);
    if (std::isnan(size) || (std::isinf(size) && !any(isfinite(leaf)))) {
      return check::failure("f is not finite at this point; a FiniteCheckScope names the op.");
    }
  }
  try {
    return check::check_finest(function, native, at, options);
  } catch (const TraceError& error) {
    return check::failure(text("f cannot be differentiated: ", error.what()));
  } catch (const NumericError& error) {
    return check::failure(text("f raises an error right next to this point: ", error.what()));
  }
}

std::ostream& operator<<(std::ostream& out, const GradcheckReport& report) {
  return out << report.message;
}

}  // namespace cotan
