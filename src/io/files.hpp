// Writing a file all at once or not at all.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

namespace cotan::detail {

/// Writes the parts next to the file, flushes them to disk, and renames them over it. A symbolic
/// link is followed, and permissions are kept. FileError, with the cause but not the file's name.
void replace_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

}  // namespace cotan::detail
