// An op's attributes: what it needs besides its operands. Inline, comparable and hashable.
#pragma once

#include <string>

#include "core/dims.hpp"
#include "core/shared.hpp"

namespace cotan::detail {

/// A large attribute, such as a sub-program or a user's rules. Compared by identity.
class AttrObject : public Shared {
 public:
  virtual std::string describe() const = 0;
};

/// Each op says what it keeps in which field.
struct Attrs {
  int64_t mode = 0;
  Dims axes = {};
  Shape shape = {};
  Dims starts = {};
  Dims steps = {};
  double real = 0;
  Ref<const AttrObject> object = {};

  bool operator==(const Attrs&) const = default;

  template <class T>
  const T& object_as() const {
    return static_cast<const T&>(*object);
  }
};

extern const Attrs kNoAttrs;

}  // namespace cotan::detail
