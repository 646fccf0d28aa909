// The cells of a header, and the names of columns.
//
// A spreadsheet runs a cell such as =1+1 even in quotes, and takes 2024 for a number. An apostrophe
// in front keeps it text. The reader takes one off only where the writer would have put one, so
// every name comes back, and 'tis in someone else's file stays as it is.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cotan::detail::csv {

/// The cell for a name, before quoting.
std::string guarded(std::string_view name);
std::string name_in(std::string_view cell);

/// Empty and repeated names get their column's number, so that each name picks one column.
std::vector<std::string> made_distinct(std::vector<std::string> names);
/// The name of a column, counted from 0, whose own name is empty or repeated.
std::string numbered(const std::string& name, std::size_t column);

/// Such as "ppm", "m/s" or anything in brackets.
bool is_unit(std::string_view cell);

}  // namespace cotan::detail::csv
