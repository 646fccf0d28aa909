#include "gaussian_process/calendar.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <utility>

namespace gp {
namespace {

namespace chrono = std::chrono;

constexpr double kDay = 86400, kYear = 365.2425 * kDay;

chrono::year_month_day day_of(double seconds) {
  return chrono::sys_days(chrono::days(static_cast<int>(std::floor(seconds / kDay))));
}

/// Since the year 0, with the fraction of the month that has passed.
double in_months(double seconds) {
  const chrono::year_month_day day = day_of(seconds);
  const chrono::year_month month = day.year() / day.month();
  const double start = chrono::sys_days(month / 1).time_since_epoch().count();
  const double length = static_cast<unsigned>((month / chrono::last).day());
  return 12.0 * static_cast<int>(day.year()) + static_cast<unsigned>(day.month()) - 1 +
         (seconds / kDay - start) / length;
}

/// Whether these ascending times lie whole months apart, give or take a few days. So do the first,
/// the middle and the last working days of months.
bool is_monthly(const std::vector<double>& seconds) {
  constexpr double kSlack = 0.15;
  double before = -1;
  return std::ranges::all_of(seconds, [&](double time) {
    const double months = in_months(time) - in_months(seconds[0]), whole = std::round(months);
    return std::abs(months - whole) < kSlack && std::exchange(before, whole) != whole;
  });
}

}  // namespace

Times from_dates(std::vector<double> seconds) {
  std::vector<double> known = seconds;
  std::erase_if(known, [](double time) { return std::isnan(time); });
  if (known.empty()) return {seconds, ""};
  std::ranges::sort(known);
  known.erase(std::ranges::unique(known).begin(), known.end());

  const bool monthly = is_monthly(known), is_long = known.back() - known[0] > 2 * kYear;
  const double first_month = in_months(known[0]), midnight = std::floor(known[0] / kDay) * kDay;
  for (double& time : seconds) {
    if (std::isnan(time)) continue;
    if (monthly) {
      time = (first_month + std::round(in_months(time) - first_month)) / 12;
    } else {
      time = is_long ? 1970 + time / kYear : (time - midnight) / kDay;
    }
  }
  if (monthly || is_long) return {seconds, "years"};
  const chrono::year_month_day day = day_of(midnight);
  char unit[40];
  std::snprintf(unit, sizeof unit, "days since %d-%02u-%02u", static_cast<int>(day.year()),
                static_cast<unsigned>(day.month()), static_cast<unsigned>(day.day()));
  return {seconds, unit};
}

}  // namespace gp
