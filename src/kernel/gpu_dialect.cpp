#include "kernel/gpu_dialect.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/fail.hpp"
#include "kernel/functions.hpp"
#include "kernel/print.hpp"

namespace cotan::detail::ir {
namespace {

using Kind = Node::Kind;
using Space = Home::Space;
using std::string;

string listed(const Words& words) {
  string list;
  for (const string& word : words) list += (list.empty() ? "" : ", ") + word;
  return list;
}

string hexadecimal(int64_t bits) {
  return text("0x", std::hex, static_cast<std::uint64_t>(bits), "ULL");
}

// Short of 2^31, since the printer may shift a sum by a little.
constexpr int64_t kNarrowest = INT32_MAX - 1024;

class GpuDialect final : public Dialect {
 public:
  explicit GpuDialect(const BoundKernel& bound)
      : kernel_(bound.kernel), plan_(bound.plan), ranges_(ranges_of(kernel_)) {
    for (int buffer = 0; buffer < length(kernel_.buffers); ++buffer) {
      if (kernel_.buffers[buffer].role != Buffer::Role::local) buffers_.push_back(buffer);
      if (plan_.homes[buffer].space == Space::sizes) sizes_ = kernel_.buffers[buffer].size;
    }
  }

  /// The rest of the function, once it is known how many numbers there is room for.
  GpuCode finish(const Code& code) && {
    const int64_t room = std::max<int64_t>(0, kMostArgumentWords - sizes_ - length(pointers_));
    std::vector<int64_t> passed = code.parameters;
    passed.resize(std::min<std::size_t>(passed.size(), room));
    for (const auto& [position, dtype] : numbers_) {
      const string bits = position < room ? text("a.numbers[", position, ']')
                                          : hexadecimal(code.parameters[position]);
      head_ += text("  const ", dtype, " n", position, " = bit_cast<", dtype, ">(", bits, ");\n");
    }
    const auto member = [](const char* declaration, int64_t count) {
      return count == 0 ? string() : text(' ', declaration, '[', count, "];");
    };
    // A struct may not be empty.
    const auto status = std::ranges::find(plan_.homes, Space::status, &Home::space);
    if (pointers_.empty()) pointer_to(static_cast<int>(status - plan_.homes.begin()));
    return {text("struct Arguments {", member("char* pointers", length(pointers_)),
                 member("i64 sizes", sizes_), member("u64 numbers", length(passed)),
                 " };\nKERNEL(Arguments a) {\n", head_, code.text, "}\n"),
            std::move(pointers_), std::move(passed)};
  }

  string function(const string& body) override { return body; }

  string type(DType dtype, int lanes) override {
    const string element = dtype == DType::boolean ? "bool" : string(to_string(dtype));
    return lanes == 1 ? element : text("Pack<", element, ", ", lanes, '>');
  }

  string literal(const Node& node) override {
    const auto real = std::bit_cast<double>(node.number);
    string number =
        node.number == INT64_MIN ? hexadecimal(node.number) : std::to_string(node.number);
    if (is_inexact(node.dtype))
      number = std::isfinite(real) ? text(std::showpoint, real)
                                   : "bit_cast<f64>(" + hexadecimal(node.number) + ')';
    return type(node.dtype, 1) + '(' + number + ')';
  }

  string parameter(int position, DType dtype) override {
    numbers_[position] = dtype;
    return text('n', position);
  }

  string argument(int position, DType dtype) override {
    const int buffer = buffers_[position];
    const string element = type(dtype, 1);
    switch (plan_.homes[buffer].space) {
      case Space::sizes: return "a.sizes";
      case Space::shared: return "dynamic_shared<" + element + ">()";
      case Space::position:
        head_ +=
            "  const i64 position[] = {grid_index(), grid_count(), thread_index(), "
            "block_index()};\n";
        return "position";
      case Space::stack:
        head_ += text("  ", element, " array", buffer, '[', kernel_.buffers[buffer].size, "];\n");
        return text("array", buffer);
      default:
        return text("reinterpret_cast<", element, "*>(a.pointers[", pointer_to(buffer), "])");
    }
  }

  string expression(const Kernel& /*kernel*/, const Node& node, const Words& x) override {
    switch (node.kind) {
      case Kind::fma: return "multiply_add(" + listed(x) + ')';
      case Kind::convert: return "converted<" + type(node.dtype, 1) + ">(" + x[0] + ')';
      case Kind::pack: return "{{" + listed(x.size() == 1 ? Words(node.lanes, x[0]) : x) + "}}";
      case Kind::extract: return text(x[0], ".at[", node.number, ']');
      default:
        return is_narrow(node) ? narrow(node, x) : text(name_of(node.fn), '(', listed(x), ')');
    }
  }

  string quotient(const Node& node, const string& dividend) override {
    const bool is_small =
        ranges_[node.operands[0]].is_within(0, INT32_MAX) && node.number <= INT32_MAX;
    return Dialect::quotient(node, is_small ? "u32(" + dividend + ')' : dividend);
  }

  string load(const Node& node, const string& address, const string& /*stride*/,
              const string& /*mask*/) override {
    return (node.lanes == 1 ? "*(" : text("load_pack<", node.lanes, ">(")) + address + ')';
  }
  string store(const Node& node, const string& address, const string& /*stride*/,
               const string& value, const string& /*mask*/) override {
    return node.lanes == 1 ? "*(" + address + ") = " + value + ';'
                           : "store_pack(" + address + ", " + value + ");";
  }

  string call(const Node& node, const Words& x) override {
    const bool is_block = kernel_.integer(node.operands[0]) == kBlockThreads;
    if (plan_.homes[kernel_[node.operands[1]].buffer].space == Space::position)
      return is_block ? "barrier();" : "warp_barrier();";
    const string element = type(node.dtype, 1);
    return text("*(", x[1], ") = ", is_block ? "block" : "warp", "_reduce(*(", x[1], "), [](",
                element, " x, ", element, " y) { return ", name_of(node.fn), "(x, y); });");
  }

  Words part_of_grid(const Words& bounds) override {
    const string each = plan_.team == 1 ? "" : text(" / ", plan_.team);
    return {"grid_index()" + each, bounds[1], "grid_count()" + each};
  }

  string scratch(const string& /*byte*/, DType /*dtype*/) override { unbound(); }
  string failure() override { unbound(); }

 private:
  [[noreturn]] static void unbound() { fail<Error>("a GPU kernel was not bound to threads"); }

  // A GPU takes two to four instructions for each step in 64 bits. A sum or product in 32 bits
  // wraps, so only its result has to fit.
  bool is_narrow(const Node& node) const {
    const auto fits = [&](Id id) {
      const auto known = kernel_.integer(id);
      return kernel_[id].dtype == DType::i64 &&
             (known ? Range{*known, *known} : ranges_[id]).is_within(-kNarrowest, kNarrowest);
    };
    if (node.kind != Kind::map) return false;
    switch (node.fn) {
      case MapFn::add:
      case MapFn::subtract:
      case MapFn::multiply:
      case MapFn::where: return fits(static_cast<Id>(&node - kernel_.nodes.data()));
      case MapFn::less:
      case MapFn::less_equal:
      case MapFn::equal:
      case MapFn::not_equal:
      case MapFn::minimum:
      case MapFn::maximum: return std::ranges::all_of(node.operands, fits);
      default: return false;
    }
  }
  string narrow(const Node& node, Words x) const {
    for (int k = 0; k < length(x); ++k) {
      if (kernel_[node.operands[k]].dtype == DType::i64) x[k] = "i32(" + x[k] + ')';
    }
    return text(name_of(node.fn), '(', listed(x), ')');
  }

  int pointer_to(int buffer) {
    const auto is_scratch = [&](int k) { return plan_.homes[k].space == Space::scratch; };
    const auto known =
        is_scratch(buffer) ? std::ranges::find_if(pointers_, is_scratch) : pointers_.end();
    if (known != pointers_.end()) return static_cast<int>(known - pointers_.begin());
    pointers_.push_back(buffer);
    return length(pointers_) - 1;
  }

  const Kernel& kernel_;
  const ThreadPlan& plan_;
  std::vector<Range> ranges_;  // by node
  std::vector<int> buffers_;   // by the printer's position
  std::vector<int> pointers_;
  std::map<int, DType> numbers_;
  int64_t sizes_ = 0;
  string head_;
};

}  // namespace

GpuCode print_gpu(const BoundKernel& bound) {
  GpuDialect dialect(bound);
  const Code code = print(bound.kernel, dialect);
  return std::move(dialect).finish(code);
}

}  // namespace cotan::detail::ir
