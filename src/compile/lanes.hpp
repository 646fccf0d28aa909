// Arithmetic on lists of single elements, packed into vectors as it goes. Rearranging a small
// tensor only rearranges its list, and costs nothing until something is computed from it.
#pragma once

#include "compile/terms.hpp"

namespace cotan::detail {

/// A lane of a term; or, while `term` is -1, an element in memory.
struct Element {
  DType dtype;
  int term = -1, place = -1;
  int64_t position = 0;

  bool operator==(const Element&) const = default;
};
using Elements = std::vector<Element>;

Elements gathered(const Elements& x, const Dims& positions);

class LaneBuilder : public TermBuilder {
 public:
  explicit LaneBuilder(int lanes) : lanes_(lanes) {}

  Element element(int uniform_term) const { return {(*this)[uniform_term].dtype, uniform_term}; }
  /// The lists are equally long, or have one element.
  Elements apply(MapFn fn, const std::vector<Elements>& operands, DType result);
  Elements apply(MapFn fn, const Elements& a, const Elements& b) {
    return apply(fn, {a, b}, a[0].dtype);
  }
  Elements converted(const Elements& x, DType result);
  /// Joins the parts of `size` elements that x consists of, in pairs.
  Elements folded(MapFn fn, Elements x, std::size_t size);
  void fail_if(const Elements& bad);

  struct Assignment {
    int place;
    Elements values;
  };
  /// Reads all the values before it writes any.
  void assign(const std::vector<Assignment>& assignments);

 private:
  using Group = std::span<const Element>;
  std::vector<Group> groups_of(const Elements& x) const;
  int term_of(const Element& x);
  /// A term whose first lanes are these. Unless `exact`, the other lanes may hold anything.
  int pack(Group group, bool exact = false);
  void unpack(int term, std::size_t count, Elements& list) const;

  std::size_t lanes_;
};

}  // namespace cotan::detail
