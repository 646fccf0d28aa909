// QR by Householder reflections I - tau v v^H, in LAPACK's layout: v[0] is 1, and the rest of v
// lies below the diagonal.

#include <algorithm>

#include "devices/gpu/backend.hpp"
#include "devices/gpu/matrices/families.hpp"
#include "devices/gpu/matrices/libraries.hpp"
#include "devices/gpu/matrices/solvers.hpp"
#include "devices/gpu/matrices/teams.hpp"
#include "devices/gpu/matrices/transfer.hpp"

namespace cotan::detail::gpu {
namespace matrices {
namespace {

// Lane `lane` of `lanes` owns the rows of that remainder, whichever reflection it is. So a column
// can meet one reflection after another with no barrier.
constexpr std::string_view kReflectText = R"(
DEVICE void reflect(const T* v, i64 k, i64 rows, T tau, T* y, int lane, int lanes, bool mine) {
  const i64 first = k + ((lane - k) & (lanes - 1)), end = mine ? rows : 0;
  T overlap = T(0);
  ROLLED for (i64 i = first; i < end; i += lanes)
    overlap = i == k ? y[i] : multiply_add(conj(v[i]), y[i], overlap);
  const T factor = -tau * sum_among(lanes, overlap);
  ROLLED for (i64 i = first; i < end; i += lanes)
    y[i] = i == k ? y[i] + factor : multiply_add(v[i], factor, y[i]);
}
)";

}  // namespace

constexpr Family kHouseholder{.name = "householder",
                              .dtypes = kInexact,
                              .helpers = {kTeamText, kPanelText, kReflectText},
                              .text = R"(
KERNEL(i64 count, i64 width, i64 staged, View<T> a, View<T> taus) {
  const Team team(width);
  const i64 m = a.rows, n = a.columns;
  const Spread spread(team, m);
  ROLLED FOR_BLOCKS(group, team.groups(count)) {
    const i64 b = team.item(group, count);
    const bool stores = team.stores(group, count);
    const Panel given = panel_of(a[b]), w = staged ? shared_panel(team.index, m, n) : given;
    if (staged) copy_panel(team, given, w, int(m), int(n));
    barrier();
    ROLLED for (i64 k = 0; k < min(m, n); ++k) {
      R tail = 0, squares = 0;
      FOR_LANES(i, k + 1, m) tail = maximum(tail, magnitude(w(i, k)));
      tail = max_among(team.width, tail);
      // The column is scaled, so that its squares neither overflow nor vanish.
      const int exponent = exponent_of(maximum(tail, magnitude(w(k, k))));
      const T head = ldexp(w(k, k), -exponent);
      FOR_LANES(i, k + 1, m) squares += abs2(ldexp(w(i, k), -exponent));
      const R beta = -copysign(sqrt(sum_among(team.width, squares) + abs2(head)), R(real(head)));
      const bool needed = tail != 0 || imag(w(k, k)) != 0;
      const T tau = needed ? (beta - head) / beta : T(0);
      const T factor = needed ? T(1) / (head - beta) : T(0);
      FOR_LANES(i, k + 1, m) w(i, k) = ldexp(w(i, k), -exponent) * factor;
      barrier();
      if (team.lane == 0 && needed) w(k, k) = T(ldexp(beta, exponent));
      if (team.lane == 0 && stores) taus[b](k) = tau;
      ROLLED for (i64 start = k + 1; start < n; start += spread.across) {
        const i64 j = min(start + spread.column, n - 1);
        reflect(&w(0, k), k, m, conj(tau), &w(0, j), spread.row, spread.down,
                needed && j == start + spread.column);
      }
      barrier();
    }
    if (staged && stores) copy_panel(team, w, given, int(m), int(n));
    barrier();
  }
})"};

// A team takes one column of c through all the reflections.
constexpr Family kReflection{.name = "reflection",
                             .dtypes = kInexact,
                             .helpers = {kTeamText, kPanelText, kReflectText},
                             .text = R"(
KERNEL(i64 items, i64 width, View<T> v, View<T> taus, View<T> c, i64 adjoint) {
  const Team team(width);
  ROLLED FOR_BLOCKS(group, team.groups(items)) {
    const i64 item = team.item(group, items), b = item / c.columns;
    const Panel reflections = panel_of(v[b]);
    const Matrix<T> tau = taus[b];
    T* column = &c[b](0, item - b * c.columns);
    ROLLED for (i64 step = 0; step < taus.rows; ++step) {
      const i64 k = adjoint ? step : taus.rows - 1 - step;
      reflect(&reflections(0, k), k, c.rows, adjoint ? conj(tau(k)) : tau(k), column, team.lane,
              team.width, team.stores(group, items));
    }
  }
})"};

namespace {

/// Reflection i takes w[i] v[i] from c, where w[i] = tau[i] v[i]^H (c - all that the reflections
/// before it took). That is a triangular system for w, and the rest is matrix products.
void reflect_at_once(Gpu& gpu, const Tensor& packed, const Tensor& tau, const Tensor& c,
                     bool adjoint) {
  const int64_t k = width(tau);
  const Tensor v = transferred(gpu, packed, {.band = Band::lower(), .unit_diagonal = true});
  const Factor weighted{turned(transferred(gpu, v, {.conjugate = !adjoint, .factors = tau})),
                        adjoint};
  const Tensor overlaps = new_matrices(gpu, c, k, k), w = new_matrices(gpu, c, k, width(c));
  multiply_into(gpu, weighted, {v}, overlaps);
  multiply_into(gpu, weighted, {c}, w);
  substitute(gpu, overlaps, {.lower = adjoint, .unit_diagonal = true}, w);
  multiply_into(gpu, {v}, {w}, c, -1, 1);
}

/// c becomes q^H c; or else q c, for which it must start as the identity.
void reflect(Gpu& gpu, const Tensor& packed, const Tensor& tau, const Tensor& c, bool adjoint) {
  constexpr int64_t kShort = 64, kAtOnce = 64;
  const int64_t m = height(c), k = width(tau);
  if (m <= kShort) {
    const int64_t items = count_of(c) * width(c);
    const Teams teams = teams_for(gpu, items, ceil_div(m, 4), std::min(m, kLeastWarp));
    return gpu.launch({kReflection, type_of(c)}, teams.grid, items, teams.width,
                      matrices_of(packed), vectors_of(tau), matrices_of(c), adjoint);
  }
  for (int64_t step = 0, steps = ceil_div(k, kAtOnce); step < steps; ++step) {
    const int64_t first = (adjoint ? step : steps - 1 - step) * kAtOnce;
    const int64_t count = std::min(kAtOnce, k - first);
    reflect_at_once(gpu, submatrix(packed, first, first, m - first, count),
                    segment(tau, first, count), corner_from(c, first, adjoint ? 0 : first),
                    adjoint);
  }
}

void factorise(Gpu& gpu, const Tensor& a, const Tensor& tau) {
  const int64_t m = height(a), n = width(a), count = count_of(a);
  const int64_t bytes = panel_bytes(type_of(a), m, n);
  if (const bool staged = fits_in_shared_memory(bytes); staged || n <= kNarrowPanel) {
    const Teams teams = staged ? teams_for(gpu, count, m, m * n, bytes)
                               : teams_for(gpu, count, kBlockThreads, kBlockThreads);
    return gpu.launch({kHouseholder, type_of(a)}, teams.grid, count, teams.width, staged,
                      matrices_of(a), vectors_of(tau));
  }
  const int64_t cut = n > m ? m : first_half(n);
  const Tensor left = submatrix(a, 0, 0, m, cut), early = segment(tau, 0, cut);
  factorise(gpu, left, early);
  reflect(gpu, left, early, corner_from(a, 0, cut), true);
  if (cut < m) factorise(gpu, corner_from(a, cut, cut), segment(tau, cut, n - cut));
}

}  // namespace

void decompose_qr(Gpu& gpu, const Tensor& a, const Tensor& q, const Tensor& r, const Tensor& sizes,
                  int power) {
  const int64_t m = height(a), k = std::min(m, width(a));
  const Tensor tau = for_each_matrix(gpu, a, {k}, type_of(a));
  Libraries* libraries = libraries_for(gpu, a);
  libraries != nullptr ? libraries->qr(a, tau) : factorise(gpu, a, tau);
  // Columns of q and rows of r change their signs together, to make the diagonal positive.
  const Tensor diagonal = with_matrix_axes(a, {k}, {m + 1});
  if (r.defined()) {
    transfer(gpu, turned(a), turned(r),
             {.band = Band::lower(),
              .factors = diagonal,
              .signs_only = true,
              .sizes = sizes,
              .power = power});
  }
  if (!q.defined()) return;
  const Tensor basis = new_matrices(gpu, a, m, width(q));
  if (libraries != nullptr) transfer(gpu, a, submatrix(basis, 0, 0, m, k));
  if (libraries == nullptr || !libraries->form_q(basis, tau)) {
    transfer(gpu, {}, basis);
    reflect(gpu, a, tau, basis, false);
  }
  transfer(gpu, basis, q, {.factors = diagonal, .signs_only = true, .sizes = sizes});
}

}  // namespace matrices

void GpuBackend::qr(const Tensor& a, const Tensor& q, const Tensor& r) const {
  using namespace matrices;
  if (node(a).count == 0) return transfer(gpu_, {}, q);
  // Our kernel scales each column by itself; a library's norms might overflow.
  const int power = libraries_for(gpu_, a) != nullptr ? 1 : 0;
  const Tensor sizes = sizes_of(gpu_, a);
  decompose_qr(gpu_, transferred(gpu_, a, {.sizes = sizes, .cleans = true, .power = -power}), q, r,
               sizes, power);
}

}  // namespace cotan::detail::gpu
