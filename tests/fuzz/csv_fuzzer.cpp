// Any bytes give a FileError or a table with distinct names, whose columns give numbers or a
// FileError. Any text is a name that comes back.

#include <cstdlib>

#include "io/csv/columns.hpp"
#include "io/csv/names.hpp"

namespace cotan::detail::csv {
namespace {

template <class Read>
void attempt(const Read& read) {
  try {
    read();
  } catch (const FileError&) {
    return;
  }
}

void read_all(const std::string& bytes, const CsvOptions& options) {
  const Sheet sheet(bytes, options);
  std::vector<double> reals(sheet.grid().rows.size());
  std::vector<std::int64_t> integers(reals.size());
  for (std::size_t column = 0; column < sheet.names().size(); ++column) {
    if (sheet.column_of(sheet.names()[column]) != column) std::abort();
    attempt([&] { read_reals(sheet, column, reals); });
    attempt([&] { read_integers(sheet, column, integers); });
  }
  sheet.column_of("x");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string bytes(data, data + size);
  if (size > 0 && name_in(guarded(bytes)) != bytes) std::abort();
  CsvOptions options;
  if (size % 4 == 0) options.header = size % 8 == 0;
  if (size % 5 == 0) options.footer_rows = size % 3;
  if (size % 7 == 0) options.skip_lines = 1;
  attempt([&] { read_all(bytes, options); });
  return 0;
}

}  // namespace cotan::detail::csv
