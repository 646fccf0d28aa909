#include "io/csv/sheet.hpp"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "core/fail.hpp"
#include "core/utf8.hpp"
#include "io/csv/names.hpp"

namespace cotan::detail::csv {
namespace {

std::string to_utf8(std::string bytes, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1)
    fail<NumericError>("load_csv: iconv knows no encoding ", shown(encoding));
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text;
  char* in = bytes.data();
  for (std::size_t left = bytes.size(); left > 0;) {
    char chunk[4096], *out = chunk;
    std::size_t room = sizeof chunk;
    const bool stopped = iconv(opened, &in, &left, &out, &room) == static_cast<std::size_t>(-1);
    const bool is_invalid = stopped && errno != E2BIG;
    text.append(chunk, out);
    if (is_invalid)
      fail<FileError>("line ", std::ranges::count(text, '\n') + 1, " is not valid ", encoding);
  }
  return text;
}

void check(const CsvOptions& options) {
  const char separator = options.separator.value_or(',');
  if (separator == '"' || separator == '\n' || separator == '\r' || (separator & 0x80) != 0)
    fail<NumericError>("load_csv: the separator must be ASCII, and no quote or end of a line");
  if (options.decimal && options.decimal != '.' && options.decimal != ',')
    fail<NumericError>("load_csv: decimal must be '.' or ','");
  if (options.skip_lines < 0 || options.footer_rows.value_or(0) < 0)
    fail<NumericError>("load_csv: skip_lines and footer_rows cannot be negative");
}

Grid split(std::string text, const CsvOptions& options) {
  check(options);
  const bool is_utf16 = text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
  if (is_utf16 || !options.encoding.empty())
    text = to_utf8(std::move(text), options.encoding.empty() ? "UTF-16" : options.encoding);
  if (std::ssize(text) > kMostBytes) fail<FileError>("as UTF-8 it has 2 GiB or more");

  Lines lines{text};
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  while (lines.text.starts_with(kByteOrderMark)) lines.text.remove_prefix(kByteOrderMark.size());
  if (lines.text.substr(0, 16).find('\0') != std::string_view::npos) {
    fail<FileError>(
        "it is not UTF-8 text; save a workbook as CSV, unpack an archive, or set "
        "encoding, such as to UTF-16LE");
  }
  while (lines.number <= options.skip_lines && !lines.text.empty()) lines.take_line();

  std::optional<char> separator = options.separator;
  Lines rest = lines;
  if (const std::string_view hint = rest.take_line();
      hint.starts_with("sep=") && hint.find_first_of("\r\n") == 5 && hint[4] != '"') {
    separator = separator.value_or(hint[4]);
    lines = rest;
  }
  Grid grid(lines, separator ? *separator : likely_separator(lines));
  if (grid.bad_quote != 0) {
    fail<FileError>(
        "line ", grid.bad_quote,
        " opens a quote that does not end with its cell; close it, and double any quote "
        "inside");
  }
  return grid;
}

bool is_utf8(std::string_view text) {
  while (!text.empty() && decode_utf8(text).code != kInvalidCharacter)
    text.remove_prefix(decode_utf8(text).bytes);
  return text.empty();
}

}  // namespace

Sheet::Sheet(std::string bytes, CsvOptions options, std::string file)
    : file_(std::move(file)),
      options_(std::move(options)),
      grid_(split(std::move(bytes), options_)),
      layout_(take_layout(grid_, options_)),
      names_(made_distinct(layout_.names)) {
  for (std::size_t column = 0; column < names_.size(); ++column) columns_[names_[column]] = column;
}

std::size_t Sheet::column_of(const std::string& name) const {
  if (const auto found = columns_.find(name); found != columns_.end()) return found->second;
  if (layout_.other_names && !name.empty() && std::ranges::count(layout_.names, name) == 0) {
    std::vector<std::size_t> matches;
    for (std::size_t column = 0; column < names_.size(); ++column) {
      if (grid_.cell(*layout_.other_names, column) == name) matches.push_back(column);
    }
    if (matches.size() == 1) return matches[0];
  }
  refuse_name(name);
}

void Sheet::refuse_name(const std::string& name) const {
  constexpr std::size_t kMostListed = 20;
  std::string message = std::ranges::count(layout_.names, name) > 1
                            ? text("several columns are named ", shown(name))
                            : text("it has no column ", shown(name));
  for (std::size_t i = 0; i < std::min(names_.size(), kMostListed); ++i)
    message += text(i == 0 ? "; the names are " : ", ", shown(names_[i]));
  if (names_.size() > kMostListed) message += text(" and ", names_.size() - kMostListed, " more");
  if (layout_.header) message += text(", from line ", layout_.header->line);
  if (!std::ranges::all_of(names_, is_utf8))
    message += "; they are not UTF-8, so set encoding, such as to windows-1252";

  std::vector<Row> others = layout_.titles;
  if (!grid_.rows.empty()) others.push_back(grid_.rows.front());
  for (const Row& row : others) {
    for (std::size_t column = 0; column < row.size; ++column) {
      if (grid_.cell(row, column) != name) continue;
      fail<FileError>(message, "; if line ", row.line, " is the header, set skip_lines to ",
                      row.line - 1, " and header to true");
    }
  }
  throw FileError(message);
}

std::optional<char> sure_mark(std::string_view cell) {
  if (std::ranges::none_of(cell, [](char c) { return c == '.' || c == ','; })) return std::nullopt;
  const bool point = read_number(cell, '.').has_value(), comma = read_number(cell, ',').has_value();
  if (point == comma) return std::nullopt;
  return point ? '.' : ',';
}

Sheet::Marks Sheet::sure_marks() const {
  std::call_once(marks_found_, [&] {
    for (const Row& row : grid_.rows) {
      for (std::size_t column = 0; column < row.size; ++column) {
        const std::string_view cell = grid_.cell(row, column);
        const std::optional<char> mark = sure_mark(cell);
        if (mark && !is_missing(cell, options_.missing))
          (mark == '.' ? marks_.point : marks_.comma) = true;
      }
    }
  });
  return marks_;
}

}  // namespace cotan::detail::csv
