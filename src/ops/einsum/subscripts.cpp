// Reading subscripts, and pointing into them.

#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "core/utf8.hpp"
#include "ops/einsum/network.hpp"

namespace cotan {
namespace detail {
namespace {

std::string encode_utf8(int code) {
  if (code < 0x80) return {static_cast<char>(code)};
  const int tail = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  std::string bytes{static_cast<char>(0xFF80 >> tail | code >> 6 * tail)};
  for (int i = tail; i-- > 0;) bytes += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
  return bytes;
}

bool is_space(int code) { return code == ' ' || (code >= '\t' && code <= '\r'); }

/// The text around the character at `offset`, and a caret under it.
std::string marked(std::string_view text, std::size_t offset) {
  constexpr int kContext = 36;
  std::vector<int> codes;
  int target = 0;
  for (std::size_t at = 0; at < text.size();) {
    const Character character = decode_utf8(text.substr(at));
    if (at < offset) ++target;
    codes.push_back(character.code);
    at += character.bytes;
  }
  const int first = std::max(0, target - kContext);
  const int last = std::min(length(codes), target + kContext);
  std::string shown = first > 0 ? "\n  [..] " : "\n  ";
  const std::string caret = "\n" + std::string(shown.size() - 1 + target - first, ' ') + "^";
  for (int i = first; i < last; ++i) {
    shown += is_space(codes[i]) ? " " : codes[i] < ' ' ? "?" : encode_utf8(codes[i]);
  }
  return shown + (last < length(codes) ? " [..]" : "") + caret;
}

/// The terms of a text, with the offset of each label.
struct Terms {
  std::vector<std::vector<int>> labels{{}};
  std::vector<std::vector<std::size_t>> offsets{{}};
  bool has_output = false;
};

Terms read_terms(std::string_view text) {
  Terms terms;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    const auto refuse = [&](const char* why) {
      fail<ShapeError>("einsum: ", why, marked(text, at));
    };
    auto [code, bytes] = decode_utf8(rest);
    if (code == kInvalidCharacter) refuse("the subscripts are not valid UTF-8");
    if (code == '.') {
      if (!rest.starts_with("...")) refuse("a '.' must be part of an ellipsis, '...'");
      code = EinsumLabels::ellipsis;
      bytes = 3;
    }
    if (code == ',' || code == '-' || code == '>') {
      if (code != ',' && !rest.starts_with("->")) refuse("'-' and '>' must be part of '->'");
      if (terms.has_output) refuse("only the labels of one result may follow '->'");
      terms.has_output = code != ',';
      bytes = terms.has_output ? 2 : 1;
      terms.labels.emplace_back();
      terms.offsets.emplace_back();
    } else if (!is_space(code)) {
      terms.labels.back().push_back(code);
      terms.offsets.back().push_back(at);
    }
    at += bytes;
  }
  return terms;
}

}  // namespace

Subscripts parse_subscripts(std::string_view text) {
  Terms terms = read_terms(text);
  if (!terms.has_output) return {EinsumLabels::implicit(std::move(terms.labels)), text, true};
  std::vector<int> output = std::move(terms.labels.back());
  terms.labels.pop_back();
  return {{std::move(terms.labels), std::move(output)}, text, true};
}

std::string label_name(const Subscripts& subscripts, int label) {
  if (label == EinsumLabels::ellipsis) return "...";
  return subscripts.is_text ? encode_utf8(label) : std::to_string(label);
}

std::string point_at(const Subscripts& subscripts, int term, int item) {
  if (!subscripts.is_text) return "";
  const Terms terms = read_terms(subscripts.text);
  if (term >= length(terms.offsets) || item >= length(terms.offsets[term])) return "";
  return marked(subscripts.text, terms.offsets[term][item]);
}

}  // namespace detail

EinsumLabels EinsumLabels::implicit(std::vector<std::vector<int>> inputs) {
  std::map<int, int> counts;  // the ellipsis sorts first
  for (const std::vector<int>& term : inputs) {
    for (const int label : term) ++counts[label];
  }
  std::vector<int> output;
  for (const auto& [label, count] : counts) {
    if (count == 1 || label == ellipsis) output.push_back(label);
  }
  return {std::move(inputs), std::move(output)};
}

}  // namespace cotan
