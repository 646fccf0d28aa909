#include "core/fail.hpp"

#include <sstream>

namespace cotan::detail {

std::string written_by(FunctionRef<void(std::ostream&)> write) {
  std::ostringstream out;
  out.exceptions(std::ios::badbit);  // or it would swallow bad_alloc, and cut the text short
  out.imbue(std::locale::classic());
  write(out);
  return std::move(out).str();
}

}  // namespace cotan::detail
