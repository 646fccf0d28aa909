#include "io/keys.hpp"

#include <charconv>

#include "core/utf8.hpp"
#include "cotan/detail/function_ref.hpp"

namespace cotan::detail {
namespace {

constexpr std::string_view kSuffix = ".npy", kEscapedFolder = "cotan-escaped-v1/";

/// Each byte of the characters that are not kept becomes % and two hexadecimal digits.
std::string escaped(std::string_view text, FunctionRef<bool(int code)> keep) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string result;
  while (!text.empty()) {
    const auto [code, bytes] = decode_utf8(text);
    for (const char byte : text.substr(0, bytes)) {
      if (keep(code)) {
        result += byte;
      } else {
        result += {'%', kDigits[byte >> 4 & 15], kDigits[byte & 15]};
      }
    }
    text.remove_prefix(bytes);
  }
  return result;
}

bool is_printable(int code) { return code >= ' ' && (code < 0x7F || code >= 0xA0); }

bool is_plain_key(std::string_view key) {
  // NumPy looks for a member of the key's own name first, so "a.npy" would find the key "a".
  if (key.ends_with(kSuffix) || key.starts_with(kEscapedFolder)) return false;
  const std::string steps = '/' + std::string(key) + '/';
  for (const std::string_view special : {"//", "/./", "/../", "\\"}) {
    if (steps.find(special) != std::string::npos) return false;
  }
  return escaped(key, [](int code) { return is_printable(code); }) == key;
}

}  // namespace

std::string member_name(std::string_view key) {
  if (is_plain_key(key)) return std::string(key) += kSuffix;
  const auto is_alphanumeric = [](int code) {
    return (code >= '0' && code <= '9') || (code >= 'A' && code <= 'Z') ||
           (code >= 'a' && code <= 'z');
  };
  return std::string(kEscapedFolder).append(escaped(key, is_alphanumeric)).append(kSuffix);
}

std::string key_of_member(std::string_view name) {
  if (name.ends_with(kSuffix)) name.remove_suffix(kSuffix.size());
  return name.starts_with(kEscapedFolder) ? unescaped(name.substr(kEscapedFolder.size()))
                                          : std::string(name);
}

std::string escaped_step(std::string_view name) {
  return escaped(name, [](int code) { return code != '/' && code != '%'; });
}

std::string unescaped(std::string_view escaped) {
  std::string text;
  while (!escaped.empty()) {
    const char* first = escaped.data();
    unsigned char byte = 0;
    const bool is_escape = escaped.size() >= 3 && *first == '%' &&
                           std::from_chars(first + 1, first + 3, byte, 16).ptr == first + 3;
    text += is_escape ? static_cast<char>(byte) : *first;
    escaped.remove_prefix(is_escape ? 3 : 1);
  }
  return text;
}

std::string quoted_key(std::string_view key) {
  constexpr std::size_t kLongest = 200;
  return '\'' + escaped(key.substr(0, kLongest), [](int code) { return is_printable(code); }) +
         (key.size() > kLongest ? "...'" : "'");
}

}  // namespace cotan::detail
