// Reading and writing CSV files, with columns found by name.
//
// The reader takes files as people and spreadsheets save them: it works out the separator, the
// decimal mark, the header and the format of dates. docs/tables.md lists the rules.
#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cotan/tensor.hpp"

namespace cotan::detail::csv {
class Sheet;
}  // namespace cotan::detail::csv

#pragma GCC visibility push(default)

namespace cotan {

/// The options of load_csv. Whatever you leave unset is worked out from the file. If the file can
/// be read in two ways, the error names the option that would settle it.
struct CsvOptions {
  /// The character between cells. A space stands for any run of spaces.
  std::optional<char> separator = {};
  /// The decimal mark, which is '.' or ','. The other of the two may then group thousands.
  std::optional<char> decimal = {};
  /// Whether dates put the day before the month, so that 01/02/2024 is the first of February.
  std::optional<bool> day_first = {};
  /// The number of lines at the top of the file to ignore.
  std::int64_t skip_lines = 0;
  /// Whether the first row after those lines holds the names of the columns. If false, it is data.
  std::optional<bool> header = {};
  /// The number of rows at the end that are not data.
  std::optional<std::int64_t> footer_rows = {};
  /// Further cells that mean a missing value, exactly as they are written, such as
  /// `{"-99.99", "?"}`.
  std::vector<std::string> missing = {};
  /// The file's encoding, by the name that iconv uses, such as "windows-1252". By default it is
  /// UTF-8, or UTF-16 if the file starts with that byte order mark.
  std::string encoding = {};
};

/// What most of a column's cells hold, not counting the missing ones.
enum class ColumnKind : std::uint8_t { empty, numbers, dates, text };

/// The contents of a CSV file, which load_csv returns. Copies share their data, and threads may
/// share a table.
///
/// A column is parsed each time that you ask for it, so text in other columns does no harm. Asking
/// for a name that the table lacks raises a FileError that lists the names that it has.
class Table {
 public:
  // With no move, a table is never empty.
  Table(const Table&) = default;
  Table& operator=(const Table&) = default;

  /// Returns the names of the columns, from left to right. A column without a name is called
  /// "column 3", counting from 1. Columns that share a name are called "level (column 2)" and
  /// "level (column 3)".
  std::vector<std::string> names() const;
  /// Returns the number of rows of data.
  std::int64_t rows() const;
  /// Returns what the column of that name holds.
  ColumnKind kind(const std::string& name) const;

  /// Returns a column as an f64 vector on the current device. A missing cell becomes NaN, and a
  /// date becomes seconds since 1970 in UTC.
  ///
  /// Raises FileError for a cell that is text, that can be read in two ways, or that is a whole
  /// number which f64 would round. The message gives the line, the column and the cause.
  Tensor operator[](const std::string& name) const;
  /// Returns a column as an i64 vector, which is exact even beyond 2^53. Raises FileError for a
  /// cell that is missing or is not a whole number.
  Tensor integers(const std::string& name) const;
  /// Returns the cells of a column as they are written, but without their quotes.
  std::vector<std::string> text(const std::string& name) const;

 private:
  friend Table load_csv(const std::filesystem::path& path, const CsvOptions& options);
  explicit Table(std::shared_ptr<const detail::csv::Sheet> sheet) : sheet_(std::move(sheet)) {}

  std::shared_ptr<const detail::csv::Sheet> sheet_;
};

/// Reads a CSV file of less than 2 GiB, and finds its separator, its header and its rows of data.
///
///     std::ofstream("gauge.csv") << "time,level\n1,2.5\n2,3.5\n";
///     const Table table = load_csv("gauge.csv");
///     const Tensor level = table["level"];  // [2.5 3.5]
///
/// Raises FileError if the file is missing, is not text, or has rows of different lengths. Raises
/// NumericError for an option out of range.
[[nodiscard]] Table load_csv(const std::filesystem::path& path, const CsvOptions& options = {});

/// Writes vectors of equal length as the columns of a CSV file, with enough digits to read back
/// exactly. The file is replaced in one step, as by save_npy().
///
///     const Tensor t = linspace(0, 1, 11);
///     save_csv("fit.csv", {{"time", t}, {"level", exp(t)}});
///
/// A name that a spreadsheet would take for a formula or a number gets an apostrophe in front,
/// which load_csv removes again.
///
/// Raises ShapeError unless the columns are vectors of one length, and DTypeError for complex
/// numbers and mp. Raises FileError if a name is empty or repeated, or the file cannot be written.
void save_csv(const std::filesystem::path& path,
              const std::vector<std::pair<std::string, Tensor>>& columns);

/// Writes the columns of a map, in the order of its keys.
template <std::same_as<std::map<std::string, Tensor>> Map>
void save_csv(const std::filesystem::path& path, const Map& columns) {
  save_csv(path, std::vector<std::pair<std::string, Tensor>>(columns.begin(), columns.end()));
}

}  // namespace cotan

#pragma GCC visibility pop
