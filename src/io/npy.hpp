// One tensor as the bytes of a .npy file, which may be a member of an archive.
#pragma once

#include <string>
#include <string_view>

#include "cotan/tensor.hpp"
#include "io/byte_stream.hpp"

namespace cotan::detail {

/// On the CPU. FileError, with the cause but not the file's name.
Tensor read_npy(ByteStream& in);

/// Shares the memory of a contiguous tensor on the CPU.
class NpyImage {
 public:
  NpyImage(const char* caller, const Tensor& x);
  std::string_view header() const { return header_; }
  std::string_view data() const;

 private:
  std::string header_;
  Tensor data_;
};

}  // namespace cotan::detail
