#include "io/csv/grid.hpp"

#include <csv.h>

#include <algorithm>
#include <new>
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

/// Feeds libcsv a line at a time, which gives each row its line's number.
class Grid::Splitter {
 public:
  Splitter(Grid& grid, std::size_t bytes) : grid_(grid) {
    csv_init(&parser_, 0);
    csv_set_delim(&parser_, static_cast<unsigned char>(grid.separator));
    // The buffer grows by this much, so small steps would make one huge cell quadratic.
    csv_set_blk_size(&parser_, bytes / 16 + 256);
  }
  Splitter(const Splitter&) = delete;
  Splitter& operator=(const Splitter&) = delete;
  ~Splitter() { csv_free(&parser_); }

  /// Takes the lines of one row, and adds its cells. False if its quotes do not pair.
  bool split_row(std::string_view line, Lines& lines) {
    has_ended_ = false;
    // A stray quote within a line, as in 5" pipe, is harmless. One that opens a cell would swallow
    // the rows up to the next quote, so further lines must be well formed.
    for (int options = CSV_EMPTY_IS_NULL;; options |= CSV_STRICT) {
      csv_set_opts(&parser_, options);
      if (!feed(line)) return false;
      if (!line.ends_with('\n') && !line.ends_with('\r') && !feed("\n")) return false;
      if (has_ended_ || lines.text.empty()) return has_ended_;
      line = lines.take_line();
    }
  }

 private:
  bool feed(std::string_view text) {
    const std::size_t taken = csv_parse(&parser_, text.data(), text.size(), on_cell, on_row, this);
    if (is_out_of_memory_ || csv_error(&parser_) == CSV_ENOMEM) throw std::bad_alloc();
    return taken == text.size();
  }

  // No exception may pass through libcsv's frames.
  static void on_cell(void* text, std::size_t size, void* splitter) noexcept {
    auto& self = *static_cast<Splitter*>(splitter);
    if (text == nullptr && self.grid_.separator == ' ') return;
    try {
      if (size > 0) self.grid_.cells_.append(static_cast<const char*>(text), size);
      self.grid_.ends_.push_back(self.grid_.cells_.size());
    } catch (const std::bad_alloc&) {
      self.is_out_of_memory_ = true;
    }
  }
  static void on_row(int /*end*/, void* splitter) noexcept {
    static_cast<Splitter*>(splitter)->has_ended_ = true;
  }

  Grid& grid_;
  csv_parser parser_ = {};
  bool has_ended_ = false, is_out_of_memory_ = false;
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
  Splitter splitter(*this, lines.text.size());
  bool follows_blank = false;
  while (!lines.text.empty() && rows.size() < most_rows) {
    Row row{static_cast<std::uint32_t>(ends_.size() - 1), 0, lines.number, follows_blank};
    const std::string_view line = lines.take_line();
    if (const auto text = comment_of(line, separator)) {
      if (rows.empty() && !text->empty()) comment = *text;
      continue;
    }
    if (!trimmed(line).empty() && !splitter.split_row(line, lines)) {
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
