// For reverse rules that can add their term to a cotangent more cheaply than they can return it.
#pragma once

#include <algorithm>

#include "ad/finite_check.hpp"
#include "ad/op.hpp"

namespace cotan::detail {

/// The operand's cotangent so far, if a term computed from `sources` may be added to it in place.
inline const Tensor* total_to_add_to(const Site& site, int operand, Inputs sources) {
  const Tensor* total = site.totals.empty() ? nullptr : site.totals[operand];
  const bool may = total != nullptr && total->defined() && owns_alone(*total) &&
                   spec(*total) == *site.active[operand] && !checking_finite &&
                   std::ranges::all_of(sources, is_plain);
  return may ? total : nullptr;
}

}  // namespace cotan::detail
