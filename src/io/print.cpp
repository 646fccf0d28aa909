// Tensors as text, laid out as NumPy prints them.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "ad/level.hpp"
#include "devices/backend.hpp"

namespace cotan::detail {
namespace {

constexpr int64_t kAbridgeAbove = 1000;
constexpr int64_t kEdgeItems = 3;
/// Cutting each axis is not enough where there are many short ones.
constexpr int64_t kMostEntries = 10'000;
constexpr std::size_t kLineWidth = 80;
constexpr int kMultiprecisionDigits = 50;

/// Writes the entries of a plain tensor in host memory.
class EntryWriter {
 public:
  /// With no stream to take a format from, a number gets the digits that read back exactly.
  EntryWriter(const Tensor& x, const std::ostream* format) : x_(x), format_(format) {}

  std::string at(int64_t offset) const {
    if (!is_complex(x_.dtype())) return part(offset);
    const std::string im = part(2 * offset + 1);
    return part(2 * offset) + (im[0] == '-' || im[0] == '+' ? "" : "+") + im + 'j';
  }

 private:
  std::string part(int64_t offset) const {
    switch (real_dtype(x_.dtype())) {
      case DType::boolean: return data_of<bool>(x_)[offset] ? "true" : "false";
      case DType::i32: return std::to_string(data_of<std::int32_t>(x_)[offset]);
      case DType::i64: return std::to_string(data_of<int64_t>(x_)[offset]);
      case DType::f32: return number(data_of<float>(x_)[offset]);
      case DType::f64: return number(data_of<double>(x_)[offset]);
      default: {
        const auto digits = format_ == nullptr ? kMultiprecisionDigits : format_->precision();
        return multiprecision_to_text(
            x_, offset, static_cast<int>(std::clamp<int64_t>(digits, 1, kMultiprecisionDigits)));
      }
    }
  }

  template <class T>
  std::string number(T value) const {
    if (std::isnan(value)) return "nan";  // its sign means nothing
    if (format_ == nullptr) {
      char digits[32];
      return {digits, std::to_chars(digits, std::end(digits), value).ptr};
    }
    return written_by([&](std::ostream& out) {
      out.flags(format_->flags());
      out.precision(format_->precision());
      out << value;
    });
  }

  const Tensor& x_;
  const std::ostream* format_;
};

class Layout {
 public:
  Layout(const Tensor& x, const std::ostream* format) : x_(node(x)), writer_(x, format) {
    // The first pass finds the width of the columns.
    write(0, 0);
    out_.clear();
    entries_ = 0;
    write(0, 0);
  }
  std::string result() && { return std::move(out_); }

 private:
  void write(std::size_t axis, int64_t offset) {
    if (axis == x_.shape.size()) {
      const std::string entry = writer_.at(offset);
      width_ = std::max(width_, entry.size());
      out_ += std::string(width_ - entry.size(), ' ') + entry;
      ++entries_;
      return;
    }
    const int64_t extent = x_.shape[axis];
    const bool abridged = x_.count > kAbridgeAbove && extent > 2 * kEdgeItems;
    out_ += '[';
    for (int64_t i = 0; i < extent; ++i) {
      if (i > 0) separate(axis);
      if (entries_ == kMostEntries) {
        out_ += "...";
        break;
      }
      if (abridged && i == kEdgeItems) {
        out_ += "...";
        separate(axis);
        i = extent - kEdgeItems;
      }
      write(axis + 1, offset + i * x_.strides[axis]);
    }
    out_ += ']';
  }

  void separate(std::size_t axis) {
    const std::size_t axes_below = x_.shape.size() - axis - 1;
    if (axes_below == 0) {
      const std::size_t column = out_.size() - (out_.rfind('\n') + 1);
      if (column + 1 + width_ + x_.shape.size() <= kLineWidth) {
        out_ += ' ';
        return;
      }
    }
    out_.append(std::max<std::size_t>(axes_below, 1), '\n').append(axis + 1, ' ');
  }

  const Node& x_;
  EntryWriter writer_;
  std::size_t width_ = 0;
  int64_t entries_ = 0;
  std::string out_;
};

std::string printed(const Tensor& x, const std::ostream* format) {
  if (!x.defined()) return "<undefined tensor>";
  const Tensor* inside = &x;
  bool batched = false;
  for (; !is_plain(*inside); inside = &node(*inside).inner) {
    const Level::Kind kind = level_of(*inside)->kind;
    if (kind == Level::Kind::trace) return text("<traced ", spec(x), '>');
    batched |= kind == Level::Kind::batch;
  }
  const std::string note = batched ? text("<batched ", spec(x), ", one for each of>\n") : "";
  if (inside->size() == 0)
    return rank(*inside) == 1 ? note + "[]" : text(note, "[] of shape ", dims(*inside));
  const Tensor on_host = inside->to(Device::cpu());
  return note + Layout(on_host, format).result();
}

}  // namespace
}  // namespace cotan::detail

namespace cotan {

COTAN_EXPORT std::ostream& operator<<(std::ostream& out, const Tensor& x) {
  return out << detail::printed(x, &out);
}

std::string detail::exact_text(const Tensor& x) { return detail::printed(x, nullptr); }

}  // namespace cotan
