// Each mode of differentiation, held against an independent answer.
#pragma once

#include <string>

#include "cotan/gradcheck.hpp"
#include "numbers.hpp"
#include "observer.hpp"

namespace cotan::detail::check {

struct Problem {
  Function f;
  Tensors x;       ///< in the finest precision that f takes
  Tensors native;  ///< x as the user gave it; empty if that needs no check of its own
  GradcheckOptions options;
};

/// One line of the report's table.
struct Finding {
  enum class Against : std::uint8_t { differences, finer_precision, other_mode };
  static constexpr int kAllInputs = -1;

  std::string mode;
  Against against = Against::differences;
  int input = kAllInputs;
  double error = 0, tolerance = 0;
  bool unsettled = false;  ///< the differences disagree among themselves
  std::string raised = {};
  bool not_offered = false;  ///< what was raised is a user's op that lacks this mode

  bool failed() const { return !not_offered && !(error <= tolerance); }
};

struct Findings {
  Survey survey;
  std::vector<Finding> rows;
};

/// Entries of f(x) that are not finite are left out.
Findings check_modes(const Problem& problem);
/// Only that reverse mode is the adjoint of forward mode.
Findings check_adjoint(const Problem& problem);

}  // namespace cotan::detail::check
