#include "kernel/c99_dialect.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <unordered_set>

#include "core/fail.hpp"
#include "kernel/c_dialect.hpp"
#include "kernel/c_outline.hpp"
#include "kernel/functions.hpp"

namespace cotan::detail::ir {
namespace {

using Kind = Node::Kind;
using std::string;

string joined_words(const Words& words) {
  string list;
  for (const string& word : words) list += (list.empty() ? "" : ", ") + word;
  return list;
}

string called(const string& function, const Words& x) {
  return function + '(' + joined_words(x) + ')';
}

const char* operator_of(MapFn fn) {
  switch (fn) {
    case MapFn::add: return " + ";
    case MapFn::subtract: return " - ";
    case MapFn::multiply: return " * ";
    case MapFn::divide: return " / ";
    case MapFn::bit_and: return " & ";
    case MapFn::bit_or: return " | ";
    case MapFn::bit_xor: return " ^ ";
    case MapFn::equal: return " == ";
    case MapFn::not_equal: return " != ";
    case MapFn::less: return " < ";
    case MapFn::less_equal: return " <= ";
    default: return nullptr;
  }
}

class C99Dialect final : public Dialect {
 public:
  /// Each function has these parameters, given as types and names.
  explicit C99Dialect(std::vector<std::pair<string, string>> parameters)
      : parameters_(std::move(parameters)) {}

  string function(const string& body) override {
    Words declared;
    string unused;
    for (const auto& [type, name] : parameters_) {
      declared.push_back(text(type, ' ', name));
      unused += " (void)" + name + ';';
    }
    offsets_.clear();
    return "COTAN_APART static int " + called("@", declared) + " {\n " + unused + '\n' + body +
           "  return 0;\n}\n";
  }

  string type(DType dtype, int /*lanes*/) override {
    return dtype == DType::boolean ? "int" : c_element_type(dtype);
  }
  bool prints_all_numbers() const override { return true; }
  string literal(const Node& node) override {
    const string digits = c99_literal(node.dtype, node.number);
    return digits[0] == '-' ? '(' + digits + ')' : digits;
  }
  string parameter(int position, DType dtype) override {
    const string bits = text("n[", position, ']');
    return is_inexact(dtype) ? text("cotan_", dtype, "_from_bits(", bits, ')') : bits;
  }
  string argument(int position, DType dtype) override {
    return text('(', c_element_type(dtype), "*)p[", position, ']');
  }
  string scratch(const string& byte, DType dtype) override {
    return text('(', c_element_type(dtype), "*)(s + ", byte, ')');
  }

  string expression(const Kernel& kernel, const Node& node, const Words& x) override {
    const DType dtype = kernel[node.operands.back()].dtype;
    if (node.kind == Kind::fma) return called(text("cotan_fma_", dtype), x);
    if (node.kind == Kind::convert) {
      const bool saturates = is_inexact(dtype) && is_integer(node.dtype);
      return saturates ? called(text("cotan_saturated_", node.dtype), x)
                       : text('(', type(node.dtype, 1), ')', x[0]);
    }
    if (node.fn == MapFn::where) return x[0] + " ? " + x[1] + " : " + x[2];
    if (is_complex(dtype)) return of_complex(node, x);
    return is_inexact(dtype) ? of_reals(node.fn, dtype, x) : of_integers(kernel, node, dtype, x);
  }

  string load(const Node& /*node*/, const string& address, const string& /*stride*/,
              const string& /*mask*/) override {
    return "*(" + address + ')';
  }
  string store(const Node& node, const string& address, const string& /*stride*/,
               const string& value, const string& /*mask*/) override {
    return "*(" + address + ") = " + (node.dtype == DType::boolean ? "(u8)" : "") + value + ';';
  }
  string call(const Node& node, const Words& /*operands*/) override {
    fail<UnsupportedError>("export_c: ", name_of(node.fn), " of whole arrays needs the library");
  }
  string failure() override { return "return 1;"; }
  Words part_of_grid(const Words& bounds) override { return bounds; }

 private:
  // The functions that libm lacks are written for doubles only.
  static string own_function(const string& name, DType result, const Words& x) {
    const bool narrows = result == DType::f32 || result == DType::c64 || result == DType::i32;
    return (narrows ? text('(', result, ')') : "") + called("cotan_" + name, x);
  }

  static string of_complex(const Node& node, const Words& x) {
    const string name(name_of(node.fn));
    const string narrowed = real_dtype(node.dtype) == DType::f32 ? text('(', node.dtype, ')') : "";
    using enum MapFn;
    const bool is_own = node.fn == divide || node.fn == sign || node.fn == pow ||
                        node.fn == expm1 || node.fn == log1p || node.fn == betainc;
    return is_own ? own_function("complex_" + name, node.dtype, x)
                  : narrowed + called('c' + name, x);
  }

  static string of_reals(MapFn fn, DType dtype, const Words& x) {
    const string &a = x.front(), &b = x.back(), suffix = dtype == DType::f32 ? "f" : "";
    if (const char* sign = operator_of(fn)) return a + sign + b;
    switch (fn) {
      case MapFn::negate: return '-' + a;
      case MapFn::abs: return called("fabs" + suffix, x);
      case MapFn::isnan: return a + " != " + a;
      case MapFn::isfinite: return a + " - " + a + " == 0";
      case MapFn::maximum: return text(a, " != ", a, " || ", a, " > ", b, " ? ", a, " : ", b);
      case MapFn::minimum: return text(a, " != ", a, " || ", a, " < ", b, " ? ", a, " : ", b);
      case MapFn::sign: return text(a, " > 0 ? 1 : ", a, " < 0 ? -1 : ", a, " == 0 ? 0 : ", a);
      case MapFn::strong_multiply: return text(a, " == 0 || ", b, " == 0 ? 0 : ", a, " * ", b);
      case MapFn::propagate:
        return text(a, " == 0 || (", b, " == 0 && ", a, " == ", a, ") ? 0 : ", a, " * ", b);
      case MapFn::make_complex: return own_function("complex", complex_dtype(dtype), x);
      default: break;
    }
    // libm's lgamma writes to a global variable.
    const string name(name_of(fn));
    return is_in_c_library(fn) && fn != MapFn::lgamma ? called(name + suffix, x)
                                                      : own_function(name, dtype, x);
  }

  string of_integers(const Kernel& kernel, const Node& node, DType dtype, const Words& x) {
    const string &a = x.front(), &b = x.back();
    const auto wrapped = [&](const string& first, const char* sign) {
      return text('(', dtype, ")((uint64_t)", first, sign, "(uint64_t)", b, ')');
    };
    // Compilers warn of a comparison of an integer with itself.
    const bool are_same = x.size() == 2 && a == b;
    switch (node.fn) {
      case MapFn::add:
      case MapFn::subtract:
      case MapFn::multiply:
        if (!is_offset(kernel, node)) return wrapped(a, operator_of(node.fn));
        break;
      case MapFn::negate: return wrapped("0", " - ");
      case MapFn::abs: return a + " < 0 ? " + wrapped("0", " - ") + " : " + a;
      case MapFn::sign: return text('(', a, " > 0) - (", a, " < 0)");
      case MapFn::bit_not: return (dtype == DType::boolean ? '!' : '~') + a;
      case MapFn::maximum: return are_same ? a : text(a, " > ", b, " ? ", a, " : ", b);
      case MapFn::minimum: return are_same ? a : text(a, " < ", b, " ? ", a, " : ", b);
      case MapFn::isnan: return "0";
      case MapFn::isfinite: return "1";
      default: break;
    }
    const char* sign = operator_of(node.fn);
    if (sign == nullptr) return own_function(text("integer_", name_of(node.fn)), dtype, x);
    if (!are_same || node.dtype == dtype) return a + sign + b;
    return text("((void)", a,
                node.fn == MapFn::equal || node.fn == MapFn::less_equal ? ", 1)" : ", 0)");
  }

  // Whether it is a sum of loops' indices times small constants, and so far from overflow. C
  // compilers make better loops of signed arithmetic.
  bool is_offset(const Kernel& kernel, const Node& node) {
    constexpr int64_t kLargest = 1 << 20;
    const auto is_small = [&](Id id) {
      const int64_t number = kernel.integer(id).value_or(kLargest);
      return number > -kLargest && number < kLargest;
    };
    const auto is_index = [&](Id id) { return kernel[id].kind == Kind::loop; };
    const Id a = node.operands[0], b = node.operands[1];
    const bool holds = node.fn == MapFn::multiply
                           ? (is_small(a) && is_index(b)) || (is_index(a) && is_small(b))
                           : std::ranges::all_of(node.operands,
                                                 [&](Id id) {
                                                   return is_small(id) || is_index(id) ||
                                                          offsets_.contains(&kernel[id]);
                                                 }) &&
                                 a != b;
    if (holds && node.dtype == DType::i64) offsets_.insert(&node);
    return offsets_.contains(&node);
  }

  std::vector<std::pair<string, string>> parameters_;
  std::unordered_set<const Node*> offsets_;
};

/// The functions of c_outline.hpp, and the table of their calls.
Code print_in_pieces(Outline pieces, const string& name) {
  C99Dialect dialect({{"char* const*", "p"},
                      {"const i64* restrict", "n"},
                      {"char* restrict", "s"},
                      {"const Map*", "table"},
                      {"i64", "first"},
                      {"i64", "end"}});
  Code code = print_outline(std::move(pieces), dialect);
  code.definitions.insert(R"(
/* A piece of long code may keep a load whose reader went to another piece. */
#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wunused-variable"
#endif
typedef void Map;
)");
  code.text += '\n' + c99_table(DType::i64, name + "_calls", code.parameters) + '\n';
  return code;
}

string named(const string& code, const string& name) {
  string all;
  for (const char c : code) c == '@' ? all += name : all += c;
  return all;
}

}  // namespace

Code print_c99(const Kernel& kernel, const string& name, const Words& buffers,
               const std::vector<int>& parameters) {
  std::vector<std::pair<string, string>> declared;
  for (const int buffer : parameters) {
    const Buffer& own = kernel.buffers[buffer];
    declared.emplace_back(text(own.role == Buffer::Role::input ? "const "
                               : own.joined                    ? "volatile "
                                                               : "",
                               c_element_type(own.dtype), "* restrict"),
                          buffers[buffer]);
  }
  declared.emplace_back("char* restrict", "s");
  C99Dialect dialect(declared);

  constexpr int kScalarBytes = 8, kBudget = 40'000;
  std::optional<Outline> pieces = code_length(kernel) > kLongestC99Function
                                      ? outline(kernel, kScalarBytes, 0, kBudget)
                                      : std::nullopt;
  if (!pieces) {
    Code code = print(kernel, dialect, {.nodes = {}, .buffers = buffers, .opening = {}});
    code.text = named(code.text, name);
    return code;
  }

  Code code = print_in_pieces(std::move(*pieces), name);
  Words pointers;
  for (int buffer = 0; buffer < length(buffers); ++buffer) {
    if (kernel.buffers[buffer].role != Buffer::Role::local)
      pointers.push_back(buffers[buffer].empty() ? "0" : "(char*)" + buffers[buffer]);
  }
  const string body = text("  char* const p[] = {", joined_words(pointers), "};\n  if (", name,
                           "_piece(p, ", name, "_calls, s, 0, 0, 0)) return 1;\n");
  code.text = named(code.text, name + "_piece") + named(dialect.function(body), name);
  return code;
}

string c99_literal(DType dtype, int64_t bits) {
  if (!is_inexact(dtype)) return bits == INT64_MIN ? "INT64_MIN" : std::to_string(bits);
  const auto value = std::bit_cast<double>(bits);
  const string cast = dtype == DType::f32 ? "" : "(f64)";
  if (std::isnan(value)) return cast + "NAN";
  if (std::isinf(value)) return (value < 0 ? "-" : "") + cast + "INFINITY";
  char digits[32];
  string number(digits, dtype == DType::f32
                            ? std::to_chars(digits, std::end(digits), static_cast<float>(value)).ptr
                            : std::to_chars(digits, std::end(digits), value).ptr);
  if (number.find_first_of(".e") == string::npos) number += ".0";
  return dtype == DType::f32 ? number + 'f' : number;
}

string c99_table(DType dtype, const string& name, std::span<const int64_t> bits) {
  constexpr std::size_t kWidth = 96;
  string all = text("static const ", c_element_type(dtype), ' ', name, "[] = {\n"), line;
  for (const int64_t own : bits) {
    const string number = ' ' + c99_literal(dtype, own) + ',';
    if (line.size() + number.size() > kWidth) all += ' ' + std::exchange(line, {}) + '\n';
    line += number;
  }
  return all + ' ' + line + "\n};\n";
}

int64_t code_length(const Kernel& kernel) {
  int64_t count = 0;
  kernel.walk(kernel.body, [&](Id) { ++count; });
  return count;
}

}  // namespace cotan::detail::ir
