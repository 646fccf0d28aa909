// Forward and reverse mode over a recording.
//
// Both are written once, for doubles and for Reals. On Reals a sweep is itself recorded, and can be
// swept or compiled in turn. Their products are plain ones, and every slope that does not exist is
// NaN or inf. So a result that is finite has met no singular point.
#pragma once

#include "transforms/real/derivative.hpp"
#include "transforms/real/recording.hpp"

namespace cotan::detail::scalar {

/// The recording of the first so many steps, at these operands, which lie one after another.
Recorded derived(const Recorded& function, const Request& request, int steps,
                 std::span<const double> operands);

/// The result of the last step, from a recording of all before it that has these operands' values.
void sweep_last(const Recorded& before, const Request& request, std::span<const double> operands,
                std::span<double> result);

}  // namespace cotan::detail::scalar
