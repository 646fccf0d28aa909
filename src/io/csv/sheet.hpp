// A CSV file in memory: what a Table refers to.
//
// The bytes become UTF-8 here, grid.hpp splits them into cells, and layout.hpp finds the header and
// the data. Only when a column is asked for does columns.hpp read its cells, by values.hpp.
// Every FileError has the cause, but not the file's name.
#pragma once

#include <map>
#include <mutex>

#include "io/csv/layout.hpp"

namespace cotan::detail::csv {

class Sheet {
 public:
  Sheet(std::string bytes, CsvOptions options, std::string file = {});

  const std::string& file() const { return file_; }
  const CsvOptions& options() const { return options_; }
  /// Only the data are in its rows.
  const Grid& grid() const { return grid_; }
  const std::vector<std::string>& names() const { return names_; }
  std::size_t column_of(const std::string& name) const;

  /// The decimal marks of the cells that have only one reading, in all columns.
  struct Marks {
    bool point = false, comma = false;
  };
  Marks sure_marks() const;

 private:
  [[noreturn]] void refuse_name(const std::string& name) const;

  std::string file_;
  CsvOptions options_;
  Grid grid_;
  Layout layout_;
  std::vector<std::string> names_;
  std::map<std::string, std::size_t> columns_;
  mutable std::once_flag marks_found_;
  mutable Marks marks_;
};

/// The decimal mark of a number that has only one reading.
std::optional<char> sure_mark(std::string_view cell);

}  // namespace cotan::detail::csv
