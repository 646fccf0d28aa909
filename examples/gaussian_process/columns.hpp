// Choosing the times and the values among the columns of a CSV file.
#pragma once

#include <filesystem>
#include <string>

#include "cotan/table.hpp"

namespace gp {

namespace ct = cotan;

struct CsvChoice {
  std::string time, value;  ///< names of columns; an empty one is found from the file
  ct::CsvOptions options;
};

struct Columns {
  ct::Tensor t, y;  ///< with NaN for missing cells
  std::string t_name, y_name;
  std::string t_unit;  ///< of dates: "years", or "days since" the first
};

/// Throws a ct::Error that names the option to give, if the choice is not clear.
Columns load_columns(const std::filesystem::path& path, const CsvChoice& choice);

}  // namespace gp
