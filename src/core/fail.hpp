// Raising errors, with the message built off the hot path.
#pragma once

#include <ostream>
#include <string>

#include "core/exports.hpp"
#include "cotan/detail/function_ref.hpp"
#include "cotan/errors.hpp"

namespace cotan::detail {

COTAN_FOR_COMPANIONS std::string written_by(FunctionRef<void(std::ostream&)> write);

template <class... Parts>
std::string text(const Parts&... parts) {
  return written_by([&](std::ostream& out) { (out << ... << parts); });
}

template <class Kind, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Kind(text(parts...));
}

}  // namespace cotan::detail
