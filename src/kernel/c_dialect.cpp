// A scalar bool is an int of 0 or 1, and a byte in memory. A vector of bools is a mask: integers of
// all ones or all zeros, as wide as the lanes allow. A complex value is a vector of its parts.

#include "kernel/c_dialect.hpp"

#include <bit>
#include <charconv>
#include <cmath>
#include <unordered_map>

#include "core/fail.hpp"
#include "kernel/c_intrinsics.hpp"
#include "kernel/c_outline.hpp"
#include "kernel/functions.hpp"
#include "kernel/packing.hpp"

namespace cotan::detail::ir {
namespace {

using Kind = Node::Kind;
using std::string;

// The largest value is a vector of complex numbers.
constexpr int kSpareBytes = 128;

string cast(const string& type, const string& x) { return '(' + type + ")(" + x + ')'; }

string listed(int count, FunctionRef<string(int)> item) {
  string list = item(0);
  for (int i = 1; i < count; ++i) list += ", " + item(i);
  return list;
}

string lane_of(const string& x, int lanes, int lane) {
  return lanes == 1 ? x : text(x, '[', lane, ']');
}

string parts_of(const string& z, int64_t lane) {
  return text(z, '[', 2 * lane, "], ", z, '[', 2 * lane + 1, ']');
}

class CDialect final : public Dialect {
 public:
  explicit CDialect(int vector_bytes) : vector_bytes_(vector_bytes) {}

  string function(const string& body) override {
    return "int @(char* const* restrict p, const i64* restrict n, char* restrict s, "
           "const Map* restrict table, i64 first, i64 end) {\n" +
           body + "  return 0;\n}\n";
  }

  string type(DType dtype, int lanes) override {
    if (dtype == DType::boolean) return lanes == 1 ? "int" : type(mask_dtype(lanes), lanes);
    return memory_type(dtype, lanes);
  }

  string literal(const Node& node) override {
    if (!is_inexact(node.dtype)) {
      if (node.number == INT64_MIN) return "(-__INT64_MAX__ - 1)";
      return node.dtype == DType::i64 ? text('(', node.number, "L)")
                                      : text("((int)", node.number, ')');
    }
    const auto value = std::bit_cast<double>(node.number);
    char digits[32];
    char* end =
        std::to_chars(digits, std::end(digits), std::fabs(value), std::chars_format::hex).ptr;
    const string size = std::isnan(value)   ? "__builtin_nan(\"\")"
                        : std::isinf(value) ? "__builtin_inf()"
                                            : "0x" + string(digits, end);
    return text(node.dtype == DType::f32 ? "((f32)" : "(", std::signbit(value) ? "-" : "", size,
                ')');
  }

  string parameter(int position, DType dtype) override {
    if (dtype == DType::i64) return text("n[", position, ']');
    return text("((const ", dtype, "*)n)[", dtype == DType::f32 ? 2 * position : position, ']');
  }

  string argument(int position, DType dtype) override {
    return text('(', c_element_type(dtype), "*)p[", position, ']');
  }
  string scratch(const string& byte, DType dtype) override {
    return cast(c_element_type(dtype) + '*', "s + " + byte);
  }
  int64_t reserved_bytes() const override { return int64_t{4} * kSpareBytes; }

  string expression(const Kernel& kernel, const Node& node, const Words& x) override {
    const Node& last = kernel[node.operands.back()];
    const bool is_bool = node.dtype == DType::boolean;
    if (node.kind == Kind::extract || (is_bool && node.lanes == 1)) operands_[&node] = x;
    if (string better = idiom(kernel, node, x); !better.empty()) return better;
    switch (node.kind) {
      case Kind::fma: return intrinsic("fma", node.dtype, node.lanes, x);
      case Kind::convert: return converted(x[0], last.dtype, node.dtype, node.lanes);
      case Kind::pack:
        return vector(node.dtype, node.lanes, [&](int lane) {
          const string& own = x[x.size() == 1 ? 0 : lane];
          return is_complex(node.dtype) ? parts_of(own, 0) : (is_bool ? "-" : "") + own;
        });
      case Kind::extract:
        if (is_complex(node.dtype))
          return vector(node.dtype, 1, [&](int) { return parts_of(x[0], node.number); });
        return (is_bool ? "1 & " : "") + lane_of(x[0], last.lanes, static_cast<int>(node.number));
      case Kind::any: return any(x[0], last.lanes);
      default:
        return is_library_call(kernel, node) ? library_call(node, last.dtype, x)
                                             : map(node.fn, last.dtype, node.lanes, x);
    }
  }

  string load(const Node& node, const string& address, const string& stride,
              const string& mask) override {
    const int lanes = node.lanes;
    const string own = memory_type(node.dtype, lanes);
    string loaded =
        lanes == 1 || node.number == 1
            ? "*" + cast(own + '*', address)
            : text('(', own, "){",
                   listed(lanes, [&](int lane) { return element(address, stride, lane); }), '}');
    // Two vectors that overlap by one lane hold every second element, and reach no further.
    if (lanes > 1 && node.number == 2 && is_real(node.dtype)) {
      Words picks{"*" + cast(own + '*', address),
                  "*" + cast(own + '*', text(address, " + ", lanes - 1))};
      for (int lane = 0; lane < lanes; ++lane)
        picks.push_back(std::to_string(2 * lane + (2 * lane < lanes ? 0 : 1)));
      loaded = intrinsic("shuffle", node.dtype, lanes, picks);
    }
    if (!mask.empty())
      loaded = text(any('~' + mask, lanes), " ? ", masked("load", node), '(', address, ", ", stride,
                    ", ", mask, ") : ", loaded);
    if (node.prefetches) loaded = '(' + prefetch(node, address, stride) + ", " + loaded + ')';
    return node.dtype == DType::boolean && lanes > 1
               ? '-' + lanes_converted(loaded, type(node.dtype, lanes))
               : loaded;
  }

  string store(const Node& node, const string& address, const string& stride, const string& value,
               const string& mask) override {
    const int lanes = node.lanes;
    const string own = memory_type(node.dtype, lanes);
    const bool is_mask = node.dtype == DType::boolean && lanes > 1;
    const string x = is_mask ? lanes_converted('-' + value, own) : value;
    string all = lanes == 1 || node.number == 1
                     ? "*" + cast(own + '*', address) + " = " + x + ';'
                     : listed(lanes, [&](int lane) {
                         return element(address, stride, lane) + " = " + lane_of(x, lanes, lane);
                       }) + ';';
    if (node.prefetches) all = prefetch(node, address, stride) + ", " + all;
    if (mask.empty()) return all;
    return text("{ if (", any('~' + mask, lanes), ") ", masked("store", node), '(', address, ", ",
                stride, ", ", mask, ", ", x, "); else ", all, " }");
  }

  string call(const Node& node, const Words& operands) override {
    return table_call(node.fn, node.dtype, operands) + ';';
  }
  string failure() override { return "return 1;"; }
  Words part_of_grid(const Words& bounds) override {
    return {text("first > ", bounds[0], " ? first : ", bounds[0]),
            text("(end < ", bounds[1], " ? end : ", bounds[1], ')')};
  }

 private:
  // ---- Types

  DType mask_dtype(int lanes) const { return 8 * lanes <= vector_bytes_ ? DType::i64 : DType::i32; }

  // Definitions are sorted, and the space puts the types first.
  string memory_type(DType dtype, int lanes) {
    if (is_complex(dtype)) return memory_type(real_dtype(dtype), 2 * lanes);
    string element = c_element_type(dtype);
    if (lanes == 1) return element;
    string name = text(element, 'x', lanes);
    // Kernels are built without strict aliasing. With may_alias here, GCC 14 crashes on Arm64.
    if (types_.insert(name).second)
      definitions.insert(text(" typedef ", element, ' ', name, " __attribute__((vector_size(",
                              lanes * item_size(dtype), "), aligned(1)));\n"));
    return name;
  }

  /// The integers that are as wide as the dtype.
  string bits_type(DType dtype, int lanes) {
    return type(dtype == DType::boolean ? dtype
                : item_size(dtype) == 8 ? DType::i64
                                        : DType::i32,
                lanes);
  }

  string vector(DType dtype, int lanes, FunctionRef<string(int)> lane) {
    return lanes == 1 && !is_complex(dtype)
               ? lane(0)
               : '(' + type(dtype, lanes) + "){" + listed(lanes, lane) + '}';
  }

  static string lanes_converted(const string& x, const string& type) {
    return "__builtin_convertvector(" + x + ", " + type + ')';
  }

  // A comparison of vectors gives integers of their own width.
  string mask(DType compared, int lanes, const string& comparison) {
    if (lanes == 1) return comparison;
    const string own = bits_type(compared, lanes), wanted = type(DType::boolean, lanes);
    return own == wanted ? cast(own, comparison) : lanes_converted(cast(own, comparison), wanted);
  }

  string mask_for(DType dtype, int lanes, const string& x) {
    const string wanted = bits_type(dtype, lanes);
    return wanted == type(DType::boolean, lanes) ? x : lanes_converted(x, wanted);
  }

  // ---- Macros and helpers

  string intrinsic(std::string_view name, DType dtype, int lanes, const Words& x) {
    const string macro = text(name, '_', type(dtype, lanes));
    if (macros_.insert(macro).second) {
      // A scalar may be computed in a lane of the narrowest vector.
      const int wide = lanes > 1 ? lanes : static_cast<int>(16 / item_size(dtype));
      definitions.insert(
          c_intrinsic(name, macro, {dtype, lanes, type(dtype, wide), bits_type(dtype, wide)}));
    }
    return macro + '(' + listed(length(x), [&](int i) { return x[i]; }) + ')';
  }

  string any(const string& x, int lanes) { return intrinsic("any", mask_dtype(lanes), lanes, {x}); }

  static string element(const string& address, const string& stride, int lane) {
    return text('(', address, ")[", lane, " * ", stride, ']');
  }

  static string prefetch(const Node& node, const string& address, const string& stride) {
    constexpr int kVectorsAhead = 4;
    return text("__builtin_prefetch(", address, " + ", kVectorsAhead * node.lanes, " * ", stride,
                ')');
  }

  // The rare case of a vector with idle lanes, out of line.
  string masked(const string& access, const Node& node) {
    const string own = memory_type(node.dtype, node.lanes), name = access + "_some_" + own;
    const string head = text(name, '(', c_element_type(node.dtype), "* at, i64 stride, ",
                             type(DType::boolean, node.lanes), " mask");
    const string each = text("for (int i = 0; i < ", node.lanes, "; ++i) if (mask[i]) ");
    definitions.insert("static __attribute__((noinline, cold)) " +
                       (access == "load" ? text(own, ' ', head, ") { ", own, " x = {0}; ", each,
                                                "x[i] = at[i * stride]; return x; }\n")
                                         : text("void ", head, ", ", own, " x) { ", each,
                                                "at[i * stride] = x[i]; }\n")));
    return name;
  }

  static string table_call(MapFn fn, DType dtype, Words operands) {
    operands.resize(6, "0");
    return text("table[", table_entry(dtype, fn), "](",
                listed(6, [&](int i) { return operands[i]; }), ") /* ", name_of(fn), " */");
  }

  // Through scratch memory, since a variable whose address is taken slows the C compiler.
  string library_call(const Node& node, DType dtype, const Words& x) {
    Words places{std::to_string(node.lanes), "s"};
    string steps;
    for (const string& operand : x) {
      places.push_back(text("s + ", (length(places) - 1) * kSpareBytes));
      steps += "*" + cast(type(dtype, node.lanes) + '*', places.back()) + " = " + operand + ", ";
    }
    return text('(', steps, table_call(node.fn, dtype, places), ", *(",
                type(node.dtype, node.lanes), "*)s)");
  }

  // ---- Idioms of several nodes

  /// Empty if there is none.
  string idiom(const Kernel& kernel, const Node& node, const Words& x) {
    if (!is_real(node.dtype)) return {};
    if (node.kind == Kind::pack && x.size() == 4) return column(kernel, node);
    if (node.kind != Kind::map || node.lanes != 1) return {};
    if (node.fn == MapFn::maximum || node.fn == MapFn::minimum) {
      const string ordered =
          text(x[0], node.fn == MapFn::maximum ? " > " : " < ", x[1], " ? ", x[0], " : ", x[1]);
      return intrinsic("if_not_equal", node.dtype, 1, {x[0], x[0], x[0], ordered});
    }
    const Node& test = kernel[node.operands[0]];
    if (node.fn != MapFn::where || test.kind != Kind::map || test.operands.size() != 2 ||
        kernel[test.operands[0]].dtype != node.dtype)
      return {};
    const Words& compared = operands_.at(&test);
    return intrinsic(text("if_", name_of(test.fn)), node.dtype, 1,
                     {compared[0], compared[1], x[1], x[2]});
  }

  // The same lane of four vectors. The other columns of that matrix share the first two shuffles.
  string column(const Kernel& kernel, const Node& node) {
    const int64_t lane = kernel[node.operands[0]].number;
    Words rows;
    for (const Id id : node.operands) {
      const Node& own = kernel[id];
      if (own.kind != Kind::extract || own.number != lane || kernel[own.operands[0]].lanes != 4)
        return {};
      rows.push_back(operands_.at(&own)[0]);
    }
    const auto shuffle = [&](const string& a, const string& b, const char* picks) {
      return intrinsic("shuffle", node.dtype, 4, {a, b, picks});
    };
    const char* pairs = lane % 2 == 0 ? "0, 4, 2, 6" : "1, 5, 3, 7";
    return shuffle(shuffle(rows[0], rows[1], pairs), shuffle(rows[2], rows[3], pairs),
                   lane < 2 ? "0, 1, 4, 5" : "2, 3, 6, 7");
  }

  // ---- Arithmetic

  string select(DType dtype, int lanes, const string& bits, const string& a, const string& b) {
    if (lanes == 1) return text('(', bits, ") ? ", a, " : ", b);
    return intrinsic("select", dtype == DType::boolean ? mask_dtype(lanes) : dtype, lanes,
                     {cast(bits_type(dtype, lanes), bits), a, b});
  }

  string converted(const string& x, DType from, DType to, int lanes) {
    if (is_inexact(from) && is_integer(to))
      return vector(to, lanes, [&](int lane) {
        return text("saturated_", to, '(', lane_of(x, lanes, lane), ')');
      });
    if (lanes == 1) return cast(type(to, 1), x);
    if (from != DType::boolean) return lanes_converted(x, type(to, lanes));
    return cast(type(to, lanes),
                mask_for(to, lanes, x) + " & " +
                    cast(bits_type(to, lanes), vector(to, lanes, [](int) { return "1"; })));
  }

  string map(MapFn fn, DType dtype, int lanes, const Words& x) {
    const string &a = x.front(), &b = x.back();
    const auto compare = [&](const char* sign) { return mask(dtype, lanes, a + sign + b); };
    const auto extreme = [&](const char* sign) {
      return select(
          dtype, lanes,
          is_inexact(dtype) ? text('(', a, " != ", a, ") | (", a, sign, b, ')') : a + sign + b, a,
          b);
    };
    switch (fn) {
      case MapFn::negate: return '-' + a;
      case MapFn::add: return a + " + " + b;
      case MapFn::subtract: return a + " - " + b;
      case MapFn::multiply: return a + " * " + b;
      case MapFn::divide: return a + " / " + b;
      case MapFn::bit_not: return (dtype == DType::boolean && lanes == 1 ? '!' : '~') + a;
      case MapFn::bit_and: return a + " & " + b;
      case MapFn::bit_or: return a + " | " + b;
      case MapFn::bit_xor: return a + " ^ " + b;
      case MapFn::equal: return compare(" == ");
      case MapFn::not_equal: return compare(" != ");
      case MapFn::less: return compare(" < ");
      case MapFn::less_equal: return compare(" <= ");
      case MapFn::isnan: return compare(" != ");
      case MapFn::isfinite: return mask(dtype, lanes, a + " - " + a + " == 0");
      case MapFn::maximum: return extreme(" > ");
      case MapFn::minimum: return extreme(" < ");
      case MapFn::where:
        return select(dtype, lanes, lanes == 1 ? a : mask_for(dtype, lanes, a), x[1], b);
      case MapFn::sign: {
        const auto one_if = [&](const char* test) {
          return converted(mask(dtype, lanes, a + test), DType::boolean, dtype, lanes);
        };
        return select(dtype, lanes, a + " != " + a, a,
                      '(' + one_if(" > 0") + " - " + one_if(" < 0") + ')');
      }
      case MapFn::mod:
        return vector(dtype, lanes, [&](int i) {
          return text("floored_mod(", lane_of(a, lanes, i), ", ", lane_of(b, lanes, i), ')');
        });
      case MapFn::make_complex:
        return vector(complex_dtype(dtype), lanes,
                      [&](int i) { return lane_of(a, lanes, i) + ", " + lane_of(b, lanes, i); });
      case MapFn::real:
      case MapFn::imag:
        return vector(real_dtype(dtype), lanes,
                      [&](int i) { return lane_of(a, 2, 2 * i + (fn == MapFn::imag ? 1 : 0)); });
      default: break;
    }
    return is_integer(dtype) ? select(dtype, lanes, a + " < 0", '-' + a, a)
                             : intrinsic(name_of(fn), dtype, lanes, x);
  }

  int vector_bytes_;
  std::set<string> types_, macros_;
  std::unordered_map<const Node*, Words> operands_;  // of the nodes that an idiom may include
};

}  // namespace

string c_element_type(DType dtype) {
  return dtype == DType::boolean ? "u8" : string(to_string(dtype));
}

Code print_c(const Kernel& kernel, int vector_bytes, int budget) {
  CDialect dialect(vector_bytes);
  if (auto pieces = outline(kernel, vector_bytes, dialect.reserved_bytes(), budget))
    return print_outline(std::move(*pieces), dialect);
  return print(kernel, dialect);
}

std::string_view c_prelude() {
  return R"(typedef __INT64_TYPE__ i64;
typedef __INT32_TYPE__ i32;
typedef unsigned char u8;
typedef double f64;
typedef float f32;
typedef struct { f64 parts[2]; } c128;
typedef struct { f32 parts[2]; } c64;
typedef void (*Map)(i64, void*, const void*, const void*, const void*, unsigned);
#ifndef __has_builtin
#define __has_builtin(name) 0
#endif
static inline i64 saturated_i64(f64 x) {
  return x >= 0x1p63 ? __INT64_MAX__ : x > -0x1p63 ? (i64)x : x != x ? 0 : -__INT64_MAX__ - 1;
}
static inline i32 saturated_i32(f64 x) {
  return x >= 0x1p31 ? __INT32_MAX__ : x > -0x1p31 ? (i32)x : x != x ? 0 : -__INT32_MAX__ - 1;
}
static inline i64 floored_mod(i64 a, i64 b) {
  const i64 rest = b == 0 || b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
)";
}

}  // namespace cotan::detail::ir
