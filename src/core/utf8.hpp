#pragma once

#include <bit>
#include <string_view>

namespace cotan::detail {

inline constexpr int kInvalidCharacter = -1;

struct Character {
  int code;
  std::size_t bytes;
};

/// The first character of a text that is not empty. One invalid byte counts as a character.
inline Character decode_utf8(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const std::size_t bytes = std::countl_one(lead);
  if (bytes == 0) return {lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return {kInvalidCharacter, 1};
  int code = lead & (0x7F >> bytes);
  for (std::size_t i = 1; i < bytes; ++i) {
    if ((text[i] & 0xC0) != 0x80) return {kInvalidCharacter, 1};
    code = code << 6 | (text[i] & 0x3F);
  }
  constexpr int kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code < 0xE000;
  if (code < kSmallest[bytes] || code > 0x10FFFF || surrogate) return {kInvalidCharacter, 1};
  return {code, bytes};
}

}  // namespace cotan::detail
