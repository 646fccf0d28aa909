// What one cell can mean. Whether "1,234" has a decimal comma, or "01/02/2024" starts with the day,
// is not decided here: the caller says which reading it wants, and may try both.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace cotan::detail::csv {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
/// Without white space and no-break spaces at either end.
std::string_view trimmed(std::string_view cell);
/// For a message: in quotes, shortened, and without control characters or invalid UTF-8.
std::string shown(std::string_view cell);

// The functions below take trimmed cells.

/// Empty, NA and its like, or one of `further`.
bool is_missing(std::string_view cell, std::span<const std::string> further);

struct Number {
  double value;
  /// Its thousands are grouped by whichever of '.' and ',' is not the decimal mark.
  bool grouped = false;
};
inline char other_mark(char mark) { return mark == '.' ? ',' : '.'; }
std::optional<Number> read_number(std::string_view cell, char decimal);
/// Of a number that is written as a whole one, perhaps with zeros after the decimal mark.
std::optional<std::int64_t> read_integer(std::string_view cell, char decimal);

struct Date {
  double seconds;  ///< since 1970; a time without a zone counts as UTC
  bool zoned;
};
std::optional<Date> read_date(std::string_view cell, bool day_first);

enum class CellKind : std::uint8_t {
  blank,
  missing,
  number,  ///< in either reading
  date,
  spoilt,  ///< a number gone wrong: "<0.1", "12 kg", "#DIV/0!"
  label,
};
CellKind kind_of(std::string_view cell, std::span<const std::string> missing = {});
inline bool is_value(CellKind kind) { return kind == CellKind::number || kind == CellKind::date; }

}  // namespace cotan::detail::csv
