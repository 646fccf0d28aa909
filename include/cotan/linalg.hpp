// Dense linear algebra: factorisations, eigenvalues, linear systems, matrix functions and norms.
//
// A matrix is the last two axes of a tensor. Any axes before those are a batch, written "..." in
// the shapes below, and the batches of several operands broadcast. Matrices may be real or complex,
// and integers are converted to f64. a^H is the conjugate transpose of a, and (a + a^H) / 2 is its
// Hermitian part, which for a real matrix is its symmetric part.
//
// A function raises ShapeError if an operand has too few axes, is not square where it must be, or
// does not fit the others. NaN or inf in a matrix gives NaN in that matrix's results.
// docs/derivatives.md says what happens to derivatives at singular matrices and repeated
// eigenvalues.
#pragma once

#include <concepts>
#include <functional>
#include <optional>

#include "cotan/tensor.hpp"
#include "cotan/tree.hpp"

#pragma GCC visibility push(default)

namespace cotan::detail {
/// A bool that knows whether the caller gave it, or left it at its default of true.
struct TrueByDefault {
  constexpr TrueByDefault() = default;
  constexpr TrueByDefault(bool choice) : value(choice), given(true) {}
  constexpr operator bool() const { return value; }
  bool value = true, given = false;
};
}  // namespace cotan::detail

namespace cotan::linalg {

// ---- Factorisations

/// The result of lu for a matrix of shape [..., m, n], where k = min(m, n). p is a permutation
/// matrix [..., m, m], l is lower triangular [..., m, k] with ones on its diagonal, and u is upper
/// triangular [..., k, n].
struct [[nodiscard]] Lu {
  Tensor p, l, u;
};
COTAN_TREE(Lu, p, l, u)
/// Factors a as the product p l u, by Gaussian elimination with row exchanges. The matrix may be
/// rectangular or singular. As in LAPACK, each pivot is the first entry of its column with the
/// largest |re| + |im|. To solve systems, use solve() or lu_factor().
Lu lu(const Tensor& a);

/// The result of lu with full pivoting. It has the factors of Lu, and a permutation matrix q of
/// shape [..., n, n].
struct [[nodiscard]] FullPivotLu {
  Tensor p, l, u, q;
};
COTAN_TREE(FullPivotLu, p, l, u, q)
/// Pass `full_pivoting` to lu to exchange columns as well as rows.
inline constexpr struct FullPivoting {
} full_pivoting;
/// Factors a as the product p l u q, taking the largest remaining entry as each pivot.
FullPivotLu lu(const Tensor& a, FullPivoting tag);

/// The LU factors of a square matrix, in the compact form that lu_solve takes.
struct [[nodiscard]] PackedLu {
  /// Both factors, in the shape [..., n, n]: u on and above the diagonal, and l below it. The
  /// diagonal of l is all ones, and is not stored.
  Tensor lu;
  /// The order of the rows, as i64 of shape [..., n]. Row `rows[i]` of a is row i of the product
  /// of l and u.
  Tensor rows;
};
COTAN_TREE(PackedLu, lu, rows)
/// Factors a matrix of shape [..., n, n] once, for any number of calls of lu_solve(). A singular
/// matrix raises no error until then.
PackedLu lu_factor(const Tensor& a);

/// Returns the lower triangular l for which l l^H is the Hermitian part of a. Both have the shape
/// [..., n, n]. Raises NumericError unless that part is positive definite.
///
///     const Tensor l = linalg::cholesky(tensor({{4, 2}, {2, 10}}));  // [[2 0] [1 3]]
Tensor cholesky(const Tensor& a);

/// The result of qr: q has orthonormal columns, and r is upper triangular.
struct [[nodiscard]] Qr {
  Tensor q, r;
};
COTAN_TREE(Qr, q, r)
/// The options of qr.
struct QrOptions {
  /// Makes q square, of shape [..., m, m], and gives r the shape of a.
  bool full = false;
};
/// Factors a as the product q r. For a of shape [..., m, n] and k = min(m, n), q has the shape
/// [..., m, k] and r has [..., k, n]. The diagonal of r is real and not negative.
Qr qr(const Tensor& a, QrOptions options = {});

// ---- Spectra

/// The options of svd, eigh and eig.
struct SpectralOptions {
  /// Keeps the derivatives of the vectors finite where two values are equal or nearly so. Those
  /// derivatives divide by the gap g between two values. With a broadening e > 0, they use
  /// g / (g² + (e scale)²) in place of 1 / g, where scale is the largest value. A negative
  /// broadening raises NumericError.
  double broadening = 0;
  /// Makes svd return square u and vh, of the shapes [..., m, m] and [..., n, n].
  bool full = false;
};

/// The result of svd: the left singular vectors as the columns of u, the singular values s, and the
/// conjugates of the right singular vectors as the rows of vh.
struct [[nodiscard]] Svd {
  Tensor u, s, vh;
};
COTAN_TREE(Svd, u, s, vh)

/// Returns the singular value decomposition a = u diag(s) vh. For a of shape [..., m, n] and
/// k = min(m, n), u has the shape [..., m, k], s has [..., k], and vh has [..., k, n]. s is real,
/// and in descending order.
///
///     const auto [u, s, vh] = linalg::svd(tensor({{0, 2}, {3, 0}}));  // s is [3 2]
///     const Tensor again = matmul(u * s, vh);                         // [[0 2] [3 0]]
///
/// The vectors of equal singular values have no derivative. Forward mode gives NaN for them, and
/// reverse mode raises NumericError if the result depends on them.
Svd svd(const Tensor& a, SpectralOptions options = {});
/// Returns only the singular values, in descending order and in the shape [..., min(m, n)].
Tensor svdvals(const Tensor& a);

/// The options of svd_truncated. Set `rank`, `tolerance` or both; the one that keeps fewer values
/// decides.
struct TruncationOptions {
  /// The largest number of singular values to keep.
  std::optional<detail::Whole<std::int64_t>> rank = {};
  /// Keeps the fewest values for which ‖a - u diag(s) vh‖ <= tolerance ‖a‖ holds for every matrix
  /// of the batch, in the Frobenius norm.
  std::optional<double> tolerance = {};
  double broadening = 0;  ///< See SpectralOptions.
};
/// The result of svd_truncated. If r values are kept, u has the shape [..., m, r], s has [..., r],
/// and vh has [..., r, n].
struct [[nodiscard]] TruncatedSvd {
  Tensor u, s, vh;
  /// The sum of the squares of the dropped singular values, for each matrix.
  Tensor discarded_weight;
};
COTAN_TREE(TruncatedSvd, u, s, vh, discarded_weight)

/// Returns the largest singular values of a with their vectors, and drops the rest. The derivative
/// is exact: it includes the effect of the dropped part on the vectors that are kept.
///
/// Raises ShapeError if neither a rank nor a tolerance is given, or if the rank is negative. A
/// negative tolerance raises NumericError.
TruncatedSvd svd_truncated(const Tensor& a, const TruncationOptions& options);

/// The result of eigh and eig. `values` has the shape [..., n], and `vectors` has [..., n, n].
/// Column i of `vectors` belongs to value i, and has length 1 except in a generalised problem.
struct [[nodiscard]] Eigensystem {
  Tensor values, vectors;
};
COTAN_TREE(Eigensystem, values, vectors)

/// Returns the eigenvalues and eigenvectors of the Hermitian part of a, which has the shape
/// [..., n, n]. The values are real, and in ascending order.
///
///     const auto [values, vectors] = linalg::eigh(tensor({{2, 1}, {1, 2}}));  // values is [1 3]
///
/// The vectors of equal eigenvalues have no derivative. Forward mode gives NaN for them, and
/// reverse mode raises NumericError if the result depends on them. funmh() and sqrtmh() avoid this.
Eigensystem eigh(const Tensor& a, SpectralOptions options = {});
/// Returns only the eigenvalues that eigh gives, in the shape [..., n].
Tensor eigvalsh(const Tensor& a);
/// Solves the generalised eigenproblem a v = λ b v for the Hermitian parts of a and b, which have
/// the shape [..., n, n]. The values are in ascending order, and each vector is scaled so that
/// v^H b v = 1. Raises NumericError unless b is positive definite.
Eigensystem eigh(const Tensor& a, const Tensor& b, SpectralOptions options);
/// Solves the generalised eigenproblem with the default options. It is a template only so that the
/// braces in `eigh(a, {})` are read as options.
template <std::same_as<Tensor> T>
Eigensystem eigh(const Tensor& a, const T& b) {
  return eigh(a, b, SpectralOptions{});
}
/// Returns the eigenvalues and right eigenvectors of any matrix of shape [..., n, n]. Both are
/// always complex. The values are in ascending order of their real parts, and then of their
/// imaginary parts.
Eigensystem eig(const Tensor& a, SpectralOptions options = {});
/// Returns only the eigenvalues that eig gives, in the shape [..., n].
Tensor eigvals(const Tensor& a);

// ---- Determinants, inverses and systems

/// The result of slogdet. The determinant is `sign * exp(logabsdet)`.
struct [[nodiscard]] Slogdet {
  Tensor sign, logabsdet;
};
COTAN_TREE(Slogdet, sign, logabsdet)

/// Returns the sign of the determinant of a, and the logarithm of its absolute value. Use it where
/// the determinant itself would overflow or underflow.
///
/// For a of shape [..., n, n], both have the shape of the batch. The sign of a complex determinant
/// is a complex number of modulus 1. A singular matrix gives 0 and -inf.
Slogdet slogdet(const Tensor& a);
/// Returns the determinant of each matrix in a, which has the shape [..., n, n]. Its derivatives
/// are exact at singular matrices too.
Tensor det(const Tensor& a);

/// Returns the inverse of each matrix in a, which has the shape [..., n, n]. Raises NumericError if
/// one is singular, as solve() does.
Tensor inv(const Tensor& a);

/// Solves the linear system a x = b for x, by LU factorisation.
///
/// a has the shape [..., n, n]. b is either one vector [n], which gives x the shape [..., n], or a
/// matrix [..., n, k] of right-hand sides, which gives [..., n, k]. A b of two or more axes is
/// always a matrix, so give a batch of vectors the shape [..., n, 1].
///
///     const Tensor x = linalg::solve(tensor({{2, 1}, {1, 3}}), tensor({4, 7}));  // [1 2]
///
/// Raises NumericError if a is singular, which here means that a pivot is exactly zero. A matrix
/// that is nearly singular raises no error: measure that with cond().
Tensor solve(const Tensor& a, const Tensor& b);

/// The options of solve_triangular.
struct TriangularOptions {
  /// Solves a x = b if true, and x a = b if false.
  bool left = true;
  /// Whether to read the lower triangle of a or the upper one. This refers to a as it is given,
  /// before any transpose.
  detail::TrueByDefault lower = {};
  /// Solves with the transpose of a, without conjugating it.
  bool transpose = false;
  /// Takes the diagonal of a to be all ones, whatever it holds.
  bool unit_diagonal = false;
};

/// Solves a x = b for a triangular a of shape [..., n, n], by substitution. b and x have the shapes
/// that they have in solve().
///
/// If you set `lower` to true or false, only that triangle of a is read. If you leave it unset, a
/// must be lower triangular, and an entry above the diagonal that is not zero raises NumericError.
/// A zero on the diagonal raises it too.
///
///     const Tensor u = tensor({{1, 1}, {0, 2}});
///     const Tensor x = linalg::solve_triangular(u, tensor({3, 4}), {.lower = false});  // [1 2]
Tensor solve_triangular(const Tensor& a, const Tensor& b, TriangularOptions options = {});

/// The options of lu_solve. Setting both solves with the conjugate transpose of a.
struct LuSolveOptions {
  bool transpose = false;  ///< Solves with the transpose of a.
  bool conjugate = false;  ///< Solves with the complex conjugate of a.
};
/// Solves a x = b from the result of `lu_factor(a)`, in O(n²) time for each right-hand side. b and
/// x have the shapes that they have in solve(). Raises NumericError if a is singular.
Tensor lu_solve(const PackedLu& factors, const Tensor& b, LuSolveOptions options = {});

/// Solves a x = b for a tridiagonal a, in O(n) time for each right-hand side.
///
/// `diagonal` has the shape [..., n]. `lower` and `upper` are the diagonals below and above it, and
/// have the shape [..., n - 1]. b and x have the shapes that they have in solve(). Rows are
/// exchanged as in solve(), so the diagonal need not dominate. Raises NumericError if a is
/// singular.
Tensor solve_tridiagonal(const Tensor& lower, const Tensor& diagonal, const Tensor& upper,
                         const Tensor& b);

/// The options of pinv and lstsq.
struct RankOptions {
  /// Singular values up to `rtol` times the largest one count as zero. The default is max(m, n)
  /// times the dtype's epsilon. A negative value raises NumericError.
  std::optional<double> rtol = {};
};
/// Returns the Moore-Penrose pseudo-inverse. For a of shape [..., m, n], it has the shape
/// [..., n, m]. Its derivative assumes that the rank stays the same.
Tensor pinv(const Tensor& a, RankOptions options = {});

/// Returns the x that minimises ‖a x - b‖. If several do, it returns the one of least norm.
///
/// a has the shape [..., m, n]. b is one vector [m] or a matrix [..., m, k], and x then has the
/// shape [..., n] or [..., n, k].
///
///     const Tensor a = tensor({{1, 0}, {1, 1}, {1, 2}});
///     const Tensor line = linalg::lstsq(a, tensor({1, 3, 5}));  // [1 2]
Tensor lstsq(const Tensor& a, const Tensor& b, RankOptions options = {});

// ---- Matrix equations
//
// These take cubic time. An equation counts as singular if it is so to within rounding. Operands
// that are not on the CPU raise UnsupportedError.

/// Solves Sylvester's equation a x + x b = q for x. a has the shape [..., m, m], b has [..., n, n],
/// and q and x have [..., m, n]. Raises NumericError if a and -b share an eigenvalue, which makes
/// the equation singular. It runs only on the CPU.
Tensor solve_sylvester(const Tensor& a, const Tensor& b, const Tensor& q);
/// Solves a x + x a^H = q for x, where all three have the shape [..., n, n]. For the steady
/// covariance of the system dy/dt = a y driven by noise of covariance w, pass -w as q. Raises
/// NumericError if the equation is singular. It runs only on the CPU.
Tensor solve_continuous_lyapunov(const Tensor& a, const Tensor& q);
/// Solves a x a^H - x + q = 0 for x, where all three have the shape [..., n, n]. Raises
/// NumericError if the equation is singular. It runs only on the CPU.
Tensor solve_discrete_lyapunov(const Tensor& a, const Tensor& q);

// ---- Matrix functions

/// Returns the matrix exponential of each matrix in a, which has the shape [..., n, n]. For the
/// exponential of each element, use exp().
///
///     const Tensor e = linalg::expm(tensor({{0, 1}, {0, 0}}));  // [[1 1] [0 1]]
Tensor expm(const Tensor& a);

/// Returns the principal logarithm of each matrix in a, which has the shape [..., n, n]. That is
/// the logarithm whose eigenvalues have imaginary parts in (-π, π]. Its derivatives of every order
/// are exact, even at repeated and defective eigenvalues.
///
/// Raises NumericError if a is singular, or if it is real and has a negative eigenvalue; in that
/// case, convert it to a complex dtype first. Raises UnsupportedError unless a is on the CPU.
Tensor logm(const Tensor& a);
/// Returns the principal square root of each matrix, which equals expm(logm(a) / 2). The shapes,
/// derivatives and errors are those of logm().
Tensor sqrtm(const Tensor& a);
/// Returns each square matrix in a raised to the power n. The power 0 gives the identity. A
/// negative power uses the inverse, and so raises NumericError for a singular matrix.
Tensor matrix_power(const Tensor& a, detail::Whole<int> n);

// The next four functions have exact derivatives even where eigenvalues or singular values repeat.
// The same formulas written with eigh or svd have none there.

/// Applies a function to the eigenvalues of a Hermitian matrix of shape [..., n, n]. If eigh gives
/// the values w and the vectors v, the result is v diag(elementwise(w)) v^H.
///
///     const auto f = [](const Tensor& w) { return 1 / w; };
///     const Tensor inverse = linalg::funmh(tensor({{2, 0}, {0, 2}}), f);  // [[0.5 0] [0 0.5]]
///
/// Where eigenvalues repeat, only the first derivative is available. Raises ShapeError if the
/// function changes the shape of its argument.
Tensor funmh(const Tensor& hermitian, const std::function<Tensor(const Tensor&)>& elementwise);
/// Returns the Hermitian square root of a positive semidefinite matrix of shape [..., n, n]. Raises
/// NumericError if an eigenvalue is negative by more than rounding. At a singular matrix it has no
/// derivative.
Tensor sqrtmh(const Tensor& positive_definite);
/// Returns the unitary factor of the polar decomposition, which is the product u vh from svd(). It
/// has the shape of a, which may be rectangular.
Tensor polar(const Tensor& a);
/// Returns the matrix of at most the given rank that is nearest to a, in the shape of a. It has no
/// derivative if the last singular value that is kept equals the first that is dropped. Raises
/// ShapeError if the rank is negative.
Tensor low_rank(const Tensor& a, detail::Whole<std::int64_t> rank);

// ---- Norms

/// The options of norm.
struct NormOptions {
  /// The order of the norm: any real number, or ±INFINITY for the largest or smallest modulus. The
  /// order 0 counts the elements that are not zero. NaN raises NumericError.
  double p = 2;
  /// The axes to reduce. By default, all are reduced.
  std::optional<Axes> axes = {};
  /// Keeps each reduced axis with length 1.
  bool keepdims = false;
};

/// Returns the vector norm of x, by default the Euclidean one. x may have any shape, and its
/// elements along the reduced axes count as one vector. The result is real, and overflows only if
/// the norm itself does.
///
///     const Tensor length = linalg::norm(tensor({3, 4}));                                // 5
///     const Tensor rows = linalg::norm(tensor({{1, -2}, {3, 4}}), {.p = 1, .axes = 1});  // [3 7]
Tensor norm(const Tensor& x, const NormOptions& options = {});

/// The kinds of norm that matrix_norm and cond compute.
enum class MatrixNorm : std::uint8_t {
  frobenius,       ///< the root of the sum of the squared moduli
  nuclear,         ///< the sum of the singular values
  spectral,        ///< the largest singular value; NumPy's 2
  one,             ///< the largest sum of the moduli in a column
  infinity,        ///< the largest sum of the moduli in a row
  minus_one,       ///< the smallest sum of the moduli in a column
  minus_two,       ///< the smallest singular value
  minus_infinity,  ///< the smallest sum of the moduli in a row
};
/// Returns the norm of each matrix in a, which has the shape [..., m, n]. The result is real, and
/// has the shape of the batch.
Tensor matrix_norm(const Tensor& a, MatrixNorm kind);
/// Returns the condition number of each matrix in a: its norm times the norm of its inverse, or inf
/// if it has no inverse. For the kinds `spectral` and `minus_two` that is a ratio of singular
/// values, and a need not be square. Raises ShapeError for an empty matrix.
Tensor cond(const Tensor& a, MatrixNorm kind = MatrixNorm::spectral);

}  // namespace cotan::linalg

#pragma GCC visibility pop
