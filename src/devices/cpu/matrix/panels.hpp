// The left operand of a product or solve, packed in the order in which the kernels read it (Goto
// and van de Geijn, "Anatomy of high-performance matrix multiplication", 2008).
#pragma once

#include "devices/host/dense_matrix.hpp"
#include "ir/band.hpp"

namespace cotan::detail::host {

/// A band of a matrix or of its conjugate, with zeros elsewhere.
template <class T>
struct Banded {
  Matrix<T> matrix;
  Band band = kWhole;
  bool conjugated = false;

  Banded adjoint() const { return {matrix.transposed(), band.transposed(), !conjugated}; }
  T operator()(int64_t i, int64_t j) const {
    if (!band.holds(i, j)) return T(0);
    return conjugated ? conjugate(matrix(i, j)) : matrix(i, j);
  }
};

/// The rows of one panel. With two vectors for each, they fill three quarters of 16 registers.
inline constexpr int64_t kPanelRows = 6;

/// A few rows, one column after another. Rows past the end are zero.
template <class T>
struct Panel {
  T* data;
  int64_t stored_from;
  /// The columns outside these are zero, and may not be stored.
  int64_t first, last;

  T* column(int64_t j) const { return data + (j - stored_from) * kPanelRows; }
};

template <class T>
class Panels {
 public:
  explicit Panels(const Banded<T>& a);

  int64_t count() const { return ceil_div(rows, kPanelRows); }
  const Panel<T>& operator[](int64_t i) const { return panels_[i]; }

  int64_t rows, columns;

 private:
  /// Sets the columns of each panel, and returns the number of entries.
  int64_t lay_out(Band band) const;

  Scratch<Panel<T>> panels_;
  int64_t size_;
  Scratch<T> entries_;
};

}  // namespace cotan::detail::host
