#include "gaussian_process/series.hpp"

#include <algorithm>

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

Series tidied(const Series& data) {
  const std::vector<double> t = data.t.to_vector(), y = data.y.to_vector();
  std::vector<std::pair<double, double>> rows;
  for (std::size_t i = 0; i < t.size(); ++i) rows.emplace_back(t[i], y.at(i));
  std::ranges::sort(rows);
  for (std::size_t i = 1; i < rows.size(); ++i) {
    if (rows[i].first - rows[i - 1].first < kSameTime * (rows.back().first - rows[0].first))
      rows[i].first = rows[i - 1].first;
  }
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());

  std::vector<double> times, values;
  for (const auto& [time, value] : rows) {
    times.push_back(time);
    values.push_back(value);
  }
  return {ct::from_vector(times), ct::from_vector(values), data.dropped,
          data.repeats + std::ssize(t) - std::ssize(rows)};
}

Series series_of(const ct::Tensor& t, const ct::Tensor& y, const std::filesystem::path& path) {
  const std::string file = '\'' + path.string() + '\'';
  const ct::Tensor table = ct::stack({t, y}, 1).astype(ct::DType::f64);
  const ct::Tensor rows = table(ct::all(ct::isfinite(table), 1));
  const std::int64_t count = rows.shape(0);
  if (count < kFewestRows || count > kMostRows) {
    throw ct::ShapeError(file + " has " + std::to_string(count) +
                         " finite rows, but an exact Gaussian process takes from " +
                         std::to_string(kFewestRows) + " to " + std::to_string(kMostRows) +
                         (count > kMostRows ? "; average or thin them first" : ""));
  }
  const ct::Tensor columns = ct::transpose(rows);
  require_spread(columns(0), "the times in " + file);
  require_spread(columns(1), "the values in " + file);
  Series data = tidied({columns(0), columns(1), table.shape(0) - count});
  if (data.t.size() < kFewestRows)
    throw ct::ShapeError(file + " has only " + std::to_string(data.t.size()) + " different rows");
  return data;
}

Series load_series(const std::filesystem::path& path) {
  const std::string file = '\'' + path.string() + '\'';
  ct::Tensor table = ct::load_npy(path);
  if (table.ndim() != 2 || (table.shape(0) != 2 && table.shape(1) != 2)) {
    throw ct::ShapeError(file + " has shape " + ct::to_string(table.shape()) +
                         ", but needs two columns, as from np.column_stack([t, y])");
  }
  if (ct::is_complex(table.dtype())) throw ct::DTypeError(file + " is complex, but must be real");
  if (table.shape(1) == 2) table = ct::transpose(table);
  return series_of(table(0), table(1), path);
}

}  // namespace gp
