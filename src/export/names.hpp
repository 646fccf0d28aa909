// The name of an exported function is the only text of the user's that reaches its files.
#pragma once

#include <string>

namespace cotan::detail {

/// Error unless C and C++ allow a function of that name beside the standard library's and ours.
void require_c_name(const std::string& name);

}  // namespace cotan::detail
