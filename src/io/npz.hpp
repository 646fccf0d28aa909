// .npz archives: a zip file with one .npy member for each key.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "cotan/tensor.hpp"

namespace cotan::detail {

using Archive = std::map<std::string, Tensor>;

/// On the CPU. FileError, naming the file and the cause.
Archive read_npz(const std::filesystem::path& path);
/// Where a tensor from an archive belongs: a weak scalar stays on the CPU.
Tensor placed_on(Device device, const Tensor& x);

}  // namespace cotan::detail
