// What export_c writes, and what it refuses.

#include "export/support.hpp"
#include "support/expect.hpp"

namespace cotan::testing {
namespace {

Tensor twice(In x) { return 2 * x; }

TEST(ExportedFiles, RefuseANameThatCDoesNotAllow) {
  for (const char* name : {"", "f(void); int g", "2f", "_f", "a b", "f*/", "é", "../f"})
    EXPECT_REFUSED(Error, export_c(name, twice, ones({1})), "no C identifier");
  for (const char* name :
       {"int", "class", "main", "sin", "cexpf", "math", "exit", "f64", "cotan_exact"})
    EXPECT_REFUSED(Error, export_c(name, twice, ones({1})), name, "is taken");
}

TEST(ExportedFiles, HoldNoOtherTextOfTheUsers) {
  const auto op =
      define_op("secret */", {.primal = [](const Tensors& x) { return Tensors{sin(x[0])}; }});
  const CSource code = export_c(
      "f", [&](const std::map<std::string, Tensor>& x) { return op({x.begin()->second}); },
      std::map<std::string, Tensor>{{"secret", ones({2})}});
  EXPECT_EQ((code.header + code.source).find("secret"), std::string::npos);
}

TEST(ExportedFiles, RefuseWhatCCannotHold) {
  EXPECT_REFUSED(UnsupportedError, export_c("f", twice, ones({1}, DType::mp)), "multiprecision");
  const auto in_loop = [](In a) {
    return scan([](In y, In) { return std::pair{linalg::logm(y), y}; }, a, ones({2})).first;
  };
  EXPECT_REFUSED(UnsupportedError, export_c("f", in_loop, eye(2)), "logm");
  const auto large = [](In b) { return sparse::solve(sparse::eye(300), b); };
  EXPECT_REFUSED(UnsupportedError, export_c("f", large, ones({300})), "sparse_solve", "too large");
  const auto legacy = define_op("legacy", {.primal = [](const Tensors& x) { return x; },
                                           .result_like = [](const Tensors& x) { return x; }});
  EXPECT_REFUSED(UnsupportedError, export_c("f", legacy, Tensors{ones({1})}), "legacy");
  const auto captures = [](In p) {
    static_cast<void>(export_c("f", [&](In x) { return p * x; }, ones({})));
    return p;
  };
  EXPECT_REFUSED(TraceError, grad(captures)(ones({})), "captures");
  EXPECT_REFUSED(FileError, export_c("f", twice, ones({1})).save("/dev/null/folder"), "f.h");
}

TEST(ExportedFiles, KeepLoopsAsLoops) {
  const auto f = grad([](In u) {
    const auto step = [](In y, In row) { return std::pair{tanh(y + row), sum(y)}; };
    return sum(scan(step, u(0), u).second) + linalg::slogdet(matmul(u, u)).logabsdet;
  });
  const std::size_t bytes = export_c("f", f, eye(50)).source.size();
  EXPECT_LT(bytes, 50'000);
  EXPECT_LT(export_c("f", f, eye(500)).source.size(), 1.1 * static_cast<double>(bytes));
}

TEST(ExportedFiles, GiveSparsePatterns) {
  const auto f = [](In x) { return square(x(Slice(1))) - x(0); };
  const ScratchFolder folder;
  export_c("slopes", sparse::jacobian(f), ones({4})).save(folder.path());
  std::ofstream(folder / "main.cpp") << R"(#include "slopes.h"
int main() {
  static double work[SLOPES_WORK_BYTES / 8];
  const double x[SLOPES_IN0_SIZE] = {1, 2, 3, 4}, wanted[3][4] = {{-1, 4, 0, 0}, {-1, 0, 6, 0}, {-1, 0, 0, 8}};
  double values[SLOPES_OUT0_NONZEROS];
  static_assert(SLOPES_OUT0_ROWS == 3 && SLOPES_OUT0_COLUMNS == 4 && SLOPES_OUT0_NONZEROS == 6, "");
  if (slopes(x, values, work) != 0) return 1;
  for (int k = 0; k < 6; ++k) {
    if (values[k] != wanted[slopes_out0_rows[k]][slopes_out0_columns[k]] || values[k] == 0) return 2;
  }
  return slopes_out0_row_starts[1] == 2 && slopes_out0_row_starts[3] == 6 ? 0 : 3;
})";
  EXPECT_TRUE(CProgram().shell(
      "cd '" + folder.path().string() +
      "' && " COTAN_GCC " -Wall -Wextra -pedantic -Werror slopes.c main.cpp -lm && ./a.out"));
}

}  // namespace
}  // namespace cotan::testing
