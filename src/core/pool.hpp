#pragma once

namespace cotan::detail {

#ifndef __has_feature
#define __has_feature(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
inline constexpr bool kPoolKeepsBlocks = false;  // reuse would hide a use after free
#else
inline constexpr bool kPoolKeepsBlocks = true;
#endif

}  // namespace cotan::detail
