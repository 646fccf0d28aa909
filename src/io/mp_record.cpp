#include "io/mp_record.hpp"

#include <cmath>

#include "core/node.hpp"
#include "devices/multiprecision/number.hpp"

namespace cotan::detail {
namespace {

using multiprecision::Mp;

/// The number is digits x 2^exponent, with the sign of `nearest`. Zeros, infinities and NaN have
/// no digits, and are `nearest` itself.
struct MpRecord {
  double nearest = 0;
  int64_t exponent = 0;
  std::array<std::uint64_t, 3> digits = {};
};
static_assert(sizeof(MpRecord) == kMpRecordBytes && std::endian::native == std::endian::little);

/// The place of the leading one among the digits, in version 1.
constexpr int kTopBit = 183;
static_assert(Mp::kDigits == kTopBit + 1, "convert version 1, and write a version 2");

MpRecord record_of(const Mp& x) {
  const double nearest = std::copysign(static_cast<double>(x), x.negative ? -1.0 : 1.0);
  return x.has_digits() ? MpRecord{nearest, x.exponent - kTopBit, x.digits} : MpRecord{nearest};
}

Mp number_of(const MpRecord& record) {
  Mp x = record.nearest;
  if (record.digits == MpRecord().digits) {
    if (!x.has_digits()) return x;
  } else if (record.digits[2] >> Mp::kLeadingBit == 1 && record.exponent > Mp::kZero - kTopBit &&
             record.exponent < Mp::kInfinite - kTopBit) {
    x.digits = record.digits;
    x.exponent = static_cast<std::int32_t>(record.exponent + kTopBit);
    return x;
  }
  fail<FileError>("it holds a damaged mp number");
}

int64_t real_count(const Tensor& x) { return x.size() * (is_complex(x.dtype()) ? 2 : 1); }

}  // namespace

Tensor mp_records(const Tensor& x) {
  const int64_t count = real_count(x);
  const Tensor records = allocate_on_host({count, kMpRecordBytes / 8}, DType::i64);
  for (int64_t i = 0; i < count; ++i) data_of<MpRecord>(records)[i] = record_of(data_of<Mp>(x)[i]);
  return records;
}

void read_mp_records(ByteStream& in, const Tensor& x) {
  const int64_t count = real_count(x);
  const Tensor records = allocate_on_host({count, kMpRecordBytes / 8}, DType::i64);
  in.read(data_of<char>(records), count * kMpRecordBytes);
  for (int64_t i = 0; i < count; ++i) data_of<Mp>(x)[i] = number_of(data_of<MpRecord>(records)[i]);
}

}  // namespace cotan::detail
