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

/// NaN stays NaN. Nothing if `convert` refuses any other number.
template <class Convert>
std::optional<std::vector<double>> converted(std::vector<double> numbers, const Convert& convert) {
  for (double& number : numbers) {
    if (std::isnan(number)) continue;
    const std::optional<double> seconds = convert(number);
    if (!seconds) return std::nullopt;
    number = *seconds;
  }
  return numbers;
}

/// Ascending, without NaN and repeats.
std::vector<double> distinct(std::vector<double> times) {
  std::erase_if(times, [](double time) { return std::isnan(time); });
  std::ranges::sort(times);
  times.erase(std::ranges::unique(times).begin(), times.end());
  return times;
}

/// Whether these midnights are on one day of their months, or all on the last: too much for chance.
bool keep_their_day(const std::vector<double>& seconds) {
  constexpr std::size_t kFewest = 6;
  const std::vector<double> known = distinct(seconds);
  const auto all_on_one_day = [&](double shift) {
    return std::ranges::all_of(known, [&](double time) {
      return day_of(time + shift).day() == day_of(known[0] + shift).day();
    });
  };
  return known.size() >= kFewest && (all_on_one_day(0) || all_on_one_day(kDay));
}

}  // namespace

std::optional<double> date_of(double year, double month, double day) {
  const auto is_within = [](double x, double low, double high) {
    return x >= low && x <= high && x == std::floor(x);
  };
  if (!is_within(year, 1000, 2999) || !is_within(month, 1, 12) || !is_within(day, 1, 31))
    return std::nullopt;
  const auto date =
      chrono::year(static_cast<int>(year)) / static_cast<int>(month) / static_cast<int>(day);
  if (!date.ok()) return std::nullopt;
  return kDay * chrono::sys_days(date).time_since_epoch().count();
}

std::optional<std::vector<double>> as_dates(const std::vector<double>& numbers) {
  const auto from_digits = [](double x) {
    if (x < 1e6) x = x == std::floor(x) ? 100 * x + 1 : 0;
    return date_of(std::floor(x / 1e4), std::fmod(std::floor(x / 100), 100), std::fmod(x, 100));
  };
  if (auto dates = converted(numbers, from_digits)) return dates;

  struct Count {
    double per_day, days_before_1970;
  };
  for (const Count count : {Count{1, 25569}, {kDay, 0}, {1e3 * kDay, 0}, {1e9 * kDay, 0}}) {
    auto dates = converted(numbers, [&](double x) {
      const double days = x / count.per_day - count.days_before_1970;
      const bool is_midnight = std::abs(days) < 1e6 && days == std::floor(days);
      return is_midnight ? std::optional(days * kDay) : std::nullopt;
    });
    if (dates && keep_their_day(*dates)) return dates;
  }
  return std::nullopt;
}

Times from_dates(std::vector<double> seconds) {
  const std::vector<double> known = distinct(seconds);
  if (known.empty()) return {seconds, ""};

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
