// Files in NumPy's .npy format.
#pragma once

#include <filesystem>

#include "cotan/tensor.hpp"

namespace cotan {

/// Reads versions 1 to 3, in either order of axes and of bytes. Narrower and unsigned integers
/// widen to i32 or i64, and f16 to f32. FileError if the file is missing or damaged, or holds
/// something other than numbers.
Tensor load_npy(const std::filesystem::path& path);

/// Replaces the file in one step, so that a reader or a crash never meets half of it. The name is
/// used as given. DTypeError for mp and cmp, which NumPy lacks.
void save_npy(const std::filesystem::path& path, const Tensor& x);

}  // namespace cotan
