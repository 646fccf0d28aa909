// The spellings in which the targets of generated code differ.
#pragma once

#include <optional>
#include <string>

#include "cotan/dtype.hpp"

namespace cotan::detail::codegen {

/// The shape of every vector in one function. A bool is a mask: an integer of all ones or zeros.
struct Lanes {
  int count;
  DType mask;
};

class Dialect {
 public:
  /// How many doubles a vector holds.
  virtual int lanes() const = 0;
  /// Defines i64, i32, f64, f32 and u8, their vectors such as f64x4, and the qualifiers ENTRY and
  /// HELPER.
  virtual std::string prelude() const = 0;
  /// A vector's lanes, each converted as by a C cast.
  virtual std::string converted(const std::string& vector, const std::string& type) const = 0;
  /// Nothing if the target has no instruction for it.
  virtual std::optional<std::string> square_root(DType dtype, int lanes) const = 0;

 protected:
  ~Dialect() = default;
};

/// C with GCC's vector extensions, which Clang has too.
const Dialect& cpu_dialect(bool has_avx2);

}  // namespace cotan::detail::codegen
