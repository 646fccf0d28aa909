// What exported code calls that C99 does not have. Each is text that goes into the source only if
// the code needs it, since compilers warn of a static function that is not used.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cotan::detail::ir {

/// A C function, type or macro. Its name begins with cotan_. One with no name is always needed.
struct C99Definition {
  std::string name, text;
};

/// Appends the paragraphs of the text. Each defines the first name in it that begins with cotan_,
/// and ends with an empty line.
void add_c99_definitions(std::string_view text, std::vector<C99Definition>& definitions);

/// Each uses only those before it.
std::vector<C99Definition> c99_functions();

/// The includes, the types, and those of the definitions that the code needs.
std::string c99_prelude(std::string_view code, const std::vector<C99Definition>& definitions);

}  // namespace cotan::detail::ir
