// A kernel as source code in the C family. The printer names the values and writes the loops,
// branches and locals; a Dialect spells what differs between targets. Only numbers and fixed words
// reach the text.
//
// Large integers and unusual real numbers are not printed, but passed as parameters. A new batch
// size or a new coefficient then gives the same text, whose machine code is already there.
#pragma once

#include <set>
#include <string>

#include "ir/kernel.hpp"

namespace cotan::detail::ir {

using Words = std::vector<std::string>;

struct Code {
  /// In it, @ stands for the function's name.
  std::string text;
  /// The types and macros that it uses, in an order that compiles. Functions may share them.
  std::set<std::string> definitions;
  /// Each is an i64 or an f64, or has an f32 in its first half.
  std::vector<int64_t> parameters;
  int64_t scratch_bytes = 0;
};

class Dialect {
 public:
  virtual ~Dialect() = default;

  /// The whole function.
  virtual std::string function(const std::string& body) = 0;
  virtual std::string type(DType dtype, int lanes) = 0;
  virtual std::string literal(const Node& node) = 0;
  virtual std::string parameter(int position, DType dtype) = 0;
  /// Pointers to elements: the buffer that a launch passes in that position, or scratch memory.
  virtual std::string argument(int position, DType dtype) = 0;
  virtual std::string scratch(const std::string& byte, DType dtype) = 0;
  /// How many bytes at the start of the scratch memory the dialect uses by itself.
  virtual int64_t reserved_bytes() const { return 0; }
  /// If so, no number becomes a parameter.
  virtual bool prints_all_numbers() const { return false; }

  /// For a map, fma, convert, pack, extract or any.
  virtual std::string expression(const Kernel& kernel, const Node& node, const Words& operands) = 0;
  virtual std::string quotient(const Node& node, const std::string& dividend) {
    return dividend + " / " + std::to_string(node.number);
  }
  /// `mask` is empty, or has the node's lanes.
  virtual std::string load(const Node& node, const std::string& address, const std::string& stride,
                           const std::string& mask) = 0;
  virtual std::string store(const Node& node, const std::string& address, const std::string& stride,
                            const std::string& value, const std::string& mask) = 0;
  virtual std::string call(const Node& node, const Words& operands) = 0;
  virtual std::string failure() = 0;
  /// The bounds of this part of the grid, given those of the whole; and perhaps another step.
  virtual Words part_of_grid(const Words& bounds) = 0;

  /// What the text so far needs.
  std::set<std::string> definitions;
};

/// Whether it is one of the few numbers that formulas are made of, which are printed as they are.
bool is_common_number(double x);

/// A literal's Node::number, as a parameter.
int64_t parameter_bits(DType dtype, int64_t bits);

/// What the caller spells by itself. An empty word leaves it to the printer.
struct Substitutes {
  /// By node: a literal's value, or a call's whole statement.
  Words nodes;
  /// By buffer: a pointer to its elements.
  Words buffers;
  /// The function's first lines.
  std::string opening;
  /// How many of the first parameters these use.
  int parameters = 0;
};

Code print(const Kernel& kernel, Dialect& dialect, const Substitutes& given = {});

}  // namespace cotan::detail::ir
