// Finding the table in a file: its separator, its header, and the rows above and below it.
//
// The evidence is the columns that hold values, which are numbers or dates. Data start at the first
// row that has values in those columns and no text. The header is the fullest row above it with
// labels in them. A row is left out only where it cannot be data; any other stays, so that a bad
// cell in it is reported when its column is read.
#pragma once

#include <optional>
#include <vector>

#include "cotan/table.hpp"
#include "io/csv/grid.hpp"

namespace cotan::detail::csv {

/// The one that gives the first rows one length and the most values.
char likely_separator(Lines lines);

struct Layout {
  std::vector<std::string> names;  ///< one for each column, perhaps empty or repeated
  std::optional<Row> header;
  /// A row of units below the header, or a full row of labels just above it. Either may be the true
  /// header, and the data are the same, so its cells name the columns too.
  std::optional<Row> other_names;
  std::vector<Row> titles;  ///< the other rows above the data
};

/// Leaves only the data in the grid's rows. FileError if they differ in length.
Layout take_layout(Grid& grid, const CsvOptions& options);

}  // namespace cotan::detail::csv
