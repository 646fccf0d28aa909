// Table and load_csv, which add the file's name to errors. sheet.hpp gives the reading order.

#include "cotan/table.hpp"

#include <cerrno>
#include <fstream>

#include "core/fail.hpp"
#include "cotan/detail/foreign_memory.hpp"
#include "io/csv/columns.hpp"
#include "io/files.hpp"

namespace cotan {
namespace {

using detail::fail;
using detail::csv::Sheet;

template <class Read>
auto reading(const std::string& file, const Read& read) {
  try {
    return read();
  } catch (const FileError& cause) {
    fail<FileError>("load_csv: cannot read '", file, "': ", cause.what());
  } catch (const std::bad_alloc&) {
    fail<MemoryError>("load_csv: '", file, "' does not fit in memory");
  }
}

std::string bytes_of(const std::filesystem::path& path) {
  const std::int64_t size = detail::regular_file_size(path);
  if (size > detail::csv::kMostBytes) fail<FileError>("it has 2 GiB or more; split it");
  std::string bytes(size, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file) throw FileError(std::generic_category().message(errno));
  if (!file.read(bytes.data(), size)) fail<FileError>("reading it failed");
  return bytes;
}

template <class T>
Tensor read_column(const Sheet& sheet, const std::string& name,
                   void (*read)(const Sheet&, std::size_t, std::span<T>)) {
  return reading(sheet.file(), [&] {
    const std::size_t column = sheet.column_of(name), rows = sheet.grid().rows.size();
    return detail::filled_by({rows}, dtype_of<T>, [&](void* entries) {
      read(sheet, column, {static_cast<T*>(entries), rows});
    });
  });
}

}  // namespace

std::vector<std::string> Table::names() const { return sheet_->names(); }

std::int64_t Table::rows() const { return std::ssize(sheet_->grid().rows); }

ColumnKind Table::kind(const std::string& name) const {
  return reading(sheet_->file(), [&] { return column_kind(*sheet_, sheet_->column_of(name)); });
}

Tensor Table::operator[](const std::string& name) const {
  return read_column(*sheet_, name, detail::csv::read_reals);
}

Tensor Table::integers(const std::string& name) const {
  return read_column(*sheet_, name, detail::csv::read_integers);
}

std::vector<std::string> Table::text(const std::string& name) const {
  return reading(sheet_->file(), [&] {
    const std::size_t column = sheet_->column_of(name);
    const detail::csv::Grid& grid = sheet_->grid();
    std::vector<std::string> cells;
    for (const detail::csv::Row& row : grid.rows)
      cells.emplace_back(column < row.size ? grid.raw_cell(row, column) : "");
    return cells;
  });
}

Table load_csv(const std::filesystem::path& path, const CsvOptions& options) {
  return reading(path.string(), [&] {
    return Table(std::make_shared<const Sheet>(bytes_of(path), options, path.string()));
  });
}

}  // namespace cotan
