// The dtype and the device in which operands meet.

#include "ops/support.hpp"

namespace cotan::detail {
namespace {

int kind_of(DType type) {
  if (is_inexact(type)) return is_complex(type) ? 3 : 2;
  return is_integer(type) ? 1 : 0;
}

}  // namespace

DType common_dtype(Inputs operands) {
  DType strong = DType::boolean, weak = DType::boolean;
  for (const Tensor& x : operands) {
    DType& side = spec(x).weak ? weak : strong;
    side = promote_types(side, spec(x).dtype);
  }
  if (kind_of(weak) <= kind_of(strong)) return strong;
  return is_inexact(strong) ? complex_dtype(strong) : weak;
}

Device common_device(std::string_view caller, Inputs operands) {
  const Spec* first = nullptr;
  for (const Tensor& x : operands) {
    if (spec(x).weak) continue;
    if (first == nullptr) first = &spec(x);
    if (first->device != spec(x).device) {
      fail<UnsupportedError>(caller, ": the operands are on ", first->device, " and ",
                             spec(x).device, "; move one with to()");
    }
  }
  return first == nullptr ? Device::cpu() : first->device;
}

TensorList converted(std::string_view caller, Inputs operands, DType dtype) {
  const Device device = common_device(caller, operands);
  TensorList results;
  for (const Tensor& x : operands) {
    const Spec& given = spec(x);
    if (given.weak && given.dtype == DType::i64 && dtype == DType::i32 && is_plain(x) &&
        !std::in_range<std::int32_t>(x.item<int64_t>())) {
      fail<DTypeError>(caller, ": ", x.item<int64_t>(),
                       " does not fit i32; convert the tensor with astype(DType::i64)");
    }
    results.push_back(given.dtype == dtype ? x : x.astype(dtype));
    if (given.device != device) results.back() = results.back().to(device);
  }
  return results;
}

void require_dtype(std::string_view caller, DTypeSet accepted, DType dtype) {
  if (accepted.contains(dtype)) return;
  std::string names;
  for (int i = 0; i < kDTypeCount; ++i) {
    if (accepted.contains(static_cast<DType>(i)))
      names += text(names.empty() ? "" : ", ", static_cast<DType>(i));
  }
  fail<DTypeError>(caller, " does not take ", dtype, "; it takes ", names);
}

}  // namespace cotan::detail
