#include "kernel/print.hpp"

#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include "core/fail.hpp"
#include "kernel/locals.hpp"

namespace cotan::detail::ir {
namespace {

using Kind = Node::Kind;
using std::string, std::to_string;

bool is_printed(DType dtype, int64_t bits) {
  constexpr int64_t kLargestExtent = 256, kSmallestMask = int64_t{1} << 48;
  if (is_inexact(dtype)) return is_common_number(std::bit_cast<double>(bits));
  return dtype != DType::i64 || (bits >= -kLargestExtent && bits <= kLargestExtent) ||
         bits >= kSmallestMask || bits <= -kSmallestMask;
}

class Printer {
 public:
  Printer(const Kernel& kernel, Dialect& dialect, const Substitutes& given)
      : kernel_(kernel),
        dialect_(dialect),
        locals_(kernel, dialect.reserved_bytes()),
        names_(given.nodes),
        buffers_(given.buffers),
        parameters_(given.parameters),
        pointers_(given.opening) {
    names_.resize(kernel.nodes.size());
    buffers_.resize(kernel.buffers.size());
  }

  Code run() && {
    for (int buffer = 0, position = 0; buffer < length(buffers_); ++buffer) {
      const Buffer& own = kernel_.buffers[buffer];
      if (own.role != Buffer::Role::local) positions_[buffer] = position++;
    }
    print(kernel_.body);
    const string text = dialect_.function(pointers_ + text_);
    return {text, std::exchange(dialect_.definitions, {}), std::move(parameters_),
            locals_.scratch_bytes};
  }

 private:
  void line(const string& statement) { text_ += string(2 * depth_, ' ') + statement + '\n'; }

  string number(DType dtype, int64_t bits) {
    if (dialect_.prints_all_numbers() || is_printed(dtype, bits))
      return dialect_.literal({Kind::literal, dtype, {}, bits});
    bits = parameter_bits(dtype, bits);
    const auto [entry, is_new] = known_.try_emplace({dtype, bits}, length(parameters_));
    if (is_new) parameters_.push_back(bits);
    return dialect_.parameter(entry->second, dtype);
  }

  string name(Id id) {
    if (id < 0) return {};
    return names_[id].empty() ? number(kernel_[id].dtype, kernel_[id].number) : names_[id];
  }

  Words names(const Ids& ids) {
    Words words;
    for (const Id id : ids) words.push_back(name(id));
    return words;
  }

  const string& new_name(Id id) { return names_[id] = 'v' + to_string(count_++); }

  void define(Id id, const string& value) {
    const Node& node = kernel_[id];
    line("const " + dialect_.type(node.dtype, node.lanes) + ' ' + new_name(id) + " = " + value +
         ';');
  }

  // Neighbouring offsets share a parameter, so that the rest can go into the addressing.
  string expression(const Node& node) {
    constexpr int64_t kNear = 64;
    const Id last = node.operands.back();
    const auto constant = kernel_.integer(last);
    if (!node.is_map(MapFn::add) || !constant || !names_[last].empty() ||
        dialect_.prints_all_numbers() || is_printed(node.dtype, *constant))
      return dialect_.expression(kernel_, node, names(node.operands));
    const auto near = shifts_.lower_bound(*constant - kNear);
    const int64_t shift = near != shifts_.end() && *near <= *constant + kNear
                              ? *near
                              : *shifts_.insert(*constant).first;
    const string sum =
        dialect_.expression(kernel_, node, {name(node.operands[0]), number(DType::i64, shift)});
    return shift == *constant ? sum : '(' + sum + ") + " + to_string(*constant - shift);
  }

  // ---- Memory

  const string& buffer_name(int buffer) {
    string& own = buffers_[buffer];
    if (!own.empty()) return own;
    own = 'b' + to_string(buffer_count_++);
    const LocalLayout::Place& place = locals_.places[buffer];
    if (place.lanes != 0) return own;

    constexpr int64_t kNearBytes = 1 << 16;
    const DType dtype = kernel_.buffers[buffer].dtype;
    if (const auto position = positions_.find(buffer); position == positions_.end()) {
      own = dialect_.scratch(
          place.byte < kNearBytes ? to_string(place.byte) : number(DType::i64, place.byte), dtype);
    } else {
      pointers_ +=
          "  __auto_type const " + own + " = " + dialect_.argument(position->second, dtype) + ";\n";
    }
    return own;
  }

  string address(const Node& node) {
    const string base = buffer_name(node.buffer);
    return base + " + " + name(node.operands[0]);
  }

  // Empty if the buffer is in memory.
  string variable(const Node& node) {
    const int lanes = locals_.places[node.buffer].lanes;
    if (lanes == 0) return {};
    const int64_t offset = kernel_[node.operands[0]].number, lane = offset % lanes;
    return buffer_name(node.buffer) + '_' + to_string(offset - lane) +
           (node.lanes < lanes ? '[' + to_string(lane) + ']' : "");
  }

  void declare(int buffer) {
    const LocalLayout::Place& place = locals_.places[buffer];
    for (const int64_t offset : place.variables) {
      line(text(dialect_.type(kernel_.buffers[buffer].dtype, place.lanes), ' ', buffer_name(buffer),
                '_', offset, " = {0};"));
    }
  }

  bool has_one_mask(const Node& node) const {
    return node.mask() >= 0 && kernel_[node.mask()].lanes == 1;
  }

  string load(const Node& node) {
    if (string own = variable(node); !own.empty()) return own;
    const string at = address(node), stride = number(DType::i64, node.number),
                 mask = name(node.mask());
    if (!has_one_mask(node)) return dialect_.load(node, at, stride, mask);
    return mask + " ? " + dialect_.load(node, at, stride, {}) + " : (" +
           dialect_.type(node.dtype, node.lanes) + "){0}";
  }

  string store(const Node& node) {
    const string own = variable(node), value = name(node.operands[1]), mask = name(node.mask());
    const string condition = has_one_mask(node) ? "if (" + mask + ") " : "";
    if (!own.empty()) return condition + own + " = " + value + ';';
    const string at = address(node);
    return condition + dialect_.store(node, at, number(DType::i64, node.number), value,
                                      has_one_mask(node) ? "" : mask);
  }

  // ---- Statements

  void print(const Region& region) {
    ++depth_;
    for (const Id id : region) print(id);
    --depth_;
  }

  void print_loop(Id id) {
    const Node& node = kernel_[id];
    Words bounds = names(node.operands);
    if (node.order == Order::grid) bounds = dialect_.part_of_grid(bounds);
    if (bounds.size() == 2) bounds.push_back(to_string(node.number));
    const string i = new_name(id);
    line(text("for (i64 ", i, " = ", bounds[0], "; ", i, " < ", bounds[1], "; ", i,
              " += ", bounds[2], ") {"));
    print(node.body);
    line("}");
  }

  void print_repeat(const Node& node) {
    line("for (;;) {");
    print(node.body);
    line("  if (!" + name(node.operands[0]) + ") break;");
    print(node.other);
    line("}");
  }

  void print_branch(const Node& node) {
    line("if (" + name(node.operands[0]) + ") {");
    print(node.body);
    if (!node.other.empty()) line("} else {");
    print(node.other);
    line("}");
  }

  void print(Id id) {
    const Node& node = kernel_[id];
    switch (node.kind) {
      case Kind::load: return define(id, load(node));
      case Kind::quotient: return define(id, dialect_.quotient(node, name(node.operands[0])));
      case Kind::address: names_[id] = address(node); return;
      case Kind::store: return line(store(node));
      case Kind::local: return declare(node.buffer);
      case Kind::fail_if: return line("if (" + name(node.operands[0]) + ") " + dialect_.failure());
      case Kind::call:
        return line(names_[id].empty() ? dialect_.call(node, names(node.operands)) : names_[id]);
      case Kind::loop: return print_loop(id);
      case Kind::repeat: return print_repeat(node);
      case Kind::branch: return print_branch(node);
      default: return define(id, expression(node));
    }
  }

  const Kernel& kernel_;
  Dialect& dialect_;
  const LocalLayout locals_;
  Words names_, buffers_;
  std::map<int, int> positions_;  // by buffer, among the arguments
  std::map<std::pair<DType, int64_t>, int> known_;
  std::set<int64_t> shifts_;  // the parameters that are added to offsets
  std::vector<int64_t> parameters_;
  string pointers_, text_;
  int count_ = 0, buffer_count_ = 0;
  std::size_t depth_ = 0;
};

}  // namespace

bool is_common_number(double x) {
  return !std::isfinite(x) || (std::fabs(x) <= 2 && 2 * x == std::floor(2 * x));
}

int64_t parameter_bits(DType dtype, int64_t bits) {
  if (dtype != DType::f32) return bits;
  return std::bit_cast<std::uint32_t>(static_cast<float>(std::bit_cast<double>(bits)));
}

Code print(const Kernel& kernel, Dialect& dialect, const Substitutes& given) {
  return Printer(kernel, dialect, given).run();
}

}  // namespace cotan::detail::ir
