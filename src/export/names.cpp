#include "export/names.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace cotan::detail {
namespace {

// In these lists, each word has a space on both sides.
constexpr std::string_view kKeywords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await"
    " co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
    " decltype default delete do double dynamic_cast else enum explicit export extern false float"
    " for friend goto if inline int long main mutable namespace new noexcept not not_eq nullptr"
    " operator or or_eq private protected public register reinterpret_cast requires restrict return"
    " short signed sizeof static static_assert static_cast std struct switch template this"
    " thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned using"
    " virtual void volatile while xor xor_eq ";

// Each also with the suffixes f and l, and with the prefix c.
constexpr std::string_view kMathematics =
    " abs acos acosh arg asin asinh atan atan2 atanh cbrt ceil conj copysign cos cosh drem erf erfc"
    " exp exp10 exp2 expm1 fabs fdim finite floor fma fmax fmin fmod frexp gamma hypot ilogb imag"
    " isinf isnan j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround modf"
    " nan nearbyint nextafter nexttoward pow proj real remainder remquo rint round roundeven scalb"
    " scalbln scalbn signbit significand sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn ";

// The standard headers, which NAME.h could hide, and what compilers and those headers define.
constexpr std::string_view kLibrary =
    " assert complex ctype errno features fenv inttypes iso646 limits locale math setjmp signal"
    " stdarg stdbool stddef stdint stdio stdlib string tgmath time wchar wctype"
    " I NAN INFINITY NULL MAXFLOAT fpclassify isfinite isgreater isgreaterequal isless islessequal"
    " islessgreater isnormal isunordered math_errhandling signgam linux unix"
    " abort alloca atof atoi bcmp bcopy bzero calloc div exit ffs fopen fork fprintf fputc fputs"
    " fread free fscanf fwrite imaxabs index isalnum isalpha isblank iscntrl isdigit isgraph "
    "islower"
    " isprint ispunct isspace isupper isxdigit labs llabs malloc memchr memcmp memcpy memmove "
    "memset"
    " printf putc putchar puts qsort rand realloc rindex scanf snprintf sprintf sscanf strcat "
    "strchr"
    " strcmp strcpy strcspn strdup strftime strlen strncat strncmp strncpy strpbrk strrchr strspn"
    " strstr tolower toupper vfprintf vfscanf vprintf vscanf vsnprintf vsprintf vsscanf ";

// The names at the top level of the source that do not begin with cotan_.
constexpr std::string_view kOurs = " u8 i32 i64 f32 f64 c64 c128 Map Piece bound_at run_list ";

bool lists(std::string_view words, std::string_view name) {
  return words.find(text(' ', name, ' ')) != std::string_view::npos;
}

bool is_mathematical(std::string_view name) {
  const auto has_stem = [](std::string_view own) {
    return lists(kMathematics, own) || ((own.ends_with('f') || own.ends_with('l')) &&
                                        lists(kMathematics, own.substr(0, own.size() - 1)));
  };
  return has_stem(name) || (name.starts_with('c') && has_stem(name.substr(1)));
}

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

bool is_library_macro(std::string_view name) {
  constexpr std::string_view kFamilies[] = {"FP_", "M_", "HUGE_VAL", "MATH_ERR"};
  return name.ends_with("_t") || name.ends_with("_MAX") || name.ends_with("_MIN") ||
         std::ranges::any_of(kFamilies, [&](auto family) { return name.starts_with(family); });
}

}  // namespace

void require_c_name(const std::string& name) {
  constexpr std::size_t kLongest = 200;  // with a suffix, it names a file
  const auto is_allowed = [](char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_'; };
  if (name.empty() || name.size() > kLongest || !is_letter(name[0]) ||
      !std::ranges::all_of(name, is_allowed)) {
    fail<Error>("export_c: the name '", name.substr(0, kLongest),
                "' is no C identifier; it takes a letter, and then letters, digits and _, at most ",
                kLongest, " in all");
  }
  const char* owner = lists(kKeywords, name) ? "C or C++"
                      : is_mathematical(name) || lists(kLibrary, name) || is_library_macro(name)
                          ? "the C library"
                      : lists(kOurs, name) || name.starts_with("cotan_") ||
                              name.starts_with("Cotan_") || name.starts_with("COTAN_")
                          ? "the exported code"
                          : nullptr;
  if (owner != nullptr)
    fail<Error>("export_c: the name '", name, "' is taken by ", owner, "; choose another");
}

}  // namespace cotan::detail
