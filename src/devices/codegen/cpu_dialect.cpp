#include "core/fail.hpp"
#include "devices/codegen/dialect.hpp"

namespace cotan::detail::codegen {
namespace {

class CpuDialect final : public Dialect {
 public:
  constexpr explicit CpuDialect(bool has_avx2) : has_avx2_(has_avx2) {}

  int lanes() const override { return has_avx2_ ? 4 : 2; }

  std::string prelude() const override {
    std::string source =
        "#define ENTRY\n"
        "#define HELPER static __attribute__((noinline))\n"
        "typedef __INT64_TYPE__ i64;\n"
        "typedef __INT32_TYPE__ i32;\n"
        "typedef unsigned char u8;\n"
        "typedef double f64;\n"
        "typedef float f32;\n";
    const auto add_vector = [&](const char* type, int count) {
      source += text("typedef ", type, ' ', type, 'x', count, " __attribute__((vector_size(", count,
                     " * sizeof(", type, ")), aligned(1), may_alias));\n");
    };
    for (const char* type : {"i64", "f64", "i32", "f32", "u8"}) add_vector(type, lanes());
    for (const char* type : {"i32", "f32", "u8"}) add_vector(type, 2 * lanes());
    return source;
  }

  std::string converted(const std::string& vector, const std::string& type) const override {
    return "__builtin_convertvector(" + vector + ", " + type + ")";
  }

  std::optional<std::string> square_root(DType dtype, int count) const override {
    if (!has_avx2_) return std::nullopt;
    if (dtype == DType::f64) return "__builtin_ia32_sqrtpd256";
    return count == 8 ? "__builtin_ia32_sqrtps256" : "__builtin_ia32_sqrtps";
  }

 private:
  bool has_avx2_;
};

constinit const CpuDialect narrow(false), wide(true);

}  // namespace

const Dialect& cpu_dialect(bool has_avx2) { return has_avx2 ? wide : narrow; }

}  // namespace cotan::detail::codegen
