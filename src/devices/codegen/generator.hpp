// Kernel descriptions as one file of C-family source. Only numbers and fixed words reach it.
#pragma once

#include <map>

#include "devices/codegen/dialect.hpp"
#include "ir/kernel.hpp"

namespace cotan::detail::codegen {

/// A loop kernel's function does one block: a multiple of kBlockStep consecutive points, up to
/// kBlock, with a pointer to dense elements for each stream.
inline constexpr int64_t kBlock = 512, kBlockStep = 8;
/// The room for one block; a line over 4 KB, so that neighbours fall into different cache sets.
inline constexpr int64_t kBlockBytes = 8 * kBlock + 64;

/// A generated function: `int k0(i64 count, char* const* places, char* local, const Map* table)`.
/// It returns whether it failed.
struct Symbol {
  std::string name;
  int64_t local_bytes = 0;
};

class Generator {
 public:
  explicit Generator(const Dialect& dialect);

  /// Kernels with the same code share a function.
  Symbol add(const LoopKernel& kernel);
  Symbol add(const Routine& routine);

  int lanes() const { return dialect_.lanes(); }
  const std::string& source() const { return source_; }

 private:
  /// In the code, @ stands for the function's name.
  std::string define(std::string code);

  const Dialect& dialect_;
  std::string source_;
  std::map<std::string, std::string> functions_;
};

}  // namespace cotan::detail::codegen
