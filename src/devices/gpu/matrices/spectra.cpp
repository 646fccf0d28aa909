// eigh, eig and svd: the conventions of order and phase, around Jacobi's method or a library.

#include <algorithm>

#include "cotan/svd_driver.hpp"
#include "devices/gpu/backend.hpp"
#include "devices/gpu/matrices/families.hpp"
#include "devices/gpu/matrices/libraries.hpp"
#include "devices/gpu/matrices/solvers.hpp"
#include "devices/gpu/matrices/teams.hpp"
#include "devices/gpu/matrices/transfer.hpp"

namespace cotan::detail::gpu {
namespace matrices {

// A thread counts the values that come before its own, which is little beside the decomposition.
constexpr Family kRanking{.name = "ranking", .dtypes = kInexact, .helpers = {kTeamText}, .text = R"(
// A failed iteration may leave NaN, and the order must be a permutation even then.
DEVICE R key(R x) { return isnan(x) ? infinity<R>() : x; }

KERNEL(i64 count, i64 n, const T* values, i64 descending, i64* order) {
  const R sign = descending ? -1 : 1;
  ROLLED FOR_GRID(at, count * n) {
    const i64 first = at - at % n;
    const R re = key(sign * real(values[at])), im = key(imag(values[at]));
    i64 place = first;
    ROLLED for (i64 other = first; other < first + n; ++other) {
      const R x = key(sign * real(values[other])), y = key(imag(values[other]));
      place += x != re ? x < re : y != im ? y < im : other < at;
    }
    order[place] = at - first;
  }
})"};

// A team turns a column so that its first entry of largest modulus is positive, and notes the phase
// that this entry had.
constexpr Family kPhases{.name = "phases", .dtypes = kInexact, .helpers = {kTeamText}, .text = R"(
struct Lead {
  i64 row;
  T value;
};

KERNEL(i64 items, i64 width, View<T> vectors, T* phases) {
  const Team team(width);
  ROLLED FOR_BLOCKS(group, team.groups(items)) {
    const i64 item = team.item(group, items), j = item % vectors.columns;
    const i64 rows = team.stores(group, items) ? vectors.rows : 0;
    const Matrix<T> x = vectors[item / vectors.columns];
    R largest = 0;
    FOR_LANES(i, 0, rows) largest = maximum(largest, abs2(x(i, j)));
    const R tied = max_among(team.width, largest) * R(is_same<R, f32> ? 1 - 0x1p-18 : 1 - 0x1p-40);
    Lead lead{vectors.rows, T(1)};
    FOR_LANES(i, 0, min(rows, lead.row)) {
      if (abs2(x(i, j)) >= tied) lead = {i, x(i, j)};
    }
    lead = reduce_among(team.width, lead, [](Lead a, Lead b) { return a.row < b.row ? a : b; });
    const R modulus = abs(lead.value);
    const T phase = lead.value / modulus;
    FOR_LANES(i, 0, rows) x(i, j) = i == lead.row ? T(modulus) : x(i, j) * conj(phase) + T(0);
    if (phases && team.lane == 0 && rows > 0) phases[item] = phase;
  }
})"};

// From the real columns of Libraries::eig to complex ones. All are dense and column-major.
constexpr Family kConjugatePairs{
    .name = "conjugate_pairs", .dtypes = kComplexes, .helpers = {kTeamText}, .text = R"(
KERNEL(i64 count, i64 n, const T* values, const R* parts, T* vectors) {
  ROLLED FOR_GRID(at, count * n * n) {
    const i64 j = at / n % n;
    const R side = values[at / n].im;
    vectors[at] = side > 0 && j + 1 < n ? T(parts[at], parts[at + n])
                  : side < 0 && j > 0   ? T(parts[at - n], -parts[at])
                                        : T(parts[at]);
  }
})"};

Tensor sorting_order(Gpu& gpu, const Tensor& values, bool descending) {
  Tensor order = gpu.allocate(dims(values), DType::i64);
  const int64_t entries = node(values).count, n = width(values);
  gpu.launch({kRanking, type_of(values)}, grid_for(entries), entries / n, n, values, descending,
             order);
  return order;
}

namespace {

void fix_phases(Gpu& gpu, const Tensor& vectors, const Tensor& phases = {}) {
  const int64_t items = count_of(vectors) * width(vectors), rows = height(vectors);
  const Teams teams = teams_for(gpu, items, ceil_div(rows, 4), rows);
  gpu.launch({kPhases, type_of(vectors)}, teams.grid, items, teams.width, matrices_of(vectors),
             phases);
}

void require_convergence(const GpuBackend& backend, const Tensor& failures,
                         std::string_view message) {
  const Tensor bad = backend.allocate(dims(failures), DType::boolean);
  backend.convert(failures, bad);
  backend.require_none(bad, {}, {Failure::Kind::numeric, message, true});
}

}  // namespace
}  // namespace matrices

void GpuBackend::eigh(const Tensor& a, const Tensor& values, const Tensor& vectors) const {
  using namespace matrices;
  if (node(a).count == 0) return;
  const Tensor sizes = sizes_of(gpu_, a), failures = for_each_matrix(gpu_, a, {}, DType::i32);
  const Tensor work =
      transferred(gpu_, a, {.hermitian_part = true, .sizes = sizes, .cleans = true, .power = -1});
  if (Libraries* libraries = libraries_for(gpu_, a)) {
    libraries->eigh(work, values, vectors.defined(), failures);
  } else {
    jacobi_eigh(gpu_, work, values, vectors.defined() ? work : vectors, failures);
  }
  require_convergence(*this, failures, "eigh: the iteration did not converge");
  transfer(gpu_, as_rows(values), as_rows(values), {.sizes = sizes, .power = 1});
  if (!vectors.defined()) return;
  fix_phases(gpu_, work);
  transfer(gpu_, work, vectors, {.sizes = sizes});
}

void GpuBackend::eig(const Tensor& a, const Tensor& values, const Tensor& vectors) const {
  using namespace matrices;
  Libraries& libraries = required_libraries(gpu_, "eig", type_of(a));
  if (node(a).count == 0) return;
  const int64_t n = width(a);
  const Tensor sizes = sizes_of(gpu_, a), failures = for_each_matrix(gpu_, a, {}, DType::i32);
  const Tensor spectrum = allocate(dims(values), type_of(values));
  Tensor basis = vectors.defined() ? new_matrices(gpu_, a, n, n) : Tensor();
  libraries.eig(transferred(gpu_, a, {.sizes = sizes, .cleans = true, .power = -1}), spectrum,
                basis, failures);
  require_convergence(*this, failures, "eig: the iteration did not converge");
  const Tensor order = sorting_order(gpu_, spectrum);
  transfer(gpu_, as_rows(spectrum), as_rows(values),
           {.columns = order, .sizes = sizes, .power = 1});
  if (!vectors.defined()) return;
  if (!is_complex(type_of(a))) {
    const Tensor parts = std::exchange(basis, new_matrices(gpu_, vectors, n, n));
    gpu_.launch({kConjugatePairs, type_of(basis)}, grid_for(node(basis).count), count_of(a), n,
                spectrum, parts, basis);
  }
  fix_phases(gpu_, basis);
  transfer(gpu_, basis, vectors, {.columns = order, .sizes = sizes});
}

void GpuBackend::svd(const Tensor& a, const Tensor& u, const Tensor& s, const Tensor& vh) const {
  using namespace matrices;
  if (node(a).count == 0) return;
  const bool wide = height(a) < width(a), with_vectors = u.defined() || vh.defined();
  const Tensor sizes = sizes_of(gpu_, a), failures = for_each_matrix(gpu_, a, {}, DType::i32);
  // The adjoint of a wide matrix is tall, and has the same vectors on the other sides.
  const Tensor work = transferred(gpu_, wide ? turned(a) : a,
                                  {.conjugate = wide, .sizes = sizes, .cleans = true, .power = -1});
  const int64_t k = width(work);
  Tensor left = with_vectors ? new_matrices(gpu_, a, height(work), k) : Tensor();
  Tensor right = with_vectors ? new_matrices(gpu_, a, k, k) : Tensor();
  const bool chosen = linalg::svd_driver() != linalg::SvdDriver::automatic;
  if (Libraries* libraries = libraries_for(gpu_, a, chosen)) {
    libraries->svd(work, left, s, right, failures);
  } else {
    jacobi_svd(gpu_, work, left, s, right, failures);
  }
  require_convergence(*this, failures, "svd: the iteration did not converge");
  transfer(gpu_, as_rows(s), as_rows(s), {.sizes = sizes, .power = 1});
  if (!with_vectors) return;
  if (wide) std::swap(left, right);
  const Tensor phases = for_each_matrix(gpu_, a, {k}, type_of(a));
  fix_phases(gpu_, left, phases);
  if (u.defined()) transfer(gpu_, left, u, {.sizes = sizes});
  if (vh.defined())
    transfer(gpu_, right, turned(vh), {.conjugate = true, .factors = phases, .sizes = sizes});
}

}  // namespace cotan::detail::gpu
