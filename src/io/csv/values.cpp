#include "io/csv/values.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <ctime>
#include <memory>

#include "core/utf8.hpp"

namespace cotan::detail::csv {
namespace {

constexpr std::string_view kDigits = "0123456789", kNoBreakSpace = "\u00a0";

/// Removes the prefix, if it is there.
bool take(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<double> plain_number(std::string_view text, char decimal) {
  double value = 0;
  const char *begin = std::to_address(text.begin()), *end = begin + text.size();
  // Later releases of fast_float also report an overflow, but still give the value.
  const auto [stop, error] = fast_float::from_chars_advanced(
      begin, end, value, fast_float::parse_options(fast_float::chars_format::general, decimal));
  if (error == std::errc::invalid_argument || stop != end) return std::nullopt;
  return value;
}

struct Plain {
  std::string text;
  bool grouped = false;
};

/// With an ASCII minus or no sign, and without the marks between groups of three digits.
Plain made_plain(std::string_view cell, char decimal) {
  Plain plain;
  if (take(cell, "-") || take(cell, "\u2212")) {
    plain.text += '-';
  } else if (!cell.starts_with("+-")) {
    take(cell, "+");
  }
  const std::string_view head = take_digits(cell);
  plain.text += head;
  if (!head.empty() && head.size() <= 3 && head[0] != '0') {
    const std::string_view marks[] = {
        decimal == '.' ? "," : ".", " ", kNoBreakSpace, "\u202f", "\u2009", "'", "\u2019"};
    const auto* mark = std::ranges::find_if(marks, [&](auto m) { return cell.starts_with(m); });
    for (std::string_view rest = cell; mark != std::end(marks) && take(rest, *mark); cell = rest) {
      const std::string_view group = take_digits(rest);
      if (group.size() != 3) break;
      plain.text += group;
      plain.grouped = mark == marks;
    }
  }
  plain.text += cell;
  return plain;
}

/// Reads the start of the text by one of strptime's formats, and moves past it.
bool take_time(const char*& text, const char* format, std::tm& time) {
  std::tm tried = time;
  const char* rest = strptime(text, format, &tried);
  if (rest == nullptr) return false;
  text = rest, time = tried;
  return true;
}

/// From a day, and the text after it: nothing, or a time with or without a zone.
std::optional<Date> with_time_of_day(std::tm time, const char* rest) {
  using namespace std::chrono;
  const year_month_day date{year(time.tm_year + 1900), month(time.tm_mon + 1), day(time.tm_mday)};
  // strptime also takes years of two digits, which could be days.
  if (!date.ok() || date.year() < year(1000)) return std::nullopt;
  const double midnight = 86400.0 * sys_days(date).time_since_epoch().count();
  if (*rest == '\0') return Date{midnight, false};
  if (*rest != 'T' && *rest != ' ' && *rest != ',') return std::nullopt;

  ++rest;
  double fraction = 0;
  if (!take_time(rest, "%H:%M", time)) return std::nullopt;
  if (take_time(rest, ":%S", time) && (*rest == '.' || *rest == ',')) {
    std::string_view after = rest + 1;
    fraction = plain_number({rest, take_digits(after).size() + 1}, *rest).value_or(0);
    rest = after.data();
  }
  std::string_view tail = trimmed(rest);
  const bool am = take(tail, "AM") || take(tail, "am");
  const bool pm = !am && (take(tail, "PM") || take(tail, "pm"));
  if (am || pm) {
    if (time.tm_hour > 12) return std::nullopt;
    time.tm_hour = time.tm_hour % 12 + (pm ? 12 : 0);
  }
  const std::string zone(trimmed(tail));
  rest = zone.c_str();
  if (!zone.empty() && zone != "UTC" && zone != "GMT") {
    if (!take_time(rest, "%z", time) || *rest != '\0') return std::nullopt;
  }
  const long seconds = 3600L * time.tm_hour + 60L * time.tm_min + time.tm_sec - time.tm_gmtoff;
  return Date{midnight + static_cast<double>(seconds) + fraction, !zone.empty()};
}

}  // namespace

std::string_view trimmed(std::string_view cell) {
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (!cell.empty()) {
    if (is_space(cell.front())) {
      cell.remove_prefix(1);
    } else if (is_space(cell.back())) {
      cell.remove_suffix(1);
    } else if (cell.ends_with(kNoBreakSpace)) {
      cell.remove_suffix(kNoBreakSpace.size());
    } else if (!take(cell, kNoBreakSpace)) {
      break;
    }
  }
  return cell;
}

std::string shown(std::string_view cell) {
  constexpr std::size_t kLongest = 60;
  std::string text = "'";
  while (!cell.empty() && text.size() <= kLongest) {
    const auto [code, bytes] = decode_utf8(cell);
    text += code < ' ' || (code >= 0x7F && code < 0xA0) ? "\ufffd" : cell.substr(0, bytes);
    cell.remove_prefix(bytes);
  }
  return text += cell.empty() ? "'" : "...'";
}

bool is_missing(std::string_view cell, std::span<const std::string> further) {
  // "Na" is sodium, and "-" is zero in accounts.
  constexpr std::string_view kUsual[] = {"NA",  "na",   "N/A",  "n/a",  "#N/A", "NaN",     "nan",
                                         "NAN", "NULL", "null", "None", "NaT",  "missing", "<NA>"};
  return cell.empty() || std::ranges::count(further, cell) > 0 ||
         (!is_digit(cell.back()) && std::ranges::count(kUsual, cell) > 0);
}

std::optional<Number> read_number(std::string_view cell, char decimal) {
  if (const auto value = plain_number(cell, decimal)) return Number{*value};
  const Plain plain = made_plain(cell, decimal);
  if (const auto value = plain_number(plain.text, decimal)) return Number{*value, plain.grouped};
  return std::nullopt;
}

std::optional<std::int64_t> read_integer(std::string_view cell, char decimal) {
  const std::string text = made_plain(cell, decimal).text;
  std::int64_t value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc()) return std::nullopt;
  if (stop == end) return value;
  if (*stop == decimal && std::all_of(stop + 1, end, [](char c) { return c == '0'; })) return value;
  return std::nullopt;
}

std::optional<Date> read_date(std::string_view cell, bool day_first) {
  constexpr std::size_t kShortest = 7, kLongest = 63;
  if (cell.size() < kShortest || cell.size() > kLongest || cell.find('\0') != cell.npos)
    return std::nullopt;
  const auto is_mark = [](char c) { return c == '-' || c == '/' || c == '.' || c == ' '; };
  if (std::ranges::none_of(cell, is_mark)) return std::nullopt;
  char text[kLongest + 1] = {};
  cell.copy(text, kLongest);
  for (const char* format :
       {"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", day_first ? "%d/%m/%Y" : "%m/%d/%Y",
        day_first ? "%d-%m-%Y" : "%m-%d-%Y", day_first ? "%d.%m.%Y" : "%m.%d.%Y", "%d %b %Y",
        "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%b-%Y"}) {
    std::tm time = {};
    time.tm_mday = 1;
    const char* rest = text;
    if (!take_time(rest, format, time)) continue;
    if (const auto date = with_time_of_day(time, rest)) return date;
  }
  return std::nullopt;
}

CellKind kind_of(std::string_view cell, std::span<const std::string> missing) {
  if (is_missing(cell, missing)) return cell.empty() ? CellKind::blank : CellKind::missing;
  if (read_number(cell, '.') || read_number(cell, ',')) return CellKind::number;
  const bool is_formula_error = cell[0] == '#' && (cell.back() == '!' || cell.back() == '?');
  const bool has_wide_digit = cell.substr(0, 3) >= "\uff10" && cell.substr(0, 3) <= "\uff19";
  if (is_formula_error || has_wide_digit) return CellKind::spoilt;
  const std::size_t digit = cell.find_first_of(kDigits);
  if (digit == cell.npos) return CellKind::label;
  if (read_date(cell, true) || read_date(cell, false)) return CellKind::date;
  return cell.find_first_not_of("<>=~+-.($ ") == digit ? CellKind::spoilt : CellKind::label;
}

}  // namespace cotan::detail::csv
