#include "devices/gpu/matrices/transfer.hpp"

#include <algorithm>

#include "devices/gpu/matrices/families.hpp"
#include "devices/gpu/matrices/teams.hpp"

namespace cotan::detail::gpu::matrices {

// A team finds the largest in one of the `parts` of a matrix, taken row by row.
constexpr Family kSurvey{
    .name = "survey", .dtypes = kInexact, .helpers = {kTeamText, kPanelText}, .text = R"(
KERNEL(i64 items, i64 parts, i64 width, View<T> a, i64 lowest, i64 highest, i64 adds_parts,
       R* out) {
  const Team team(width);
  const i64 entries = a.rows * a.columns, share = (entries + parts - 1) / parts;
  ROLLED FOR_BLOCKS(group, team.groups(items)) {
    const i64 item = team.item(group, items), first = item % parts * share;
    const Matrix<T> x = a[item / parts];
    R largest = 0;
    FOR_LANES(at, first, min(entries, first + share)) {
      const i64 i = at / a.columns, j = at - i * a.columns;
      if (j - i < lowest || j - i > highest) continue;
      largest = maximum(largest, adds_parts ? abs1(x(i, j)) : magnitude(x(i, j)));
    }
    largest = max_among(team.width, largest);
    if (team.lane == 0 && team.stores(group, items)) out[item] = largest;
  }
})"};

constexpr Family kTransfer{
    .name = "transfer", .dtypes = kInexact, .helpers = {kTeamText, kPanelText}, .text = R"(
struct Options {
  i64 lowest, highest, power;
  bool down_columns, scatters_rows, unit_diagonal, hermitian_part, conjugate, signs_only, cleans;
};

KERNEL(i64 count, Options how, View<T> from, View<T> to, View<i64> rows, View<i64> columns,
       View<T> factors, const R* sizes, const i32* failures) {
  const i64 entries = to.rows * to.columns, inner = how.down_columns ? to.rows : to.columns;
  ROLLED FOR_GRID(at, count * entries) {
    const i64 b = at / entries, within = at - b * entries;
    i64 i = within / inner, j = within - i * inner;
    if (how.down_columns) swap(i, j);
    i64 row = rows.data ? rows[b](i) : i;
    if (how.scatters_rows) swap(i, row);
    const i64 column = columns.data ? columns[b](j) : j;

    T x = T(0);
    if (!from.data || (how.unit_diagonal && row == column)) {
      x = T(row == column ? 1 : 0);
    } else if (column - row >= how.lowest && column - row <= how.highest) {
      const Matrix<T> source = from[b];
      x = source(row, column);
      if (how.hermitian_part) {
        const T mirrored = conj(source(column, row));
        if (x != mirrored) x = x * R(0.5) + mirrored * R(0.5);
      }
    }
    if (how.conjugate) x = conj(x);
    if (factors.data && j < factors.rows) {
      const T factor = factors[b](j);
      // Adding zero turns -0 into 0.
      x = (how.signs_only ? x * R(real(factor) < 0 ? -1 : 1) : x * factor) + T(0);
    }
    const R size = sizes ? sizes[b] : R(1);
    if (how.power != 0) x = ldexp(x, int(how.power) * exponent_of(size));
    if (!isfinite(size)) x = how.cleans ? T(i == j ? 1 : 0) : nan<T>();
    if (failures && failures[b] != 0) x = nan<T>();
    to[b](i, j) = x;
  }
})"};

namespace {

Tensor survey(Gpu& gpu, const Tensor& a, Band band, bool adds_parts) {
  if (runs_down_columns(a))
    return survey(gpu, turned(a), {-band.highest, -band.lowest}, adds_parts);
  constexpr int64_t kShare = 16 * kBlockThreads;
  const int64_t entries = height(a) * width(a);
  const int64_t parts = std::clamp<int64_t>(entries / kShare, 1, kShare);
  const Tensor out =
      for_each_matrix(gpu, a, parts == 1 ? Shape() : Shape{parts}, real_dtype(type_of(a)));
  const int64_t items = node(out).count;
  const Teams teams = teams_for(gpu, items, entries / 4, entries);
  gpu.launch({kSurvey, type_of(a)}, teams.grid, items, parts, teams.width, matrices_of(a),
             band.lowest, band.highest, adds_parts, out);
  return parts == 1 ? out : survey(gpu, as_rows(out), {}, false);
}

}  // namespace

Tensor sizes_of(Gpu& gpu, const Tensor& a, Band band) { return survey(gpu, a, band, false); }

Tensor row_peaks(Gpu& gpu, const Tensor& a) { return survey(gpu, as_rows(a), {}, true); }

void transfer(Gpu& gpu, const Tensor& from, const Tensor& to, const Transfer& how) {
  if (node(to).count == 0) return;
  const struct {
    int64_t lowest, highest, power;
    bool down_columns, scatters_rows, unit_diagonal, hermitian_part, conjugate, signs_only, cleans;
  } options{how.band.lowest,   how.band.highest,  how.power,          runs_down_columns(to),
            how.scatters_rows, how.unit_diagonal, how.hermitian_part, how.conjugate,
            how.signs_only,    how.cleans};
  gpu.launch({kTransfer, type_of(to)}, grid_for(node(to).count), count_of(to),
             Argument(&options, sizeof options), matrices_of(from), matrices_of(to),
             vectors_of(how.rows), vectors_of(how.columns), vectors_of(how.factors), how.sizes,
             how.failures);
}

Tensor transferred(Gpu& gpu, const Tensor& from, const Transfer& how) {
  Tensor to = new_matrices(gpu, from, height(from), width(from));
  transfer(gpu, from, to, how);
  return to;
}

}  // namespace cotan::detail::gpu::matrices
