#include "gaussian_process/series.hpp"

#include "cotan/cotan.hpp"

namespace gp {
namespace {

/// An exact fit keeps some thirty N x N matrices, and factorises one at every step.
constexpr std::int64_t kMostRows = 4000;
constexpr std::int64_t kFewestRows = 3;

void require_spread(const ct::Tensor& column, const std::string& name) {
  const double spread = (ct::max(column) - ct::min(column)).item();
  if (spread == 0) throw ct::NumericError(name + " are all the same, so there is nothing to fit");
  if (spread < 1e-100 || spread > 1e100) {
    throw ct::NumericError(name + " are too large or too small to square; use other units");
  }
}

}  // namespace

Series load_series(const std::filesystem::path& path) {
  const std::string file = '\'' + path.string() + '\'';
  ct::Tensor table = ct::load_npy(path);
  if (table.ndim() != 2 || (table.shape(0) != 2 && table.shape(1) != 2)) {
    throw ct::ShapeError(file + " has shape " + ct::to_string(table.shape()) +
                         ", but needs two columns, as from np.column_stack([t, y])");
  }
  if (ct::is_complex(table.dtype())) throw ct::DTypeError(file + " is complex, but must be real");
  if (table.shape(1) != 2) table = ct::transpose(table);
  table = table.astype(ct::DType::f64);

  const ct::Tensor rows = table(ct::all(ct::isfinite(table), 1));
  const std::int64_t count = rows.shape(0);
  if (count < kFewestRows || count > kMostRows) {
    throw ct::ShapeError(file + " has " + std::to_string(count) +
                         " finite rows, but an exact Gaussian process takes from " +
                         std::to_string(kFewestRows) + " to " + std::to_string(kMostRows) +
                         (count > kMostRows ? "; average or thin them first" : ""));
  }
  const ct::Tensor columns = ct::transpose(rows(ct::argsort(rows(ct::Slice(), 0), 0)));
  require_spread(columns(0), "the times in " + file);
  require_spread(columns(1), "the values in " + file);
  return {columns(0), columns(1), table.shape(0) - count};
}

}  // namespace gp
