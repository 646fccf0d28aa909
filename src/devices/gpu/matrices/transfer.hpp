// The way into and out of a factorisation. The conventions of devices/backend.hpp for NaN and scale
// are kept here, so that a solver, ours or a vendor's, meets only finite and moderate matrices.
#pragma once

#include <limits>

#include "devices/gpu/matrices/stack.hpp"

namespace cotan::detail::gpu::matrices {

/// The entries (i, j) with lowest <= j - i <= highest.
struct Band {
  static constexpr int64_t kAll = std::numeric_limits<int64_t>::max();
  static constexpr Band lower(bool strictly = false) { return {-kAll, strictly ? -1 : 0}; }
  static constexpr Band upper(bool strictly = false) { return {strictly ? 1 : 0, kAll}; }

  int64_t lowest = -kAll, highest = kAll;
};

/// For each matrix, the largest |re| or |im| in the band. It is not finite if some entry is not,
/// and such a matrix is called spoiled.
Tensor sizes_of(Gpu& gpu, const Tensor& a, Band band = {});
/// For each row, the largest |re| + |im|.
Tensor row_peaks(Gpu& gpu, const Tensor& a);

/// What happens to an entry on its way, in this order. Any tensor may be undefined.
struct Transfer {
  Tensor rows = {}, columns = {};  ///< i64 vectors: entry (i, j) comes from (rows[i], columns[j])
  bool scatters_rows = false;      ///< row i goes to rows[i] instead
  Band band = {};                  ///< outside it nothing is read, and entries are 0
  bool unit_diagonal = false;
  bool hermitian_part = false;
  bool conjugate = false;
  Tensor factors = {};      ///< vectors, with a factor for each of the first columns
  bool signs_only = false;  ///< only the sign of each factor's real part counts
  Tensor sizes = {};        ///< from sizes_of: a spoiled matrix becomes NaN
  bool cleans = false;      ///< it becomes the identity instead
  int power = 0;            ///< -1 brings the size to between 1 and 2, exactly, and 1 undoes that
  Tensor failures = {};     ///< i32: the matrix becomes NaN unless this is 0
};

/// An undefined `from` is the identity. It may be `to`, if no entry changes its place.
void transfer(Gpu& gpu, const Tensor& from, const Tensor& to, const Transfer& how = {});
/// Into new column-major matrices.
Tensor transferred(Gpu& gpu, const Tensor& from, const Transfer& how = {});

}  // namespace cotan::detail::gpu::matrices
