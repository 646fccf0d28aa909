#include "ops/einsum/network.hpp"

#include <algorithm>
#include <unordered_map>

#include "core/fail.hpp"

namespace cotan::detail {
namespace {

constexpr int kEllipsis = EinsumLabels::ellipsis;

class Binder {
 public:
  Binder(const Subscripts& subscripts, std::span<const Shape> shapes)
      : subscripts_(subscripts), shapes_(shapes) {}

  Network bind() && {
    const auto& terms = subscripts_.labels.inputs;
    if (shapes_.empty()) fail<ShapeError>("einsum: there must be at least one operand");
    if (terms.size() != shapes_.size()) {
      fail<ShapeError>("einsum: the subscripts describe ", terms.size(),
                       terms.size() == 1 ? " operand" : " operands", ", but got ", shapes_.size());
    }
    network_.separator = subscripts_.is_text ? "" : " ";
    for (int term = 0; term < length(terms); ++term) {
      ellipsis_rank_ = std::max(ellipsis_rank_, unnamed_axes(term));
    }
    for (int axis = 0; axis < ellipsis_rank_; ++axis) add_label(text("[", axis, "]"));
    for (int term = 0; term < length(terms); ++term) bind_operand(term);
    bind_output();
    return std::move(network_);
  }

 private:
  /// Where a label got its extent, and the last operand that had it.
  struct Source {
    int operand = -1, last_operand = -1;
    int64_t last_extent = 1;
  };

  bool has_ellipsis(const std::vector<int>& labels, int term) const {
    const auto first = std::ranges::find(labels, kEllipsis);
    if (first == labels.end()) return false;
    if (const auto second = std::find(first + 1, labels.end(), kEllipsis); second != labels.end()) {
      fail<ShapeError>("einsum: a term may have only one ellipsis",
                       point_at(subscripts_, term, static_cast<int>(second - labels.begin())));
    }
    return true;
  }

  int unnamed_axes(int term) const {
    const std::vector<int>& labels = subscripts_.labels.inputs[term];
    const bool open = has_ellipsis(labels, term);
    const int named = length(labels) - (open ? 1 : 0), axes = length(shapes_[term]);
    if (open ? named > axes : named != axes) {
      fail<ShapeError>("einsum: operand ", term, " has shape ", shapes_[term], ", but ", named,
                       named == 1 ? " label" : " labels",
                       point_at(subscripts_, term, std::min(axes, std::max(named - 1, 0))));
    }
    return axes - named;
  }

  int add_label(std::string name) {
    network_.names.push_back(std::move(name));
    network_.extents.push_back(1);
    sources_.emplace_back();
    return length(sources_) - 1;
  }

  void bind_operand(int term) {
    const std::vector<int>& written = subscripts_.labels.inputs[term];
    network_.inputs.emplace_back();
    for (int item = 0; item < length(written); ++item) {
      if (written[item] == kEllipsis) {
        for (int label = ellipsis_rank_ - unnamed_axes(term); label < ellipsis_rank_; ++label) {
          bind_axis(term, item, label);
        }
      } else {
        const auto [entry, is_new] = ids_.try_emplace(written[item]);
        if (is_new) entry->second = add_label(label_name(subscripts_, written[item]));
        bind_axis(term, item, entry->second);
      }
    }
  }

  void bind_axis(int term, int item, int label) {
    Labels& labels = network_.inputs[term];
    const int64_t extent = shapes_[term][labels.size()];
    labels.push_back(label);
    int64_t& known = network_.extents[label];
    Source& source = sources_[label];
    const auto refuse = [&](const auto&... why) {
      const int written = subscripts_.labels.inputs[term][item];
      fail<ShapeError>("einsum: label '", label_name(subscripts_, written), "' has extent ", extent,
                       " in operand ", term, " of shape ", shapes_[term], why...,
                       point_at(subscripts_, term, item));
    };
    if (extent < 0) refuse(", which is negative");
    if (source.last_operand == term && source.last_extent != extent) {
      refuse(", and also ", source.last_extent, "; a diagonal needs equal extents");
    }
    if (extent != 1 && known != 1 && extent != known) {
      refuse(", but ", known, " in operand ", source.operand, " of shape ",
             shapes_[source.operand]);
    }
    if (known == 1) {
      known = extent;
      source.operand = term;
    }
    source.last_operand = term;
    source.last_extent = extent;
  }

  void bind_output() {
    const std::vector<int>& written = subscripts_.labels.output;
    const int term = length(shapes_);
    // NumPy refuses this too: a forgotten ellipsis would quietly sum over a batch.
    if (!has_ellipsis(written, term) && ellipsis_rank_ > 0) {
      fail<ShapeError>("einsum: the operands' ellipsis covers ", ellipsis_rank_,
                       ellipsis_rank_ == 1 ? " axis" : " axes", ", so the result needs '...' too",
                       point_at(subscripts_, term, 0));
    }
    for (int item = 0; item < length(written); ++item) {
      if (written[item] == kEllipsis) {
        for (int label = 0; label < ellipsis_rank_; ++label) network_.output.push_back(label);
      } else if (const auto entry = ids_.find(written[item]); entry != ids_.end()) {
        network_.output.push_back(entry->second);
      } else {
        fail<ShapeError>("einsum: label '", label_name(subscripts_, written[item]),
                         "' of the result is in no operand", point_at(subscripts_, term, item));
      }
    }
  }

  const Subscripts& subscripts_;
  std::span<const Shape> shapes_;
  Network network_;
  std::unordered_map<int, int> ids_;
  std::vector<Source> sources_;
  int ellipsis_rank_ = 0;
};

}  // namespace

std::string Network::spell(const Labels& labels) const {
  std::string spelled;
  for (const int label : labels) {
    if (!spelled.empty()) spelled += separator;
    spelled += names[label];
  }
  return spelled;
}

Network bind_shapes(const Subscripts& subscripts, std::span<const Shape> shapes) {
  return Binder(subscripts, shapes).bind();
}

}  // namespace cotan::detail
