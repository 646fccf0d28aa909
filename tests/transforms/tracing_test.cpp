// What compile traces, keeps and shows.

#include "support/expect.hpp"

namespace cotan::testing {
namespace {

constexpr CompileOptions kUnfused{.fuse = false};

TEST(Tracing, HappensOnceForEachSignature) {
  const auto f = compile(
      [](const Tensors& x, int power, const std::string& word) {
        return pow(x[0], power) + static_cast<int>(word.size());
      },
      kUnfused);
  const auto traces_after = [&](const Tensors& x, int power, const char* word) {
    EXPECT_CLOSE(f(x, power, word), pow(x[0], power) + static_cast<int>(std::string(word).size()));
    return f.trace_count();
  };
  EXPECT_EQ(traces_after({tensor(2)}, 3, "a"), 1);
  EXPECT_EQ(traces_after({tensor(5)}, 3, "a"), 1);
  EXPECT_EQ(traces_after({tensor(5)}, 4, "a"), 2);
  EXPECT_EQ(traces_after({tensor(5)}, 4, "ab"), 3);
  EXPECT_EQ(traces_after({tensor({5})}, 3, "a"), 4);
  EXPECT_EQ(traces_after({tensor(5), tensor(1)}, 3, "a"), 5);
  EXPECT_EQ(
      compile([](In x, In k) { return x * (k + 1); }, kUnfused)(ones({2}, DType::f32), Tensor(0.5))
          .dtype(),
      DType::f32);
}

TEST(Tracing, DropsRepeatsAndDeadCodeButKeepsChecks) {
  const auto f =
      compile([](In x) { return static_cast<void>(tan(x)), sin(x * 2) + sin(x * 2); }, kUnfused);
  EXPECT_EQ(f.program(ones({3})).to_string(),
            "program(%0: f64[3])\n"
            "  %2: f64[3] = multiply(%0, 2)\n"
            "  %3: f64[3] = sin(%2)\n"
            "  %4: f64[3] = add(%3, %3)\n"
            "  return %4\n");
  EXPECT_REFUSED(NumericError,
                 compile([](In a) { return static_cast<void>(linalg::cholesky(a)), a; })(-eye(2)),
                 "cholesky");
}

TEST(Tracing, DrawsUsersNamesAsText) {
  const auto op = define_op("a\"];\\N&lt;", {.primal = [](const Tensors& x) { return x; }});
  const std::string dot = compile(op, kUnfused).program(Tensors{ones({2})}).to_dot();
  EXPECT_NE(dot.find(R"(op0 [label="a\"];\\N&amp;lt;")"), std::string::npos) << dot;
  EXPECT_NE(dot.find("in0 -> op0"), std::string::npos) << dot;
}

TEST(Guards, FollowBranchesAndRunBeforeWhatTheyProtect) {
  const auto f =
      compile([](In a) { return a(0, 0) > 0 ? (a(1, 1) > 0 ? linalg::cholesky(a) : 2 * a) : -a; });
  for (int round = 0; round < 2; ++round) {
    EXPECT_CLOSE(f(diag({4, 9})), diag({2, 3}));
    EXPECT_CLOSE(f(diag({4, -9})), diag({8, -18}));
    EXPECT_CLOSE(f(diag({-4, 9})), diag({4, -9}));
  }
  EXPECT_EQ(f.trace_count(), 3);
  const auto outer = compile(grad([&](In a) { return sum(f(a)); }));
  EXPECT_CLOSE(outer(diag({-4, 9})), -ones({2, 2}));
  EXPECT_CLOSE(outer(diag({4, -9})), 2 * ones({2, 2}));
  EXPECT_REFUSED(TraceError, compile([](In x) { return x * x.item(); })(tensor(2)), "cond",
                 "where");
}

TEST(Guards, AllowSizesFromData) {
  const auto f = compile([](In x) { return pad_to_match(x(x > 0), x, 0) * shape_of(x, 0); });
  EXPECT_CLOSE(f(tensor({-1, 2, 3})), tensor({6, 9, 0}));
  EXPECT_CLOSE(f(tensor({1, -2, 3})), tensor({3, 9, 0}));
  EXPECT_CLOSE(f(tensor({-1, -2, 3})), tensor({9, 0, 0}));
  EXPECT_EQ(f.trace_count(), 2);
}

TEST(Captures, AreFrozenUnlessTrackedOrVerified) {
  Tensor weight = tensor(2);
  const auto scaled = [&](In x) { return weight * x; };
  const auto frozen = compile(scaled, kUnfused),
             verified = compile(scaled, {.fuse = false, .verify = true});
  EXPECT_EQ((frozen(tensor(1)) + verified(tensor(1)) + verified(tensor(1))).item(), 6);
  weight = tensor(3);
  EXPECT_EQ(frozen(tensor(1)).item(), 2);
  EXPECT_REFUSED(TraceError, verified(tensor(1)), "changed");

  const auto tracked = compile(scaled, kUnfused);
  EXPECT_GRADIENT([&](In w) { return weight = w * w, tracked(tensor(5)); }, tensor(3), tensor(30));
}

}  // namespace
}  // namespace cotan::testing
