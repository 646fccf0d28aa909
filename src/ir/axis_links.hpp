// How an axis passes through an instruction, so that the work can be cut along it.
#pragma once

#include <vector>

#include "ir/attrs.hpp"

namespace cotan::detail {

/// A part of the result along its axis needs only the same part of each operand along its own.
struct AxisLink {
  static constexpr int kNone = -1;
  SmallVector<int, 3> operands;  ///< kNone for one that is needed whole
  int result;                    ///< kNone if the parts' results add up
};

/// The attribute of a contraction, which says so itself.
class LinkedAxes : public AttrObject {
 public:
  virtual std::vector<AxisLink> links() const = 0;
  /// The attributes for a part of that extent.
  virtual Attrs narrowed(const AxisLink& link, int64_t extent) const = 0;
};

}  // namespace cotan::detail
