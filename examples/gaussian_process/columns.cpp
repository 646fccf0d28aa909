#include "gaussian_process/columns.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>
#include <sstream>

#include "cotan/cotan.hpp"
#include "gaussian_process/calendar.hpp"

namespace gp {
namespace {

using Names = std::vector<std::string>;

/// In lower case, with spaces for all but letters.
std::string letters_of(std::string name) {
  for (char& c : name) {
    const auto byte = static_cast<unsigned char>(c);
    c = byte > 127 || std::isalpha(byte) != 0 ? static_cast<char>(std::tolower(byte)) : ' ';
  }
  return name;
}

bool sounds_like_time(const std::string& name) {
  // In "mm per day" and "flow (l/hour)", the word is part of a unit, so only some may come late.
  const std::set<std::string> anywhere{"time", "date", "datetime", "timestamp"};
  const std::set<std::string> first{"t",   "year", "years", "month", "months", "week",
                                    "day", "days", "hour",  "hours", "epoch",  "seconds"};
  std::istringstream words(letters_of(name));
  int position = 0;
  for (std::string word; words >> word; ++position) {
    if (anywhere.contains(word) || (position == 0 && first.contains(word))) return true;
  }
  return false;
}

/// Also nanoseconds since 1970, whose rounding does not matter here.
ct::Tensor numbers(const ct::Table& table, const std::string& name) {
  try {
    return table[name];
  } catch (const ct::FileError& first) {
    try {
      return table.integers(name).astype(ct::DType::f64);
    } catch (const ct::FileError&) {
      throw first;
    }
  }
}

/// Cells such as "316 ppm" count, so that they are reported and not passed over.
bool may_be_data(const ct::Table& table, const std::string& name) {
  if (table.kind(name) != ct::ColumnKind::text) return table.kind(name) != ct::ColumnKind::empty;
  return sounds_like_time(name) || std::ranges::any_of(table.text(name), [](const auto& cell) {
           return !cell.empty() &&
                  cell.find_first_not_of("<>$(+-") == cell.find_first_of("0123456789");
         });
}

bool is_constant(const ct::Table& table, const std::string& name) {
  const Names cells = table.text(name);
  return std::ranges::adjacent_find(cells, std::not_equal_to()) == cells.end();
}

/// As pandas and R write before each row.
bool numbers_the_rows(const ct::Table& table, const std::string& name) {
  if (name != table.names().front() || sounds_like_time(name)) return false;
  const Names cells = table.text(name);
  std::size_t next = !cells.empty() && cells[0] == "0" ? 0 : 1;
  return std::ranges::all_of(cells,
                             [&](const auto& cell) { return cell == std::to_string(next++); });
}

std::string listed(const Names& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "'" : ", '") + name + '\'';
  return text;
}

bool is_in_order(const ct::Tensor& column) {
  const std::vector<double> x = column(ct::isfinite(column)).to_vector();
  return std::ranges::is_sorted(x) || std::ranges::is_sorted(x, std::greater());
}

/// The columns year, month and perhaps day, if they are all that sounds like time.
Names parts_of_date(const Names& names) {
  Names parts;
  for (const char* part : {"year", "month", "day"}) {
    const auto found = std::ranges::find(names, part, letters_of);
    if (found == names.end()) break;
    parts.push_back(*found);
  }
  const bool are_all = std::ranges::count_if(names, sounds_like_time) == std::ssize(parts);
  return parts.size() > 1 && are_all ? parts : Names();
}

std::vector<double> dates_from_parts(const ct::Table& table, const Names& parts,
                                     const std::string& file) {
  std::vector<double> dates = table[parts[0]].to_vector();
  const std::vector<double> months = table[parts[1]].to_vector();
  const std::vector<double> days =
      parts.size() > 2 ? table[parts[2]].to_vector() : std::vector<double>(dates.size(), 1);
  for (std::size_t i = 0; i < dates.size(); ++i) {
    const std::optional<double> date = date_of(dates[i], months[i], days[i]);
    if (!date && !std::isnan(dates[i] + months[i] + days[i])) {
      throw ct::NumericError(file + " has no date in " + listed(parts) + " of its row of data " +
                             std::to_string(i + 1) + "; correct it, or choose with --time=NAME");
    }
    dates[i] = date.value_or(NAN);
  }
  return dates;
}

/// Empty if it is not clear.
std::string likely_time(const ct::Table& table, const Names& names, std::size_t wanted) {
  for (const bool by_kind : {true, false}) {
    Names timely = names;
    std::erase_if(timely, [&](const std::string& name) {
      return by_kind ? table.kind(name) != ct::ColumnKind::dates : !sounds_like_time(name);
    });
    if (timely.size() == 1) return timely[0];
  }
  if (names.size() != wanted) return "";
  const bool looks_swapped = wanted == 2 && !is_in_order(numbers(table, names[0])) &&
                             is_in_order(numbers(table, names[1]));
  return looks_swapped ? "" : names[0];
}

/// The names of the times, which may be the parts of a date, and that of the values.
std::pair<Names, std::string> choose(const ct::Table& table, const CsvChoice& choice,
                                     const std::string& file) {
  if (!choice.time.empty() && !choice.value.empty()) return {{choice.time}, choice.value};
  Names left = table.names();
  std::erase_if(left, [&](const std::string& name) {
    return name == choice.time || name == choice.value || !may_be_data(table, name);
  });
  Names time = choice.time.empty() ? parts_of_date(left) : Names{choice.time};
  for (const std::string& name : time) std::erase(left, name);

  const std::size_t wanted = (time.empty() ? 1 : 0) + (choice.value.empty() ? 1 : 0);
  for (const auto is_idle : {is_constant, numbers_the_rows}) {
    Names rest = left;
    std::erase_if(rest, [&](const std::string& name) { return is_idle(table, name); });
    if (rest.size() >= wanted) left = rest;
  }
  if (left.size() < wanted) {
    throw ct::ShapeError(file + " needs a column of times and one of values, but too few of " +
                         listed(table.names()) + " hold numbers or dates");
  }
  if (time.empty()) time = {likely_time(table, left, wanted)};
  std::erase(left, time[0]);
  if (time[0].empty() || (choice.value.empty() && left.size() != 1)) {
    throw ct::ShapeError(file + " has several columns that could be meant, " + listed(left) +
                         "; choose with " + (time[0].empty() ? "--time=NAME and " : "") +
                         "--value=NAME");
  }
  return {time, choice.value.empty() ? left[0] : choice.value};
}

/// Records often mark a gap by a number such as -99.99, which would wreck the fit.
void refuse_gap_marks(const ct::Tensor& column, const Names& cells, const std::string& where) {
  const auto nines = std::ranges::find_if(cells, [](const std::string& cell) {
    return (cell.starts_with("-99") || cell.starts_with("999")) &&
           cell.find_first_not_of("-9.,0") == std::string::npos;
  });
  if (nines == cells.end()) return;
  const ct::Tensor mark = column(nines - cells.begin());
  const ct::Tensor rest = column(ct::isfinite(column) & (column != mark));
  if (rest.size() > 1 && ct::min(abs(rest - mark)) > ct::max(rest) - ct::min(rest)) {
    throw ct::NumericError(where + " has " + *nines +
                           ", far from all other values; if it marks a " +
                           "gap, give --missing=" + *nines + ", and if not, --missing=NA");
  }
}

}  // namespace

Columns load_columns(const std::filesystem::path& path, const CsvChoice& choice) {
  const std::string file = '\'' + path.string() + '\'';
  const ct::Table table = ct::load_csv(path, choice.options);
  if (table.rows() == 0) throw ct::ShapeError(file + " has a header, but no rows of data");
  const auto [time, value] = choose(table, choice, file);
  if (time[0] == value) throw ct::ShapeError("--time and --value name the same column");
  Columns columns{numbers(table, time[0]), numbers(table, value), time[0], value, ""};
  if (table.kind(value) == ct::ColumnKind::dates)
    throw ct::DTypeError(file + " has dates in '" + value + "', but the values must be numbers");
  if (choice.options.missing.empty())
    refuse_gap_marks(columns.y, table.text(value), "the column '" + value + "' of " + file);

  std::optional dates = columns.t.to_vector();
  if (time.size() > 1) {
    dates = dates_from_parts(table, time, file);
    for (std::size_t i = 1; i < time.size(); ++i) (columns.t_name += '-') += time[i];
  } else if (table.kind(time[0]) != ct::ColumnKind::dates) {
    dates = as_dates(*dates);
  }
  if (dates) {
    const Times times = from_dates(*dates);
    columns.t = ct::from_vector(times.values);
    columns.t_unit = times.unit;
  }
  return columns;
}

}  // namespace gp
