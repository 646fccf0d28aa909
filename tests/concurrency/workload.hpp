// Work that touches all the state that threads share: plans, programs, pools and tables.
#pragma once

#include "support/expect.hpp"

namespace cotan::testing {

class Workload {
 public:
  static constexpr int kVariants = 4;

  Workload();
  /// Takes cotan's own locks, and does not enter OpenBLAS.
  Tensor with_caches(int variant) const;
  Tensor with_everything(int variant) const;

 private:
  Tensor weights_;
  Function compiled_, pullback_;
};

}  // namespace cotan::testing
