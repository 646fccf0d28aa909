#pragma once

#include <cstdint>

#include "cotan/detail/function_ref.hpp"

namespace cotan::detail {

/// A file, or a member of an archive, read from front to back. Its length is known, which bounds
/// what a header can make us allocate.
class ByteStream {
 public:
  /// Gives exactly `count` bytes, or a FileError.
  using Source = FunctionRef<void(char* bytes, std::int64_t count)>;
  ByteStream(Source source, std::int64_t size) : source_(source), remaining_(size) {}

  std::int64_t remaining() const { return remaining_; }
  /// At most remaining().
  void read(char* bytes, std::int64_t count) {
    source_(bytes, count);
    remaining_ -= count;
  }

 private:
  Source source_;
  std::int64_t remaining_;
};

}  // namespace cotan::detail
