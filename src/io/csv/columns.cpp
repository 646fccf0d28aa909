#include "io/csv/columns.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"

namespace cotan::detail::csv {
namespace {

/// From here on, f64 lacks some whole numbers.
constexpr double kFirstGap = 0x1p53;

struct Cell {
  std::string_view text;
  std::uint32_t line;
};

class Column {
 public:
  Column(const Sheet& sheet, std::size_t index) : sheet_(sheet), index_(index) {}

  void read_reals(std::span<double> out) const {
    std::ranges::fill(out, NAN);
    if (column_kind(sheet_, index_) == ColumnKind::dates) return read_dates(out);
    read_numbers([&](std::size_t row, Cell cell, double value, char decimal) {
      out[row] = value;
      if (std::abs(value) < kFirstGap) return;
      if (std::isinf(value) && std::ranges::any_of(cell.text, is_digit))
        refuse(cell, "is too large for f64");
      const auto whole = read_integer(cell.text, decimal);
      if (whole && (value >= 0x1p63 || static_cast<std::int64_t>(value) != *whole))
        refuse(cell, "is a whole number that f64 would round; integers() reads it exactly");
    });
  }

  void read_integers(std::span<std::int64_t> out) const {
    for (const Row& row : sheet_.grid().rows) {
      if (const Cell cell = cell_of(row); is_missing(cell.text, sheet_.options().missing))
        refuse(cell, "is missing, and i64 has no NaN");
    }
    read_numbers([&](std::size_t row, Cell cell, double value, char decimal) {
      const auto whole = read_integer(cell.text, decimal);
      if (!whole && (value != std::trunc(value) || std::abs(value) >= kFirstGap))
        refuse(cell, "is not a whole number in full digits that fits in i64");
      out[row] = whole ? *whole : static_cast<std::int64_t>(value);
    });
  }

 private:
  Cell cell_of(const Row& row) const { return {sheet_.grid().cell(row, index_), row.line}; }

  /// The first cell that is not missing, and passes the test. The test also gets the row's index.
  template <class Test>
  std::optional<Cell> find(const Test& passes) const {
    std::size_t index = 0;
    for (const Row& row : sheet_.grid().rows) {
      const Cell cell = cell_of(row);
      if (!is_missing(cell.text, sheet_.options().missing) && passes(cell, index)) return cell;
      ++index;
    }
    return std::nullopt;
  }
  template <class Visit>
  void for_each(const Visit& visit) const {
    find([&](Cell cell, std::size_t row) { return visit(cell, row), false; });
  }

  template <class... Cause>
  [[noreturn]] void refuse(Cell cell, const Cause&... cause) const {
    fail<FileError>("line ", cell.line, ", column ", shown(sheet_.names()[index_]), ": ",
                    shown(cell.text), ' ', cause...);
  }
  static std::string cited(Cell cell) { return text(shown(cell.text), " on line ", cell.line); }

  [[noreturn]] void refuse_two_readings(Cell cell) const {
    refuse(cell, "may have a decimal mark or a mark for thousands; set decimal to '.' or ','");
  }
  [[noreturn]] void refuse_text(Cell cell, const char* wanted) const {
    refuse(cell, "is not ", wanted, "; correct it, or list it in the option missing");
  }

  /// For a column in which no cell tells. The separator suggests a mark, and other columns may
  /// confirm it or speak against it.
  char decimal_from_file() const {
    const auto doubtful = [&](char mark) {
      return find([&](Cell cell, std::size_t) {
        return cell.text.find(mark) != cell.text.npos && read_number(cell.text, mark);
      });
    };
    const std::optional<Cell> point = doubtful('.'), comma = doubtful(',');
    if (!point && !comma) return '.';
    if (point && comma) refuse_two_readings(point->line > comma->line ? *point : *comma);
    const char mark = point ? '.' : ',', separator = sheet_.grid().separator;
    const char usual = separator == ';' ? ',' : '.';
    const Sheet::Marks sure = sheet_.sure_marks();
    if (sure.point != sure.comma) {
      const char elsewhere = sure.point ? '.' : ',';
      if (elsewhere == mark || elsewhere == usual) return elsewhere;
    } else if (mark == usual && (!sure.point || separator == ',')) {
      return mark;
    }
    refuse_two_readings(point ? *point : *comma);
  }

  template <class Store>
  void read_numbers(const Store& store) const {
    std::optional<char> decimal = sheet_.options().decimal;
    std::optional<Cell> witness;
    if (!decimal)
      witness = find([&](Cell cell, std::size_t) { return (decimal = sure_mark(cell.text)) > 0; });
    const char mark = decimal ? *decimal : decimal_from_file();

    // Beside 2.5, the cell 1,234 may as well be a slip as a thousand. 1,234.5 would settle that.
    std::optional<Cell> doubtful;
    bool is_grouping_sure = false;
    for_each([&](Cell cell, std::size_t row) {
      const std::optional<Number> number = read_number(cell.text, mark);
      if (!number && !read_number(cell.text, other_mark(mark))) {
        const bool is_text = column_kind(sheet_, index_) == ColumnKind::text;
        refuse_text(cell, is_text ? "a number, or a date with a year of four digits" : "a number");
      }
      if (!number && !witness) refuse(cell, "does not have '", mark, "' as its decimal mark");
      if (!number) refuse(cell, "has another decimal mark than ", cited(*witness));
      if (number->grouped && !is_grouping_sure) {
        is_grouping_sure = sure_mark(cell.text).has_value();
        if (!doubtful) doubtful = cell;
      }
      store(row, cell, number->value, mark);
    });
    if (witness && doubtful && !is_grouping_sure) refuse_two_readings(*doubtful);
  }

  void read_dates(std::span<double> out) const {
    std::optional<bool> day_first = sheet_.options().day_first;
    std::optional<Cell> witness, first;
    if (!day_first) {
      witness = find([&](Cell cell, std::size_t) {
        if (starts_with_year(cell.text)) return false;
        const bool day = read_date(cell.text, true).has_value();
        if (day != read_date(cell.text, false).has_value()) day_first = day;
        return day_first.has_value();
      });
    }
    bool zoned = false;
    for_each([&](Cell cell, std::size_t row) {
      const bool order = day_first.value_or(true);
      const std::optional<Date> date = read_date(cell.text, order);
      if (!date && !read_date(cell.text, !order)) refuse_text(cell, "a date");
      if (!date && !witness) refuse(cell, "does not have the order that day_first gives");
      if (!date) refuse(cell, "has day and month in another order than ", cited(*witness));
      const bool has_dots = cell.text.find('.') <= 2;  // by custom, those start with the day
      if (!day_first && !has_dots && !starts_with_year(cell.text) &&
          read_date(cell.text, false)->seconds != date->seconds)
        refuse(cell, "may start with the day or the month; set day_first to true or false");
      if (!first) first = cell, zoned = date->zoned;
      if (date->zoned != zoned) {
        refuse(cell, zoned ? "has no time zone, but " : "has a time zone, but ", cited(*first),
               zoned ? " has one" : " has none");
      }
      out[row] = date->seconds;
    });
  }
  static bool starts_with_year(std::string_view date) {
    return date.size() > 4 && std::ranges::all_of(date.substr(0, 4), is_digit);
  }

  const Sheet& sheet_;
  std::size_t index_;
};

}  // namespace

ColumnKind column_kind(const Sheet& sheet, std::size_t column) {
  constexpr int kSampleCells = 200;
  int numbers = 0, dates = 0, texts = 0;
  for (const Row& row : sheet.grid().rows) {
    const CellKind kind = kind_of(sheet.grid().cell(row, column), sheet.options().missing);
    if (kind == CellKind::blank || kind == CellKind::missing) continue;
    ++(kind == CellKind::number ? numbers : kind == CellKind::date ? dates : texts);
    if (numbers + dates + texts == kSampleCells) break;
  }
  if (numbers + dates < texts) return ColumnKind::text;
  if (numbers + dates == 0) return ColumnKind::empty;
  return dates > numbers ? ColumnKind::dates : ColumnKind::numbers;
}

void read_reals(const Sheet& sheet, std::size_t column, std::span<double> out) {
  Column(sheet, column).read_reals(out);
}

void read_integers(const Sheet& sheet, std::size_t column, std::span<std::int64_t> out) {
  Column(sheet, column).read_integers(out);
}

}  // namespace cotan::detail::csv
