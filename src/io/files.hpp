// Whole files. Each function raises a FileError, with the cause but not the file's name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <string_view>

#include "cotan/detail/function_ref.hpp"

namespace cotan::detail {

/// Refuses a folder, and a pipe or device, whose reading might never end.
std::int64_t regular_file_size(const std::filesystem::path& path);

void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

/// Has `write` fill a draft next to the file, flushes that to disk, renames it over the file, and
/// flushes the folder. A symbolic link is followed, and permissions are kept.
void replace_file(const std::filesystem::path& path,
                  FunctionRef<void(const std::filesystem::path& draft)> write);

}  // namespace cotan::detail
