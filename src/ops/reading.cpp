// Reading a tensor's values into C++.

#include "ad/level.hpp"
#include "ops/conversion.hpp"
#include "ops/support.hpp"

namespace cotan {

using namespace detail;

void Tensor::require_one_element(const char* reader) const {
  if (size() != 1)
    fail<ShapeError>(reader, " needs one element, but the shape is ", shape(),
                     "; reduce it (sum, all, any) or index it");
}

std::size_t Tensor::readable_size(std::size_t element_bytes) const {
  // Beyond any address space: a broadcast can be far larger than its memory.
  constexpr std::size_t kMostBytes = std::size_t{1} << 47;
  const auto count = static_cast<std::size_t>(size());
  if (count > kMostBytes / element_bytes)
    fail<MemoryError>("to_vector: a tensor ", spec(*this), " does not fit in memory");
  return count;
}

void Tensor::read(void* destination, DType dtype) const {
  const Tensor& value = readable(size() == 1 ? "item" : "to_vector", *this);
  const Node& from = node(value);
  if (is_complex(from.dtype) && !is_complex(dtype)) {
    fail<DTypeError>("reading a ", from.dtype, " tensor as ", dtype,
                     " would drop its imaginary part; read std::complex<double>, or real(x)");
  }
  if (from.count == 0) return;
  find_backend(from.device, dtype)
      ->download(from.dtype == dtype && from.dense ? value : dense_conversion(value, dtype),
                 destination);
}

const void* Tensor::elements(DType dtype) const {
  const Node& from = node(readable("span", *this));
  if (from.dtype != dtype)
    fail<DTypeError>("span: the tensor is ", from.dtype, ", not ", dtype,
                     "; use astype or to_vector");
  if (from.device != Device::cpu())
    fail<UnsupportedError>("span: the tensor is on ", from.device, "; use to(Device::cpu())");
  if (!from.dense)
    fail<ShapeError>("span: the tensor is a strided view; use contiguous(x) or to_vector");
  return from.data;
}

Tensor::operator bool() const {
  require_one_element("a condition");
  return decide(astype(DType::boolean)) != 0;
}

}  // namespace cotan
