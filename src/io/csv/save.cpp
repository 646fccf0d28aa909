// save_csv. The file has commas, decimal points and LF, whatever the locale.

#include <charconv>
#include <cmath>
#include <set>

#include "core/fail.hpp"
#include "core/node.hpp"
#include "cotan/detail/foreign_memory.hpp"
#include "cotan/table.hpp"
#include "io/csv/names.hpp"
#include "io/csv/values.hpp"
#include "io/files.hpp"

namespace cotan {
namespace {

using detail::fail;
using detail::csv::shown;
using Columns = std::vector<std::pair<std::string, Tensor>>;

void check(const Columns& columns) {
  if (columns.empty()) fail<ShapeError>("save_csv: a table needs at least one column");
  std::set<std::string_view> names;
  for (const auto& [name, x] : columns) {
    if (name.empty() || name.find('\0') != name.npos)
      fail<FileError>("the name of column ", names.size() + 1, " is empty or has a null character");
    if (!names.insert(name).second) fail<FileError>("two columns are named ", shown(name));
    if (x.ndim() != 1 || x.size() != columns[0].second.size()) {
      fail<ShapeError>("save_csv: columns must be vectors of one length, but ", shown(name),
                       " has shape ", x.shape(),
                       x.ndim() != 1 ? ""
                                     : detail::text(" and ", shown(columns[0].first), " has ",
                                                    columns[0].second.shape()));
    }
    if (is_complex(x.dtype()) || detail::is_multiprecision(x.dtype())) {
      fail<DTypeError>("save_csv: ", shown(name), " is ", x.dtype(),
                       is_complex(x.dtype()) ? "; save its real and imaginary parts as two columns"
                                             : "; convert it to f64, or keep it with save_npz");
    }
  }
}

std::string in_quotes(const std::string& cell) {
  std::string text = "\"";
  for (const char c : cell) text.append(c == '"' ? 2 : 1, c);
  return text + '"';
}

/// A column on the host, as f64 or i64, which hold every value of the narrower dtypes.
class Entries {
 public:
  explicit Entries(const Tensor& x) {
    if (is_inexact(x.dtype())) {
      copy(x, reals_);
    } else {
      copy(x, integers_);
    }
  }

  /// The fewest digits that read back exactly.
  void append(std::size_t row, std::string& text) const {
    char digits[32];
    if (reals_.empty()) {
      text.append(digits, std::to_chars(digits, std::end(digits), integers_[row]).ptr);
    } else if (std::isnan(reals_[row])) {
      text += "NaN";
    } else {
      text.append(digits, std::to_chars(digits, std::end(digits), reals_[row]).ptr);
    }
  }

 private:
  template <class T>
  static void copy(const Tensor& x, std::vector<T>& entries) {
    entries.resize(x.size());
    detail::copy_entries("save_csv", x, dtype_of<T>, detail::range_of<T>, entries.data());
  }

  std::vector<double> reals_;
  std::vector<std::int64_t> integers_;
};

std::string text_of(const Columns& columns) {
  std::string text;
  std::vector<Entries> entries;
  for (const auto& [name, x] : columns) {
    (text += in_quotes(detail::csv::guarded(name))) += ',';
    entries.emplace_back(x);
  }
  text.back() = '\n';
  for (std::int64_t row = 0, rows = columns[0].second.size(); row < rows; ++row) {
    for (const Entries& column : entries) {
      column.append(row, text);
      text += ',';
    }
    text.back() = '\n';
  }
  return text;
}

}  // namespace

void save_csv(const std::filesystem::path& path, const Columns& columns) {
  try {
    check(columns);
    const std::string text = text_of(columns);
    detail::replace_file(
        path, [&](const std::filesystem::path& draft) { detail::write_file(draft, {text}); });
  } catch (const FileError& cause) {
    fail<FileError>("save_csv: cannot write '", path.string(), "': ", cause.what());
  } catch (const std::bad_alloc&) {
    fail<MemoryError>("save_csv: the text of '", path.string(), "' does not fit in memory");
  }
}

}  // namespace cotan
