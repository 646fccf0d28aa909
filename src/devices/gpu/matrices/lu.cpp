// Gaussian elimination. A matrix that fits in shared memory is one team's work, and a larger one is
// halved, which leaves most of the work to matrix products (Toledo, "Locality of reference in LU
// decomposition with partial pivoting", 1997).

#include <algorithm>

#include "devices/gpu/backend.hpp"
#include "devices/gpu/matrices/families.hpp"
#include "devices/gpu/matrices/libraries.hpp"
#include "devices/gpu/matrices/solvers.hpp"
#include "devices/gpu/matrices/teams.hpp"
#include "devices/gpu/matrices/transfer.hpp"

namespace cotan::detail::gpu {
namespace matrices {

// Step k swaps row k with row swaps[k] - base, and likewise for columns if those are given. With
// the peaks of the rows, it takes only the first step, and leaves the update to the caller.
constexpr Family kElimination{
    .name = "elimination", .dtypes = kInexact, .helpers = {kTeamText, kPanelText}, .text = R"(
struct Pivot {
  R size;
  i64 row, column;
};
DEVICE Pivot better(Pivot a, Pivot b) {
  const bool earlier = b.row < a.row || (b.row == a.row && b.column < a.column);
  return b.size > a.size || (b.size == a.size && earlier) ? b : a;
}
DEVICE Pivot best_among(const Team& team, Pivot pivot) {
  return reduce_among(team.width, pivot, [](Pivot a, Pivot b) { return better(a, b); });
}

KERNEL(i64 count, i64 width, i64 staged, View<T> a, View<i64> swaps, View<i64> column_swaps,
       i64 base, const R* peaks) {
  const Team team(width);
  const i64 m = a.rows, n = a.columns, steps = peaks ? 1 : min(m, n);
  const Spread spread(team, m);
  ROLLED FOR_BLOCKS(group, team.groups(count)) {
    const i64 b = team.item(group, count);
    const bool stores = team.stores(group, count);
    const Panel given = panel_of(a[b]), w = staged ? shared_panel(team.index, m, n) : given;
    if (staged) copy_panel(team, given, w, int(m), int(n));
    barrier();
    ROLLED for (i64 k = 0; k < steps; ++k) {
      Pivot pivot{-1, k, k};
      if (peaks) {
        FOR_LANES(i, 0, m) pivot = better(pivot, {peaks[b * m + i], i, 0});
        const i64 i = best_among(team, pivot).row;
        pivot = {-1, i, 0};
        FOR_LANES(j, 0, n) pivot = better(pivot, {abs1(w(i, j)), i, j});
      } else {
        ROLLED for (i64 j = k; j < (column_swaps.data ? n : k + 1); ++j) {
          FOR_LANES(i, k, m) pivot = better(pivot, {abs1(w(i, j)), i, j});
        }
      }
      pivot = best_among(team, pivot);
      const T divisor = w(pivot.row, pivot.column);
      barrier();
      if (team.lane == 0 && stores) swaps[b](k) = pivot.row + base;
      FOR_LANES(j, 0, n) swap(w(k, j), w(pivot.row, j));
      barrier();
      if (column_swaps.data) {
        if (team.lane == 0 && stores) column_swaps[b](k) = pivot.column + base;
        FOR_LANES(i, 0, m) swap(w(i, k), w(i, pivot.column));
        barrier();
      }
      if (divisor != T(0)) {
        FOR_LANES(i, k + 1, m) w(i, k) = w(i, k) / divisor;
      }
      barrier();
      ROLLED for (i64 j = k + 1 + spread.column; j < n && !peaks; j += spread.across) {
        const T factor = -w(k, j);
        UNROLL_BY(2) for (i64 i = k + 1 + spread.row; i < m; i += spread.down)
          w(i, j) = multiply_add(w(i, k), factor, w(i, j));
      }
      barrier();
    }
    if (staged && stores) copy_panel(team, w, given, int(m), int(n));
    barrier();
  }
})"};

// A thread follows one position back through all the swaps, so none waits for another.
constexpr Family kOrderOfSwaps{
    .name = "order_of_swaps", .dtypes = kInexact, .helpers = {kTeamText}, .text = R"(
KERNEL(i64 count, i64 length, View<i64> swaps, i64 base, i64* order, T* parity, const R* sizes) {
  ROLLED FOR_GRID(at, count * length) {
    const i64 b = at / length;
    const Matrix<i64> partners = swaps[b];
    i64 position = at - b * length;
    bool odd = false;
    ROLLED for (i64 k = swaps.rows - 1; k >= 0; --k) {
      const i64 partner = partners(k) - base;
      odd ^= partner != k;
      position = position == k ? partner : position == partner ? k : position;
    }
    if (order) order[at] = position;
    if (parity && at == b * length) parity[b] = isfinite(sizes[b]) ? T(odd ? -1 : 1) : nan<T>();
  }
})"};

namespace {

/// Swaps count from 1, as in LAPACK.
constexpr int64_t kFirstRow = 1;

void write_order(Gpu& gpu, const Tensor& a, const Tensor& swaps, int64_t base, const Tensor& order,
                 const Tensor& parity = {}, const Tensor& sizes = {}) {
  // A matrix without rows still has a parity.
  const int64_t count = count_of(a), length = std::max<int64_t>(width(order), 1);
  gpu.launch({kOrderOfSwaps, type_of(a)}, grid_for(count * length), count, length,
             vectors_of(swaps), base, width(order) == 0 ? Tensor() : order, parity, sizes);
}

void swap_rows(Gpu& gpu, const Tensor& a, const Tensor& swaps, int64_t base) {
  const Tensor order = for_each_matrix(gpu, a, {height(a)}, DType::i64);
  write_order(gpu, a, swaps, base, order);
  transfer(gpu, transferred(gpu, a, {.rows = order}), a);
}

int64_t bytes_of(const Tensor& a) { return panel_bytes(type_of(a), height(a), width(a)); }

void eliminate(Gpu& gpu, const Tensor& a, const Tensor& swaps, int64_t base,
               const Tensor& column_swaps = {}, const Tensor& peaks = {}) {
  const bool staged = fits_in_shared_memory(bytes_of(a)) && !peaks.defined();
  const int64_t count = count_of(a);
  const Teams teams = staged ? teams_for(gpu, count, height(a), height(a) * width(a), bytes_of(a))
                             : teams_for(gpu, count, kBlockThreads, kBlockThreads);
  gpu.launch({kElimination, type_of(a)}, teams.grid, count, teams.width, staged, matrices_of(a),
             vectors_of(swaps), vectors_of(column_swaps), base, peaks);
}

void factorise(Gpu& gpu, const Tensor& a, const Tensor& swaps, int64_t base) {
  const int64_t m = height(a), n = width(a);
  if (n <= kNarrowPanel || fits_in_shared_memory(bytes_of(a)))
    return eliminate(gpu, a, swaps, base);
  const int64_t cut = n > m ? m : first_half(n);
  const Tensor early = segment(swaps, 0, cut), u = submatrix(a, 0, cut, cut, n - cut);
  factorise(gpu, submatrix(a, 0, 0, m, cut), early, base);
  swap_rows(gpu, corner_from(a, 0, cut), early, base);
  substitute(gpu, submatrix(a, 0, 0, cut, cut), {.lower = true, .unit_diagonal = true}, u);
  if (cut == m) return;
  const Tensor late = segment(swaps, cut, n - cut), l = submatrix(a, cut, 0, m - cut, cut);
  multiply_into(gpu, {l}, {u}, corner_from(a, cut, cut), -1, 1);
  factorise(gpu, corner_from(a, cut, cut), late, base + cut);
  swap_rows(gpu, l, late, base + cut);
}

/// Each step must see all that remains, so while that is large, the whole device takes each step.
void pivot_fully(Gpu& gpu, const Tensor& a, const Tensor& swaps, const Tensor& column_swaps) {
  for (int64_t k = 0, steps = width(swaps); k < steps; ++k) {
    const Tensor rest = corner_from(a, k, k);
    const bool small = fits_in_shared_memory(bytes_of(rest));
    eliminate(gpu, rest, segment(swaps, k, steps - k), kFirstRow + k,
              segment(column_swaps, k, steps - k), small ? Tensor() : row_peaks(gpu, rest));
    if (small || k + 1 == steps) return;
    multiply_into(gpu, {submatrix(rest, 1, 0, height(rest) - 1, 1)},
                  {submatrix(rest, 0, 1, 1, width(rest) - 1)}, corner_from(rest, 1, 1), -1, 1);
  }
}

Tensor new_swaps(Gpu& gpu, const Tensor& a) {
  return for_each_matrix(gpu, a, {std::min(height(a), width(a))}, DType::i64);
}

}  // namespace
}  // namespace matrices

void GpuBackend::lu(const Tensor& a, const Tensor& packed, const Tensor& rows,
                    const Tensor& parity) const {
  using namespace matrices;
  const Tensor sizes = sizes_of(gpu_, a), swaps = new_swaps(gpu_, a);
  if (node(a).count > 0) {
    const Tensor work = transferred(gpu_, a, {.sizes = sizes, .cleans = true});
    if (Libraries* libraries = libraries_for(gpu_, a)) {
      libraries->lu(work, swaps);
    } else {
      factorise(gpu_, work, swaps, kFirstRow);
    }
    transfer(gpu_, work, packed, {.sizes = sizes});
  }
  write_order(gpu_, a, swaps, kFirstRow, rows, parity, sizes);
}

void GpuBackend::full_pivots(const Tensor& a, const Tensor& rows, const Tensor& columns) const {
  using namespace matrices;
  const Tensor swaps = new_swaps(gpu_, a), column_swaps = new_swaps(gpu_, a);
  if (node(a).count > 0) {
    pivot_fully(gpu_, transferred(gpu_, a, {.sizes = sizes_of(gpu_, a), .cleans = true}), swaps,
                column_swaps);
  }
  write_order(gpu_, a, swaps, kFirstRow, rows);
  write_order(gpu_, a, column_swaps, kFirstRow, columns);
}

}  // namespace cotan::detail::gpu
