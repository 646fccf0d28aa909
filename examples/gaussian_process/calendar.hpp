// Dates as times for the fit. Monthly records count in equal months, as their decimal years do, so
// that both give the same fit. Any other record counts in true time, which keeps days and weeks
// even.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gp {

struct Times {
  std::vector<double> values;
  std::string unit;  ///< "years", or for a short record "days since" its first day
};

/// From seconds since 1970, in any order. NaN stays NaN.
Times from_dates(std::vector<double> seconds);

/// Seconds since 1970 at the start of that day, if there is such a day.
std::optional<double> date_of(double year, double month, double day);

/// Seconds since 1970, if all of these numbers are dates in disguise: 19580301 or 195803, or the
/// same day of different months as a spreadsheet or Unix counts them.
std::optional<std::vector<double>> as_dates(const std::vector<double>& numbers);

}  // namespace gp
