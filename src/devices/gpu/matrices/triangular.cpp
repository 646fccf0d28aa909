// Triangular solves. Halving the triangle leaves nearly all the work to matrix products.

#include <algorithm>

#include "devices/gpu/backend.hpp"
#include "devices/gpu/matrices/families.hpp"
#include "devices/gpu/matrices/product.hpp"
#include "devices/gpu/matrices/solvers.hpp"
#include "devices/gpu/matrices/teams.hpp"
#include "devices/gpu/matrices/transfer.hpp"

namespace cotan::detail::gpu {
namespace matrices {

// For a lower triangle of at most 32 rows. A team takes `share` columns of one x, and each lane
// holds one entry of a column.
constexpr Family kSubstitution{
    .name = "substitution", .dtypes = kInexact, .helpers = {kTeamText, kPanelText}, .text = R"(
KERNEL(i64 items, i64 width, i64 share, View<T> a, View<T> x, i64 unit_diagonal, i64 conjugate) {
  const Team team(width);
  const int n = int(a.rows);
  const Spread spread(team, n);
  const Panel l = shared_panel(team.index, n, n);
  const i64 parts = (x.columns + share - 1) / share;
  const int i = spread.row;
  ROLLED FOR_BLOCKS(group, team.groups(items)) {
    const i64 item = team.item(group, items), b = item / parts, first = item % parts * share;
    const Matrix<T> given = a[b], side = x[b];
    ROLLED for (int at = team.lane; at < n * n; at += team.width) {
      const int row = at % n, column = at / n;
      if (row < column + unit_diagonal) continue;
      l(row, column) = conjugate ? conj(given(row, column)) : given(row, column);
    }
    barrier();
    ROLLED for (i64 start = first; start < first + share; start += spread.across) {
      const i64 j = start + spread.column;
      const bool mine = i < n && j < min(x.columns, first + share) && team.stores(group, items);
      T rest = mine ? side(i, j) : T(0);
      ROLLED for (int k = 0; k < n; ++k) {
        if (i == k && !unit_diagonal) rest = rest / l(k, k);
        const T known = warp_shuffle(rest, lane_index() - i + k);
        if (i > k && i < n) rest = multiply_add(-l(i, k), known, rest);
      }
      if (mine) side(i, j) = rest;
    }
    barrier();
  }
})"};

namespace {

Tensor upside_down(const Tensor& x) {
  return with_matrix_axes(x, {height(x), width(x)}, {-row_stride(x), column_stride(x)},
                          (height(x) - 1) * row_stride(x));
}

void substitute_small(Gpu& gpu, const Tensor& a, Triangle triangle, const Tensor& x) {
  const int64_t n = height(a), down = power_of_two_from(n), count = count_of(a);
  const int64_t share = std::min(width(x), 4 * kBlockThreads / down);
  const int64_t items = count * ceil_div(width(x), share);
  const Teams teams =
      teams_for(gpu, items, down * ceil_div(share, 4), down * share, panel_bytes(type_of(a), n, n));
  // An upper triangle, read backwards along both axes, is a lower one.
  gpu.launch({kSubstitution, type_of(a)}, teams.grid, items, teams.width, share,
             matrices_of(triangle.lower ? a : turned(upside_down(turned(upside_down(a))))),
             matrices_of(triangle.lower ? x : upside_down(x)), triangle.unit_diagonal,
             triangle.conjugate);
}

}  // namespace

void substitute(Gpu& gpu, const Tensor& a, Triangle triangle, const Tensor& x) {
  if (node(x).count == 0) return;
  const int64_t n = height(a);
  if (n <= kLeastWarp) return substitute_small(gpu, a, triangle, x);
  const int64_t known = ceil_div(n, 2 * kLeastWarp) * kLeastWarp, rest = n - known;
  const int64_t known_at = triangle.lower ? 0 : rest, rest_at = triangle.lower ? known : 0;
  const Tensor solved = submatrix(x, known_at, 0, known, width(x));
  const Tensor open = submatrix(x, rest_at, 0, rest, width(x));
  substitute(gpu, submatrix(a, known_at, known_at, known, known), triangle, solved);
  multiply_into(gpu, {submatrix(a, rest_at, known_at, rest, known), triangle.conjugate}, {solved},
                open, -1, 1);
  substitute(gpu, submatrix(a, rest_at, rest_at, rest, rest), triangle, open);
}

}  // namespace matrices

void GpuBackend::solve_triangular(const Tensor& a, const Tensor& b, bool lower, bool unit_diagonal,
                                  const Tensor& x) const {
  using namespace matrices;
  if (node(x).count == 0) return;
  const Band band = lower ? Band::lower(unit_diagonal) : Band::upper(unit_diagonal);
  // A spoiled matrix gets a right side of NaN, and no step can turn that into a number.
  transfer(gpu_, b, x, {.sizes = sizes_of(gpu_, a, band)});
  substitute(gpu_, a, {.lower = lower, .unit_diagonal = unit_diagonal}, x);
}

void GpuBackend::lu_solve(const Tensor& packed, const Tensor& rows, const Tensor& b, bool adjoint,
                          const Tensor& x) const {
  using namespace matrices;
  if (node(x).count == 0) return;
  const Tensor sizes = sizes_of(gpu_, packed);
  if (!adjoint) {
    transfer(gpu_, b, x, {.rows = rows, .sizes = sizes});
    substitute(gpu_, packed, {.lower = true, .unit_diagonal = true}, x);
    return substitute(gpu_, packed, {.lower = false}, x);
  }
  const Tensor y = allocate(dims(x), type_of(x));
  transfer(gpu_, b, y, {.sizes = sizes});
  substitute(gpu_, turned(packed), {.lower = true, .conjugate = true}, y);
  substitute(gpu_, turned(packed), {.lower = false, .unit_diagonal = true, .conjugate = true}, y);
  transfer(gpu_, y, x, {.rows = rows, .scatters_rows = true});
}

}  // namespace cotan::detail::gpu
