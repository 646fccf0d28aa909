#include "io/csv/layout.hpp"

#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "io/csv/names.hpp"

namespace cotan::detail::csv {
namespace {

/// How many rows are looked at for the separator, the usual length and the header.
constexpr std::size_t kSampleRows = 1000;
/// A tie goes to the first. One column thus gets no semicolon, which would suggest decimal commas.
constexpr std::string_view kSeparators = ",\t;|";

/// The commonest length of the first rows. Of two as common, the one that is met last, as titles
/// come first; but notes come last, so a single cell never wins a tie.
std::size_t usual_size(const std::deque<Row>& rows) {
  std::map<std::size_t, std::size_t> counts;
  std::size_t usual = 1, most = 0;
  for (std::size_t i = 0; i < std::min(rows.size(), kSampleRows); ++i) {
    const std::size_t count = ++counts[rows[i].size];
    if (count > most || (count == most && rows[i].size > 1)) usual = rows[i].size, most = count;
  }
  return usual;
}

/// How well a separator splits the first rows.
struct Trial {
  Trial(Lines lines, char separator) : separator(separator) {
    const Grid grid(lines, separator, kSampleRows);
    width = usual_size(grid.rows);
    for (const Row& row : grid.rows) {
      if (row.size != width) continue;
      const double share = 1 / static_cast<double>(width);
      double found = 0, unsplit = 0;
      for (std::size_t column = 0; column < width; ++column) {
        const std::string_view cell = grid.cell(row, column);
        if (is_value(kind_of(cell))) {
          found += share;
        } else if (cell.find_first_of(kSeparators) != cell.npos) {
          unsplit += share;
        }
      }
      values += found;
      score += found;
      // Titles split too, so a row without values counts for less. So does one like "A;1" and "5".
      if (width > 1) score += (found > 0 ? 1 : 0.25) * (1 - unsplit / 2);
    }
  }

  char separator;
  std::size_t width;
  double values = 0;  ///< the sum over the rows of their share of values
  double score = 0;
};

class Finder {
 public:
  Finder(Grid& grid, const CsvOptions& options)
      : grid_(grid), rows_(grid.rows), options_(options), width_(usual_size(grid.rows)) {}

  Layout take() {
    if (options_.footer_rows)
      rows_.resize(rows_.size() - std::min<std::size_t>(*options_.footer_rows, rows_.size()));
    std::erase_if(rows_, [&](const Row& row) {
      if (row.size == width_) return false;
      return grid_.filled(row) == 0 ||
             (grid_.cell(row, 0).starts_with('#') && kind(row, 0) == CellKind::label);
    });
    if (rows_.empty()) fail<FileError>("it has no rows");
    find_value_columns();

    if (!options_.header) {
      find_header();
    } else if (*options_.header) {
      layout_.header = take_first();
    }
    if (layout_.header && !rows_.empty() && is_units(rows_.front()))
      layout_.other_names = take_first();
    if (!options_.footer_rows) drop_footer();
    require_one_length();
    find_names();
    return std::move(layout_);
  }

 private:
  /// What a row has in the columns of values.
  struct Census {
    bool is_clean() const { return values > 0 && labels + spoilt == 0; }
    bool is_heading() const { return values == 0 && labels > 0; }
    std::size_t values = 0, missing = 0, spoilt = 0, labels = 0;
  };

  CellKind kind(const Row& row, std::size_t column) const {
    return kind_of(grid_.cell(row, column), options_.missing);
  }
  bool holds_values(std::size_t column) const { return column < width_ && holds_values_[column]; }

  Census census(const Row& row) const {
    Census found;
    for (std::size_t column = 0; column < row.size; ++column) {
      if (!holds_values(column)) continue;
      const CellKind cell = kind(row, column);
      if (is_value(cell)) ++found.values;
      if (cell == CellKind::missing) ++found.missing;
      if (cell == CellKind::spoilt) ++found.spoilt;
      if (cell == CellKind::label) ++found.labels;
    }
    return found;
  }

  /// By the later half of the first rows, where there are no titles.
  void find_value_columns() {
    std::vector<Row> usual;
    for (std::size_t i = 0; i < std::min(rows_.size(), kSampleRows); ++i) {
      if (rows_[i].size == width_) usual.push_back(rows_[i]);
    }
    for (std::size_t column = 0; column < width_; ++column) {
      std::size_t values = 0, labels = 0;
      for (const Row& row : std::span(usual).subspan(usual.size() / 2)) {
        const CellKind cell = kind(row, column);
        if (is_value(cell) || cell == CellKind::spoilt) ++values;
        if (cell == CellKind::label) ++labels;
      }
      holds_values_.push_back(values > 0 && values >= labels);
    }
  }

  Row take_first() {
    const Row row = rows_.front();
    rows_.pop_front();
    return row;
  }
  void take_titles(std::size_t count) {
    while (count-- > 0) layout_.titles.push_back(take_first());
  }

  /// One known unit vouches for the others. Beside a label, as in "A,m", it may be a bad value.
  bool is_units(const Row& row) const {
    std::size_t units = 0;
    bool has_label = false;
    for (std::size_t column = 0; column < row.size; ++column) {
      const std::string_view cell = grid_.cell(row, column);
      if (cell.empty() || cell == "-") continue;
      if (!holds_values(column)) {
        has_label = has_label || (cell[0] != '(' && cell[0] != '[');
      } else if (is_value(kind(row, column))) {
        return false;
      } else if (is_unit(cell)) {
        ++units;
      }
    }
    return units > (has_label ? 1U : 0U);
  }

  /// The first row that is surely data, or the number of rows if none of the first ones is.
  std::size_t first_clean_row() const {
    const std::size_t count = std::min(rows_.size(), kSampleRows), none = rows_.size();
    std::size_t clean = none;
    for (std::size_t i = 0; i < count; ++i) {
      const Row& row = rows_[i];
      const Census found = census(row);
      if (clean == none && found.is_clean() && (row.size >= width_ || is_value(kind(row, 0))))
        clean = i;
      if (clean == none) continue;
      // A setting such as "Height,3397", or a lone date, is not data if the header is yet to come.
      if (found.is_heading() && row.size >= width_ && found.spoilt == 0 && i + 1 < count &&
          (row.follows_blank || found.labels > 1)) {
        if (has_full_heading(clean)) break;
        clean = none;
      } else if (kind(row, 0) != CellKind::label && (grid_.filled(row) > 1 || width_ == 1)) {
        break;
      }
    }
    return clean;
  }
  /// Whether one of the first rows has a label in every column of values.
  bool has_full_heading(std::size_t count) const {
    const auto wanted = static_cast<std::size_t>(std::ranges::count(holds_values_, true));
    return std::any_of(rows_.begin(), rows_.begin() + count,
                       [&](const Row& row) { return census(row).labels == wanted; });
  }

  /// The fullest of the first rows that passes the test, and of those the last.
  template <class Test>
  std::optional<std::size_t> fullest(std::size_t count, const Test& passes) const {
    std::optional<std::size_t> best;
    std::size_t most = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const Row& row = rows_[i];
      if (best == i - 1 && !row.follows_blank && grid_.filled(rows_[i - 1]) == most &&
          most >= std::min<std::size_t>(width_, 2) && most <= width_ && is_units(row))
        continue;
      if (!passes(row)) continue;
      const std::size_t filled = std::min(grid_.filled(row), width_);
      if (filled >= most) best = i, most = filled;
    }
    return best;
  }

  void find_header() {
    const std::size_t clean = first_clean_row();
    const std::size_t above = std::min(clean, kSampleRows);
    std::optional<std::size_t> header;
    // A separator at the end of each row of data need not be in the header.
    const std::size_t least = clean < rows_.size() ? grid_.filled(rows_[clean]) : width_;
    if (clean < rows_.size()) {
      header = fullest(
          above, [&](const Row& row) { return row.size >= least && census(row).is_heading(); });
      // Some names are numbers, as in "time,1,2". "about 3,1,2" is data.
      if (!header && clean > 0 && rows_[clean - 1].size >= least && holds_values(0) &&
          kind(rows_[clean - 1], 0) == CellKind::label &&
          std::ranges::none_of(grid_.cell(rows_[clean - 1], 0), is_digit))
        header = clean - 1;
    } else {
      const auto is_full = [&](const Row& row) { return grid_.filled(row) == width_; };
      const auto found = std::find_if(rows_.begin(), rows_.begin() + above, is_full);
      header = found == rows_.begin() + above ? 0 : found - rows_.begin();
      if (census(rows_[*header]).spoilt > 0 && census(rows_[*header]).labels == 0) header.reset();
    }
    if (header) {
      take_titles(*header);
      layout_.header = take_first();
      if (!layout_.titles.empty() && !layout_.header->follows_blank &&
          grid_.filled(layout_.titles.back()) == width_ && census(*layout_.header).labels > 1)
        layout_.other_names = layout_.titles.back();
    } else {
      take_titles_of_bare_data(clean < rows_.size() ? clean : 0);
    }
  }

  void take_titles_of_bare_data(std::size_t clean) {
    std::size_t first = clean;
    while (first > 0 && !rows_[first].follows_blank && rows_[first - 1].size == width_) --first;
    take_titles(first);
    if (layout_.titles.empty() || rows_.front().follows_blank) return;

    // What looks like a title may be the header, of rows that were split in too many places.
    const Row &title = layout_.titles.back(), &row = rows_.front();
    if (title.size > 1) refuse_length(row, title.size, "the header", title.line);
    const auto is_one_number = [&](const Row& cells) {
      return kind_of(grid_.joined(cells)) == CellKind::number;
    };
    if (!options_.separator && width_ > 1 && std::ranges::all_of(rows_, is_one_number)) {
      fail<FileError>("line ", row.line, ": ", shown(grid_.joined(row)), " is one number or ",
                      row.size, " cells; set separator to ';' for one column, or to '",
                      grid_.separator, "'");
    }
  }

  /// Whether the row's first word, such as "Total:", is one of these.
  bool starts_with_word(const Row& row, std::initializer_list<std::string_view> words) const {
    std::string_view cell;
    for (std::size_t column = 0; column < row.size && cell.empty(); ++column)
      cell = grid_.cell(row, column);
    std::string word(cell.substr(0, cell.find(':')));
    for (char& c : word) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    return std::ranges::count(words, word) > 0;
  }

  /// One cell of words. A row that was cut short is no note.
  bool is_note(const Row& row, bool words_end_data) const {
    if (grid_.filled(row) > 1) return false;
    const std::string_view cell = grid_.cell(row, 0);
    const bool is_label = kind(row, 0) == CellKind::label;
    const bool has_words = cell.find(' ') != cell.npos && kind(row, 0) != CellKind::date &&
                           std::ranges::any_of(cell, [](char c) { return c >= 'a' && c <= 'z'; });
    if (width_ == 1) return is_label && has_words && row.follows_blank && words_end_data;
    if (row.size == 1) return has_words || (is_label && (words_end_data || row.follows_blank));
    return is_label && words_end_data;
  }

  void drop_footer() {
    // Where all data start with a value, a row that starts with a word may be something else.
    const auto starts_with_label = [&](const Row& row) { return kind(row, 0) == CellKind::label; };
    const auto is_near_end = [&](std::size_t i) { return rows_.size() - i < kSampleRows; };
    std::size_t count = rows_.size();
    while (count > 0 && is_near_end(count) && !is_value(kind(rows_[count - 1], 0))) --count;
    const auto tail = rows_.begin() + count;
    const bool words_end_data =
        count > 0 && is_near_end(count) &&
        std::none_of(tail - std::min(count, kSampleRows), tail, starts_with_label);
    for (std::size_t i = rows_.size(); words_end_data && width_ > 1 && i > count;) {
      if (!starts_with_label(rows_[--i])) break;
      if (rows_[i].follows_blank) rows_.resize(i);
    }
    for (; rows_.size() > 1; rows_.pop_back()) {
      const Row& row = rows_.back();
      const bool sums_up = starts_with_word(row, {"total", "totals", "grand total", "sum", "mean",
                                                  "average", "summe", "gesamt", "somme", "totale"});
      const bool describes = starts_with_word(row, {"min", "max", "median", "count", "source"});
      if (is_note(row, words_end_data) || (words_end_data && (sums_up || describes))) continue;
      if (!sums_up || census(row).values == 0) return;
      fail<FileError>("line ", row.line, ": ", shown(grid_.joined(row)),
                      " may sum up the rows above; set footer_rows to the number of rows to leave "
                      "out, or to 0");
    }
  }

  [[noreturn]] void refuse_length(const Row& row, std::size_t wanted, const char* other,
                                  std::uint32_t other_line) const {
    fail<FileError>("line ", row.line, " has ", row.size, row.size == 1 ? " cell" : " cells",
                    ", but ", other, " on line ", other_line, " has ", wanted, ": ",
                    shown(grid_.joined(row)),
                    row.size > wanted ? "; a cell that holds the separator needs quotes"
                                      : "; a missing cell needs its separator",
                    ", and skip_lines and footer_rows leave out what is not data");
  }

  /// Rows may differ from the header only by empty cells at the end, and then all in the same way.
  void require_one_length() const {
    if (rows_.empty()) return;
    const Row& model = layout_.header.value_or(rows_.front());
    const std::size_t named = layout_.header ? grid_.filled(model) : model.size;
    const std::size_t usual = usual_size(rows_);
    for (const Row& row : rows_) {
      if (row.size == model.size) continue;
      if (row.size == usual && usual >= named && grid_.filled(row) <= model.size) continue;
      refuse_length(row, model.size, layout_.header ? "the header" : "the row", model.line);
    }
  }

  void find_names() {
    const auto read = [&](const Grid& grid, const Row& row) {
      for (std::size_t column = 0; column < row.size; ++column)
        layout_.names.push_back(name_in(grid.raw_cell(row, column)));
    };
    std::size_t count = layout_.header ? grid_.filled(*layout_.header) : 0;
    for (const Row& row : rows_) {
      if (row.size > count) count = std::max(count, grid_.filled(row));
    }
    if (layout_.header) {
      read(grid_, *layout_.header);
    } else if (!options_.header && layout_.titles.empty()) {
      const Grid comment({grid_.comment}, grid_.separator);
      if (!comment.rows.empty() && comment.filled(comment.rows[0]) == count)
        read(comment, comment.rows[0]);
    }
    layout_.names.resize(count);
  }

  Grid& grid_;
  std::deque<Row>& rows_;
  const CsvOptions& options_;
  std::size_t width_;
  std::vector<bool> holds_values_;
  Layout layout_;
};

}  // namespace

char likely_separator(Lines lines) {
  Trial best(lines, kSeparators[0]);
  for (const char separator : kSeparators.substr(1)) {
    if (const Trial trial(lines, separator); trial.score > best.score) best = trial;
  }
  if (best.width > 1) return best.separator;
  // Spaces are also found inside cells, so they are the last resort.
  const Trial spaces(lines, ' ');
  const bool is_better = spaces.width > 1 && spaces.values > 0 && spaces.values >= best.values;
  return is_better ? ' ' : best.separator;
}

Layout take_layout(Grid& grid, const CsvOptions& options) { return Finder(grid, options).take(); }

}  // namespace cotan::detail::csv
