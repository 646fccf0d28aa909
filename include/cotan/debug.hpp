// A tool for finding the op that first made a NaN.
#pragma once

#pragma GCC visibility push(default)

namespace cotan {

/// While this object lives, every op on this thread is checked. The first one that makes a NaN or
/// an infinity from finite operands raises a NumericError that names it. Derivatives are checked as
/// well as values. Compiled functions run one op at a time meanwhile, so that they are checked too.
///
///     try {
///       const FiniteCheckScope check;
///       const Tensor y = log(tensor({1, -1}));
///     } catch (const NumericError& error) {
///       std::cerr << error.what() << '\n';  // names log
///     }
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
