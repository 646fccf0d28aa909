// Cholesky's factorisation: in shared memory, and by halves where the matrix does not fit there.

#include "devices/gpu/backend.hpp"
#include "devices/gpu/matrices/families.hpp"
#include "devices/gpu/matrices/libraries.hpp"
#include "devices/gpu/matrices/solvers.hpp"
#include "devices/gpu/matrices/teams.hpp"
#include "devices/gpu/matrices/transfer.hpp"

namespace cotan::detail::gpu {
namespace matrices {

// a is the block that starts at row `offset` of a matrix, whose earlier failure stands.
constexpr Family kCholesky{
    .name = "cholesky", .dtypes = kInexact, .helpers = {kTeamText, kPanelText}, .text = R"(
KERNEL(i64 count, i64 width, View<T> a, i64 offset, i32* failures) {
  const Team team(width);
  const int n = int(a.rows);
  const Spread spread(team, n);
  const Panel w = shared_panel(team.index, n, n);
  ROLLED FOR_BLOCKS(group, team.groups(count)) {
    const i64 b = team.item(group, count);
    copy_panel(team, panel_of(a[b]), w, n, n);
    barrier();
    i32 failed_at = 0;
    ROLLED for (int k = 0; k < n; ++k) {
      const R square = real(w(k, k)), pivot = sqrt(square);
      if (!(square > 0) && failed_at == 0) failed_at = i32(offset) + k + 1;
      FOR_LANES(i, k + 1, n) w(i, k) = w(i, k) / pivot;
      barrier();
      if (team.lane == 0) w(k, k) = T(pivot);
      ROLLED for (int j = k + 1 + spread.column; j < n; j += spread.across) {
        const T factor = -conj(w(j, k));
        ROLLED for (int i = j + spread.row; i < n; i += spread.down)
          w(i, j) = multiply_add(w(i, k), factor, w(i, j));
      }
      barrier();
    }
    if (team.stores(group, count)) {
      copy_panel(team, w, panel_of(a[b]), n, n);
      if (team.lane == 0 && (offset == 0 || failures[b] == 0)) failures[b] = failed_at;
    }
    barrier();
  }
})"};

// A finite matrix can overflow on the way, and make a pivot NaN. A library need not notice that, so
// the first pivot of l that is not positive becomes the failure, unless the library's is earlier.
constexpr Family kPivotCheck{.name = "pivot_check", .dtypes = kInexact, .text = R"(
KERNEL(i64 count, View<T> l, i32* failures) {
  FOR_BLOCKS(b, count) {
    const i32 reported = failures[b], finished = reported > 0 ? reported - 1 : i32(l.rows);
    i32 first = finished;
    FOR_THREADS(k, finished) {
      if (!(real(l[b](k, k)) > 0)) first = min(first, i32(k));
    }
    first = block_reduce(first, [](i32 x, i32 y) { return min(x, y); });
    if (thread_index() == 0 && first < finished) failures[b] = first + 1;
  }
})"};

namespace {

void factorise(Gpu& gpu, const Tensor& a, int64_t offset, const Tensor& failures) {
  const int64_t n = height(a), count = count_of(a), bytes = panel_bytes(type_of(a), n, n);
  if (fits_in_shared_memory(bytes)) {
    const Teams teams = teams_for(gpu, count, n, n * n, bytes);
    return gpu.launch({kCholesky, type_of(a)}, teams.grid, count, teams.width, matrices_of(a),
                      offset, failures);
  }
  const int64_t cut = first_half(n);
  const Tensor top = submatrix(a, 0, 0, cut, cut), below = submatrix(a, cut, 0, n - cut, cut);
  factorise(gpu, top, offset, failures);
  substitute(gpu, top, {.lower = true, .conjugate = true}, turned(below));
  multiply_into(gpu, {below}, adjoint_of(below), corner_from(a, cut, cut), -1, 1);
  factorise(gpu, corner_from(a, cut, cut), offset + cut, failures);
}

}  // namespace
}  // namespace matrices

void GpuBackend::cholesky(const Tensor& a, const Tensor& l, const Tensor& failed_at) const {
  using namespace matrices;
  if (count_of(a) == 0) return;
  const Tensor sizes = sizes_of(gpu_, a), failures = for_each_matrix(gpu_, a, {}, DType::i32);
  const Tensor work = transferred(
      gpu_, a, {.band = Band::lower(), .hermitian_part = true, .sizes = sizes, .cleans = true});
  if (Libraries* libraries = libraries_for(gpu_, a)) {
    libraries->cholesky(work, failures);
    gpu_.launch({kPivotCheck, type_of(a)}, {.blocks = count_of(a)}, count_of(a), matrices_of(work),
                failures);
  } else {
    factorise(gpu_, work, 0, failures);
  }
  transfer(gpu_, work, l, {.band = Band::lower(), .sizes = sizes, .failures = failures});
  convert(failures, failed_at);
}

}  // namespace cotan::detail::gpu
