# Makes Doxygen read the comment at the top of a header as that file's description.
1,/^#pragma once/ {
  s|^//   |///     |
  s|^//( \|$)|///\1|
  s|^#pragma once|/// @file|
}
# The comments are plain text, in which neither a<b> nor <cmath> is HTML. An indented example
# needs no such escape.
/^ *\/\/\/     / b
/\/\/\// s|([[:alnum:] ])<([[:alpha:]])|\1\\<\2|g
