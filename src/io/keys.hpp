// Any text as a key of an archive. Files hold these names, so they never change (docs/files.md).
#pragma once

#include <string>
#include <string_view>

namespace cotan::detail {

/// The key and ".npy", unless a tool would take that for a path out of the archive, garble it or
/// confuse it with another key. Different keys give different names.
std::string member_name(std::string_view key);
std::string key_of_member(std::string_view name);

/// A map's key as one step of a path, which has no '/'.
std::string escaped_step(std::string_view name);
std::string unescaped(std::string_view escaped);

/// Between quotes, and fit for a terminal.
std::string quoted_key(std::string_view key);

}  // namespace cotan::detail
