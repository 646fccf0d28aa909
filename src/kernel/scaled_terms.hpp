// Constant factors in the chain rule. An unrolled Jacobian multiplies each direction by every
// constant of the model, one at a time. Here a value is remembered as a constant times a base, so
// that constants multiply each other, come out of sums, or join a slope that all directions share.
// The products that nothing needs then die. Results change by rounding only.
#pragma once

#include <unordered_map>

#include "ir/builder.hpp"

namespace cotan::detail::ir {

class ScaledTerms {
 public:
  /// `shared` is the factor that more products have.
  Value product(Value shared, Value own);
  Value negated(Value x);
  Value sum(Value a, Value b);

 private:
  /// factor base, where the base may be the product of `shared` and `own`.
  struct Term {
    double factor;
    Value base, shared = {}, own = {};
  };

  Term term_of(Value x) const;
  Value value_of(const Term& term);

  std::unordered_map<Id, Term> terms_;
};

}  // namespace cotan::detail::ir
