// Rewrites of a Program that keep its meaning.
#pragma once

#include <map>

#include "ir/program.hpp"

namespace cotan::detail {

/// Merges equal constants and equal instructions, and drops what no output or check needs.
Program optimized(Program program);

/// Programs with each op that is a formula replaced by the ops that it is written in.
class Expansions {
 public:
  /// The program must outlive this object.
  const Program& of(const Program& program);

 private:
  std::map<const Program*, Program> expanded_;
};

/// Whether two traces compute the same: the same instructions, on constants of equal values.
bool same_program(const Program& a, const Program& b);

}  // namespace cotan::detail
