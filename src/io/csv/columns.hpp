// Reading a column. One cell may have two readings, as "1,234" and "01/02/2024" do, but a column
// has one notation. So a cell that has only one reading decides for the rest, and where there is no
// such cell, or two disagree, the result is a FileError and never a guess.
#pragma once

#include <span>

#include "io/csv/sheet.hpp"

namespace cotan::detail::csv {

ColumnKind column_kind(const Sheet& sheet, std::size_t column);

/// `out` has an entry for each row.
void read_reals(const Sheet& sheet, std::size_t column, std::span<double> out);
void read_integers(const Sheet& sheet, std::size_t column, std::span<std::int64_t> out);

}  // namespace cotan::detail::csv
