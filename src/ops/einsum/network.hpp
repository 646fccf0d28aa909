// From subscripts and shapes to a checked network.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/dims.hpp"
#include "cotan/einsum.hpp"

namespace cotan::detail {

/// Labels as the user wrote them: code points if there is text, and integers otherwise.
struct Subscripts {
  EinsumLabels labels;
  std::string_view text = {};
  bool is_text = false;
};
/// ShapeError, pointing at the character, if the text is malformed.
Subscripts parse_subscripts(std::string_view text);
std::string label_name(const Subscripts& subscripts, int label);
/// Two lines for an error message: the text, and a mark under item `item` of term `term`. The
/// output is the last term. Empty for integer labels.
std::string point_at(const Subscripts& subscripts, int term, int item);

using Labels = std::vector<int>;

/// Labels count from 0 here, and every axis of an ellipsis has its own.
struct Network {
  std::vector<Labels> inputs;
  Labels output;
  std::vector<int64_t> extents;  ///< after broadcasting
  std::vector<std::string> names;
  std::string_view separator;  ///< between the names of a term

  std::string spell(const Labels& labels) const;
};
/// ShapeError, pointing at the label, if the shapes do not fit.
Network bind_shapes(const Subscripts& subscripts, std::span<const Shape> shapes);

}  // namespace cotan::detail
