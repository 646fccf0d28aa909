#include "io/csv/grid.hpp"

#include <algorithm>
#include <utility>

namespace cotan::detail::csv {
namespace {

/// The text after the marks, if the line is a comment. "#N/A" and "#1" are cells.
std::optional<std::string_view> comment_of(std::string_view line, char separator) {
  if (!line.starts_with('#')) return std::nullopt;
  const std::string_view rest = line.substr(1);
  const bool is_comment = trimmed(rest).empty() || rest[0] == ' ' || rest[0] == '#' ||
                          (rest[0] == '\t' && separator != '\t');
  if (!is_comment) return std::nullopt;
  return trimmed(line.substr(std::min(line.find_first_not_of('#'), line.size())));
}

}  // namespace

/// Splits one row. Blanks around a cell are dropped, and within quotes "" is one quote.
class Grid::Splitter {
 public:
  Splitter(Grid& grid, std::string_view line, Lines& lines)
      : grid_(grid), lines_(lines), rest_(line) {}

  /// Adds the row's cells, and takes more lines if a cell goes on. False if its quotes do not pair.
  bool split_row() {
    for (;; rest_.remove_prefix(1)) {
      rest_.remove_prefix(count_blanks());
      const bool is_quoted = rest_.starts_with('"');
      if (!(is_quoted ? add_quoted() : add_plain())) return false;
      const bool is_gap = !is_quoted && grid_.cells_.size() == grid_.ends_.back();
      if (!is_gap || grid_.separator != ' ') grid_.ends_.push_back(grid_.cells_.size());
      if (!rest_.starts_with(grid_.separator)) return true;
    }
  }

 private:
  bool is_blank(char c) const { return (c == ' ' || c == '\t') && c != grid_.separator; }
  bool ends_cell(char c) const { return c == grid_.separator || c == '\n' || c == '\r'; }
  std::size_t count_blanks() const {
    return std::ranges::find_if(rest_, [&](char c) { return !is_blank(c); }) - rest_.begin();
  }

  bool add_plain() {
    std::string_view cell(rest_.begin(),
                          std::ranges::find_if(rest_, [&](char c) { return ends_cell(c); }));
    rest_.remove_prefix(cell.size());
    while (!cell.empty() && is_blank(cell.back())) cell.remove_suffix(1);
    grid_.cells_ += cell;
    return !is_strict_ || cell.find('"') == cell.npos;
  }

  bool add_quoted() {
    for (rest_.remove_prefix(1);;) {
      const std::size_t quote = rest_.find('"');
      grid_.cells_ += rest_.substr(0, quote);
      if (quote == rest_.npos) {
        if (lines_.text.empty()) return false;
        rest_ = lines_.take_line();
        is_strict_ = true;
        continue;
      }
      rest_.remove_prefix(quote + 1);
      const std::size_t blanks = count_blanks();
      if (blanks == rest_.size() || ends_cell(rest_[blanks])) {
        rest_.remove_prefix(blanks);
        return true;
      }
      if (rest_.starts_with('"')) {
        rest_.remove_prefix(1);
      } else if (is_strict_) {
        return false;
      }
      grid_.cells_ += '"';
    }
  }

  Grid& grid_;
  Lines& lines_;
  std::string_view rest_;
  // A stray quote within a line, as in 5" pipe, is harmless. One that opens a cell would swallow
  // the rows up to the next quote, so further lines must be well formed.
  bool is_strict_ = false;
};

std::string_view Lines::take_line() {
  const auto end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
  const auto size = static_cast<std::size_t>(end - text.begin());
  const std::string_view line = text.substr(0, size + (text.substr(size, 2) == "\r\n" ? 2 : 1));
  text.remove_prefix(line.size());
  ++number;
  return line;
}

Grid::Grid(Lines lines, char separator, std::size_t most_rows) : separator(separator) {
  if (std::cmp_equal(most_rows, kMostBytes)) cells_.reserve(lines.text.size());
  bool follows_blank = false;
  while (!lines.text.empty() && rows.size() < most_rows) {
    Row row{static_cast<std::uint32_t>(ends_.size() - 1), 0, lines.number, follows_blank};
    const std::string_view line = lines.take_line();
    if (const auto text = comment_of(line, separator)) {
      if (rows.empty() && !text->empty()) comment = *text;
      continue;
    }
    if (!trimmed(line).empty() && !Splitter(*this, line, lines).split_row()) {
      bad_quote = row.line;
      return;
    }
    row.size = ends_.size() - 1 - row.first_cell;
    // A lone "" is how a table of one column has a missing cell.
    follows_blank = row.size != 1 && filled(row) == 0;
    if (follows_blank) {
      ends_.resize(row.first_cell + 1);
      cells_.resize(ends_.back());
    } else {
      rows.push_back(row);
    }
  }
}

std::size_t Grid::filled(const Row& row) const {
  std::size_t count = row.size;
  while (count > 0 && cell(row, count - 1).empty()) --count;
  return count;
}

std::string Grid::joined(const Row& row) const {
  std::string text(cell(row, 0));
  for (std::size_t column = 1; column < row.size; ++column)
    (text += separator) += cell(row, column);
  return text;
}

}  // namespace cotan::detail::csv
