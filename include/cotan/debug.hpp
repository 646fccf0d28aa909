// Finding where a NaN comes from.
#pragma once

#pragma GCC visibility push(default)

namespace cotan {

/// While it lives, the first op on this thread to make a NaN or inf from finite operands, in a
/// value or in a derivative, raises a NumericError that names it. Compiled functions run eagerly.
class FiniteCheckScope {
 public:
  [[nodiscard]] FiniteCheckScope();
  FiniteCheckScope(const FiniteCheckScope&) = delete;
  FiniteCheckScope& operator=(const FiniteCheckScope&) = delete;
  ~FiniteCheckScope();

 private:
  bool outer_;
};

}  // namespace cotan

#pragma GCC visibility pop
