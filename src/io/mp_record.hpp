// mp numbers as entries of a NumPy structured array. Files hold this format, so it never changes
// (docs/files.md); another would get another field name, and this one would still be read.
#pragma once

#include <string_view>

#include "cotan/tensor.hpp"
#include "io/byte_stream.hpp"

namespace cotan::detail {

inline constexpr std::string_view kMpRecordDescr =
    "[('nearest', '<f8'), ('exponent', '<i8'), ('cotan_mp_v1', '|u1', (24,))]";
inline constexpr int kMpRecordBytes = 40;

/// A tensor whose memory is the records of a dense mp or cmp tensor.
Tensor mp_records(const Tensor& x);
/// Fills a fresh mp or cmp tensor.
void read_mp_records(ByteStream& in, const Tensor& x);

}  // namespace cotan::detail
