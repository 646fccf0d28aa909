#include "io/csv/names.hpp"

#include <algorithm>
#include <map>

#include "io/csv/values.hpp"

namespace cotan::detail::csv {
namespace {

bool needs_guard(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of('\''), name.size()));
  return kind_of(name) != CellKind::label || trimmed(name) != name ||
         std::string_view("=+-@#").find(name[0]) != std::string_view::npos;
}

/// The words have a space before and after each.
bool is_among(std::string_view word, std::string_view words) {
  return word.find(' ') == word.npos && words.find(' ' + std::string(word) + ' ') != words.npos;
}

bool is_simple_unit(std::string_view unit) {
  constexpr std::string_view kPrefixed = " m s g l L A V W J N K Hz Pa Wh eV mol bar rad Ohm ";
  constexpr std::string_view kOthers =
      " % - 1 ° °C °F deg degC degF ppm ppmv ppb ppt psi rpm dB ft in lb mph sec min h hr d yr "
      "seconds minutes hours days weeks months years UTC USD EUR GBP $ € £ unit units ";
  if (is_among(unit, kOthers)) return true;
  unit = unit.substr(0, unit.find_last_not_of("^-123") + 1);
  for (const std::string_view prefix : {"", "n", "u", "µ", "μ", "m", "c", "h", "k", "M", "G"}) {
    if (unit.starts_with(prefix) && is_among(unit.substr(prefix.size()), kPrefixed)) return true;
  }
  return false;
}

}  // namespace

std::string guarded(std::string_view name) {
  return std::string(needs_guard(name) ? "'" : "") += name;
}

std::string name_in(std::string_view cell) {
  return std::string(cell.starts_with('\'') && needs_guard(cell) ? cell.substr(1) : trimmed(cell));
}

std::string numbered(const std::string& name, std::size_t column) {
  const std::string number = "column " + std::to_string(column + 1);
  return name.empty() ? number : name + " (" + number + ')';
}

std::vector<std::string> made_distinct(std::vector<std::string> names) {
  std::map<std::string, int> uses;
  for (const std::string& name : names) ++uses[name];
  for (std::size_t column = 0; column < names.size(); ++column) {
    std::string& name = names[column];
    if (!name.empty() && uses[name] == 1) continue;
    do name = numbered(name, column);
    while (uses.contains(name));
  }
  return names;
}

bool is_unit(std::string_view cell) {
  if (cell.starts_with('(') || cell.starts_with('['))
    return (cell.ends_with(')') || cell.ends_with(']')) && kind_of(cell) == CellKind::label;
  for (std::size_t end = 0; end != cell.npos; cell.remove_prefix(end + 1)) {
    end = cell.find_first_of("/* ");
    if (!is_simple_unit(cell.substr(0, end))) return false;
  }
  return true;
}

}  // namespace cotan::detail::csv
