// Dates as times for the fit. Monthly records count in equal months, as their decimal years do, so
// that both give the same fit. Any other record counts in true time, which keeps days and weeks
// even.
#pragma once

#include <string>
#include <vector>

namespace gp {

struct Times {
  std::vector<double> values;
  std::string unit;  ///< "years", or for a short record "days since" its first day
};

/// From seconds since 1970, in any order. NaN stays NaN.
Times from_dates(std::vector<double> seconds);

}  // namespace gp
