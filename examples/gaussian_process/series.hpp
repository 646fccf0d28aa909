// Reading a time series from a CSV or .npy file.
#pragma once

#include <filesystem>

#include "cotan/tensor.hpp"
#include "gaussian_process/columns.hpp"

namespace gp {

/// Times that differ by less than this fraction of the record differ only by rounding.
inline constexpr double kSameTime = 1e-10;

struct Series {
  double span() const { return (t(-1) - t(0)).item(); }

  ct::Tensor t, y;           ///< f64 vectors, in order of t
  std::int64_t dropped = 0;  ///< rows of the file that held NaN or inf
  std::int64_t repeats = 0;  ///< rows that were copies of another
};

/// In order of t, and with each row once. A copy is no second measurement: it would show that there
/// is no noise. Different values at one time all stay.
Series tidied(const Series& data);

/// Throws a ct::Error that says why, if these columns of that file cannot be fitted.
Series series_of(const ct::Tensor& t, const ct::Tensor& y, const std::filesystem::path& path);

/// From a .npy file of N x 2 or 2 x N numbers, with the same errors.
Series load_series(const std::filesystem::path& path);

}  // namespace gp
