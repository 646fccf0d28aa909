// The library's half of Eigen's eigensolvers and SVDs on Reals. real_eigensolvers.hpp has the other
// half.
//
// Each function takes a matrix of Reals and its decomposition in constants, as Eigen computed it on
// doubles. It replaces those constants with Reals that have the right derivatives.
// src/transforms/real/spectra.cpp explains how. T is Real or std::complex<Real>.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

#include "cotan/real.hpp"

#pragma GCC visibility push(default)

namespace cotan::detail {

/// A matrix that is stored column by column.
template <class T>
struct Columns {
  Columns(std::int64_t row_count, std::int64_t column_count)
      : rows(row_count), cols(column_count), entries(static_cast<std::size_t>(rows * cols)) {}

  T& operator()(std::int64_t i, std::int64_t j = 0) { return entries.data()[j * rows + i]; }
  const T& operator()(std::int64_t i, std::int64_t j = 0) const {
    return entries.data()[j * rows + i];
  }

  std::int64_t rows, cols;
  std::vector<T> entries;
};

/// For a Hermitian n x n matrix, its n x 1 eigenvalues and its n x n eigenvectors.
template <class T>
void refine_hermitian(const Columns<T>& a, Columns<Real>& values, Columns<T>& vectors);

/// The same for any square matrix. If it is real, conjugate eigenvalues must be neighbours.
void refine_general(const Columns<std::complex<Real>>& a, bool is_real,
                    Columns<std::complex<Real>>& values, Columns<std::complex<Real>>& vectors);

/// For an m x n matrix and its thin SVD. With `full_u` or `full_v`, that factor becomes square.
template <class T>
void refine_svd(const Columns<T>& a, Columns<T>& u, Columns<Real>& values, Columns<T>& v,
                bool full_u, bool full_v);

/// The square root of a Hermitian matrix, or the inverse of that root, from its decomposition.
template <class T>
Columns<T> hermitian_root(const Columns<T>& a, const Columns<Real>& values,
                          const Columns<T>& vectors, bool inverse);

/// The shortest x that minimises |a x - b|, for a matrix a of full rank.
template <class T>
Columns<T> solve_full_rank(const Columns<T>& a, const Columns<T>& b);

}  // namespace cotan::detail

#pragma GCC visibility pop
