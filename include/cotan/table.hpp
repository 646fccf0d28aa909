// Tables in CSV files: columns by name, from files as people and spreadsheets save them.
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

/// Whatever is not set is found from the file. Where the file leaves a doubt, the error names the
/// option that settles it.
struct CsvOptions {
  /// Between cells. ' ' stands for any run of spaces.
  std::optional<char> separator = {};
  /// '.' or ','. The other one may then group thousands.
  std::optional<char> decimal = {};
  /// Whether 01/02/2024 is the first of February.
  std::optional<bool> day_first = {};
  /// Lines at the top of the file that are not looked at.
  std::int64_t skip_lines = 0;
  /// Whether the first row after those has the names, or is the first row of data.
  std::optional<bool> header = {};
  /// Rows at the end that are not data.
  std::optional<std::int64_t> footer_rows = {};
  /// Further cells that stand for NaN, as they are written: {"-99.99", "?"}.
  std::vector<std::string> missing = {};
  /// As iconv names it, such as "windows-1252". By default UTF-8, or UTF-16 with a byte order mark.
  std::string encoding = {};
};

/// What most of a column's cells hold, apart from the missing ones.
enum class ColumnKind : std::uint8_t { empty, numbers, dates, text };

/// The columns of a file, by their names. A column is parsed each time that it is asked for, so
/// text in others does no harm. A copy is a handle, and threads may share it.
///
/// A name that the table lacks is a FileError that lists those that it has.
class Table {
 public:
  // With no move, a table is never empty.
  Table(const Table&) = default;
  Table& operator=(const Table&) = default;

  /// From left to right. A column without a name is "column 3", counted from 1, and columns that
  /// share one are "level (column 2)" and "level (column 3)".
  std::vector<std::string> names() const;
  std::int64_t rows() const;
  ColumnKind kind(const std::string& name) const;

  /// An f64 vector on the current device, with NaN for a missing cell. Dates become seconds since
  /// 1970 in UTC. FileError, with the line, the column and the cause, for a cell that is text, can
  /// be read in two ways, or is a whole number that f64 would round.
  Tensor operator[](const std::string& name) const;
  /// An i64 vector, exact also past 2^53. FileError for a cell that is missing or not whole.
  Tensor integers(const std::string& name) const;
  /// The cells as they are written, without their quotes.
  std::vector<std::string> text(const std::string& name) const;

 private:
  friend Table load_csv(const std::filesystem::path& path, const CsvOptions& options);
  explicit Table(std::shared_ptr<const detail::csv::Sheet> sheet) : sheet_(std::move(sheet)) {}

  std::shared_ptr<const detail::csv::Sheet> sheet_;
};

/// Reads a file of up to 2 GiB, and finds its separator, its header and its rows of data:
///
///     const Table table = load_csv("gauge.csv");
///     const Tensor level = table["level"];
///
/// FileError if the file is missing, is not text, or has rows of different lengths. NumericError
/// for an option out of range.
[[nodiscard]] Table load_csv(const std::filesystem::path& path, const CsvOptions& options = {});

/// Writes vectors of one length as columns, with digits that read back exactly:
///
///     save_csv("fit.csv", {{"time", t}, {"level", y}});
///
/// A name that a spreadsheet would take for a formula or a number gets an apostrophe in front,
/// which load_csv takes off. Replaces the file in one step, as save_npy does. ShapeError for other
/// shapes, DTypeError for complex numbers and mp, and FileError for a name that is empty or
/// repeated.
void save_csv(const std::filesystem::path& path,
              const std::vector<std::pair<std::string, Tensor>>& columns);

/// The same, in the order of the map's keys.
template <std::same_as<std::map<std::string, Tensor>> Map>
void save_csv(const std::filesystem::path& path, const Map& columns) {
  save_csv(path, std::vector<std::pair<std::string, Tensor>>(columns.begin(), columns.end()));
}

}  // namespace cotan

#pragma GCC visibility pop
