#include "devices/cpu/matrix/panels.hpp"

#include "devices/host/threads.hpp"

namespace cotan::detail::host {
namespace {

template <class T>
void pack_panel(const Banded<T>& a, int64_t top, Panel<T>& panel) {
  const int64_t height = std::min(kPanelRows, a.matrix.rows - top);
  const int64_t row_stride = a.matrix.row_stride;
  // Between these columns, the band holds every row.
  const int64_t from = std::clamp(top + kPanelRows - 1 + a.band.lowest, panel.first, panel.last);
  const int64_t to =
      height < kPanelRows ? from : std::clamp(top + a.band.highest + 1, from, panel.last);
  const auto pack_edge = [&](int64_t first, int64_t last) {
    for (int64_t j = first; j < last; ++j) {
      for (int64_t i = 0; i < kPanelRows; ++i)
        panel.column(j)[i] = i < height ? a(top + i, j) : T(0);
    }
  };
  pack_edge(panel.first, from);
  const T* column = &a.matrix(top, from);
  for (T *at = panel.column(from), *end = panel.column(to); at != end; at += kPanelRows) {
#pragma GCC unroll 6
    for (int64_t i = 0; i < kPanelRows; ++i) at[i] = column[i * row_stride];
    column += a.matrix.column_stride;
  }
  if (a.conjugated) conjugate_all(panel.column(from), (to - from) * kPanelRows);
  pack_edge(to, panel.last);

  const auto is_zero = [&](int64_t j) {
    return std::all_of(panel.column(j), panel.column(j + 1), [](const T& x) { return x == T(0); });
  };
  while (panel.first < panel.last && is_zero(panel.first)) ++panel.first;
  while (panel.first < panel.last && is_zero(panel.last - 1)) --panel.last;
}

}  // namespace

template <class T>
Panels<T>::Panels(const Banded<T>& a)
    : rows(a.matrix.rows),
      columns(a.matrix.columns),
      panels_(count()),
      size_(lay_out(a.band)),
      entries_(size_) {
  T* next = entries_.data();
  for (int64_t p = 0; p < count(); ++p) {
    panels_[p].data = next;
    next = panels_[p].column(panels_[p].last);
  }
  const double work = 2 * static_cast<double>(size_) / static_cast<double>(count() + 1);
  parallel_for(count(), work, [&](int64_t first, int64_t last) {
    for (int64_t p = first; p < last; ++p) pack_panel(a, p * kPanelRows, panels_[p]);
  });
}

template <class T>
int64_t Panels<T>::lay_out(Band band) const {
  int64_t size = 0;
  for (int64_t p = 0; p < count(); ++p) {
    const int64_t first = std::clamp<int64_t>(p * kPanelRows + band.lowest, 0, columns);
    const int64_t last = std::clamp((p + 1) * kPanelRows + band.highest, first, columns);
    panels_[p] = {nullptr, first, first, last};
    size += (last - first) * kPanelRows;
  }
  return size;
}

template class Panels<float>;
template class Panels<double>;
template class Panels<std::complex<float>>;
template class Panels<std::complex<double>>;

}  // namespace cotan::detail::host
