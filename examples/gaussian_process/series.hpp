// Reading a time series from a .npy file.
#pragma once

#include <filesystem>

#include "cotan/tensor.hpp"

namespace gp {

namespace ct = cotan;

struct Series {
  ct::Tensor t, y;           ///< f64 vectors, in order of t
  std::int64_t dropped = 0;  ///< rows of the file that held NaN or inf
};

/// From N x 2 or 2 x N numbers. Throws a ct::Error that says why, if they cannot be fitted.
Series load_series(const std::filesystem::path& path);

}  // namespace gp
