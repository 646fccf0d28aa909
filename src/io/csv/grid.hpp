// Text split into rows and cells, as in RFC 4180. Nothing is known here about headers or numbers.
//
// All cells lie end to end in one string, so a cell costs its own bytes and four more.
#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <string>
#include <string_view>

#include "io/csv/values.hpp"

namespace cotan::detail::csv {

/// So that positions fit in 32 bits.
inline constexpr std::int64_t kMostBytes = std::numeric_limits<std::int32_t>::max();

/// Text, and the number of its first line in the file.
struct Lines {
  /// With its end, which is LF, CRLF or CR.
  std::string_view take_line();

  std::string_view text;
  std::uint32_t number = 1;
};

struct Row {
  std::uint32_t first_cell, size;
  std::uint32_t line : 31;
  std::uint32_t follows_blank : 1;
};

class Grid {
 public:
  /// Leaves out blank rows, with or without separators, and comments: lines that start with "# " or
  /// "##".
  Grid(Lines lines, char separator, std::size_t most_rows = kMostBytes);

  std::string_view raw_cell(const Row& row, std::size_t column) const {
    const auto end = ends_.begin() + row.first_cell + static_cast<std::ptrdiff_t>(column);
    return std::string_view(cells_).substr(end[0], end[1] - end[0]);
  }
  /// Trimmed, and empty beyond the row's end.
  std::string_view cell(const Row& row, std::size_t column) const {
    return column < row.size ? trimmed(raw_cell(row, column)) : std::string_view();
  }
  /// Up to the last cell that is not empty.
  std::size_t filled(const Row& row) const;
  /// The cells with the separator between them.
  std::string joined(const Row& row) const;

  char separator;
  std::deque<Row> rows;
  /// The last comment above the first row, without its marks. NumPy writes its header so.
  std::string comment;
  /// The line of a quote that is not closed properly, where splitting stopped; or 0.
  std::uint32_t bad_quote = 0;

 private:
  class Splitter;

  std::string cells_;
  std::deque<std::uint32_t> ends_ = {0};
};

}  // namespace cotan::detail::csv
