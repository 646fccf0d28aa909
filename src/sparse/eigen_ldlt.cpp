// Eigen's simplicial L D Lᴴ, which is given the pattern's analysis in place of making its own.

#include <numeric>

#include "sparse/private_eigen.hpp"
#include "sparse/substitution.hpp"
// After the header that renames Eigen.
#include <Eigen/SparseCholesky>

namespace cotan::detail {
namespace {

// An analysis: the upper triangle of the reordered matrix, by columns.
struct UpperTriangle {
  explicit UpperTriangle(const Pattern& of) : starts(of.height() + 1) {
    const std::vector<int>& step_of = of.analysis<SymmetricElimination>().step_of;
    std::vector<int> column_at(step_of.size());
    for (int j = 0; j < std::ssize(step_of); ++j) column_at[step_of[j]] = j;
    for (const int j : column_at) {
      for (int64_t k = of.starts()[j]; k < of.starts()[j + 1]; ++k) {
        if (step_of[of.columns()[k]] > step_of[j]) continue;
        rows.push_back(step_of[of.columns()[k]]);
        mirrors.push_back(static_cast<int>(k));
      }
      starts[step_of[j] + 1] = static_cast<int>(rows.size());
    }
  }
  std::vector<int> starts, rows;
  std::vector<int> mirrors;  ///< for each entry, the pattern's entry across the diagonal
};

template <class T>
EigenSparse<T> upper_triangle_of(MatrixView<T> a) {
  const auto& triangle = a.pattern.template analysis<UpperTriangle>();
  const IndexSpan across = a.pattern.template analysis<Transposition>().sources.span();
  EigenSparse<T> upper(a.size(), a.size());
  upper.resizeNonZeros(std::ssize(triangle.rows));
  std::ranges::copy(triangle.starts, upper.outerIndexPtr());
  std::ranges::copy(triangle.rows, upper.innerIndexPtr());
  std::ranges::transform(triangle.mirrors, upper.valuePtr(), [&](int k) {
    return 0.5 * a.values[across[k]] + 0.5 * conjugated(a.values[k]);
  });
  return upper;
}

template <class T>
class EigenLdlt final
    : public Ldlt<T>,
      public Eigen::SimplicialLDLT<EigenSparse<T>, Eigen::Upper, Eigen::NaturalOrdering<int>> {
 public:
  EigenLdlt(MatrixView<T> a, const EliminationTree& elimination) {
    const int64_t n = a.size();
    EigenSparse<T>& l = this->m_matrix;
    l.resize(n, n);
    std::partial_sum(elimination.below.begin(), elimination.below.end(), l.outerIndexPtr() + 1);
    l.resizeNonZeros(l.outerIndexPtr()[n]);
    this->m_parent = Eigen::Map<const Eigen::VectorXi>(elimination.parent.data(), n);
    this->m_analysisIsOk = true;
#if EIGEN_MAJOR_VERSION >= 5
    this->m_workSpace.resize(3 * n);
    this->template factorize_preordered<true, false>(upper_triangle_of(a));
#else
    this->m_nonZerosPerCol.resize(n);
    this->template factorize_preordered<true>(upper_triangle_of(a));
#endif

    Ldlt<T>& parts = *this;
    parts.step_of = elimination.step_of;
    parts.starts = {l.outerIndexPtr(), l.outerIndexPtr() + n + 1};
    parts.rows = {l.innerIndexPtr(), l.innerIndexPtr() + l.nonZeros()};
    parts.lower = {l.valuePtr(), l.valuePtr() + l.nonZeros()};
    parts.pivots = {this->m_diag.data(), this->m_diag.data() + n};
  }

  bool has_factors() const { return this->m_info == Eigen::Success; }

  void solve_in_place(std::span<T> x, bool /*of_adjoint*/) const override {
    const int64_t n = std::ssize(x);
    EigenVector<T> y(n);
    for (int64_t i = 0; i < n; ++i) y[this->step_of[i]] = x[i];
    this->matrixL().solveInPlace(y);
    for (int64_t i = 0; i < n; ++i) y[i] /= std::real(this->pivots[i]);
    this->matrixU().solveInPlace(y);
    for (int64_t i = 0; i < n; ++i) x[i] = y[this->step_of[i]];
  }
  double bytes() const override {
    return static_cast<double>((this->lower.size() + this->pivots.size()) *
                               (sizeof(T) + sizeof(int)));
  }
};

}  // namespace

template <class T>
std::unique_ptr<const Ldlt<T>> eigen_ldlt(std::string_view caller, MatrixView<T> a) {
  const auto& elimination = a.pattern.template analysis<SymmetricElimination>();
  require_room(caller, elimination, sizeof(T) + sizeof(int));
  auto ldlt = std::make_unique<const EigenLdlt<T>>(a, elimination);
  if (!ldlt->has_factors()) return nullptr;
  return ldlt;
}

template std::unique_ptr<const Ldlt<double>> eigen_ldlt(std::string_view, MatrixView<double>);
template std::unique_ptr<const Ldlt<Complex128>> eigen_ldlt(std::string_view,
                                                            MatrixView<Complex128>);

}  // namespace cotan::detail
