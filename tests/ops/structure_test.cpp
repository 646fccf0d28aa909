// Views, indexing, gather and scatter, against results worked out by hand.

#include "support/expect.hpp"

namespace cotan::testing {
namespace {

TEST(Views, ShareTheirMemory) {
  const Tensor x = counting({4, 3}), row = x(2),
               regrouped = reshape(transpose(transpose(x))(Slice(2)), {6});
  EXPECT_EQ(row.span<double>().data(), x.span<double>().data() + 6);
  EXPECT_EQ(regrouped.span<double>().data(), row.span<double>().data());
}

TEST(Views, Rearrange) {
  const Tensor x = counting({2, 3});
  EXPECT_CLOSE(reshape(transpose(x), {-1}), tensor({0, 3, 1, 4, 2, 5}));
  EXPECT_CLOSE(reshape(counting({2, 8})(Slice(), Slice(0, 4)), {2, 2, 2})(1),
               tensor({{8, 9}, {10, 11}}));
  EXPECT_CLOSE(flip(x, 1), tensor({{2, 1, 0}, {5, 4, 3}}));
  EXPECT_CLOSE(roll(x, -4, 1), tensor({{1, 2, 0}, {4, 5, 3}}));
  EXPECT_EQ(moveaxis(zeros({2, 3, 4, 5}), {0, 1}, {-1, 1}).shape(), (Shape{4, 3, 5, 2}));
  EXPECT_CLOSE(broadcast_in_dim(tensor({1, 2}), {2, 3}, {0}), tensor({{1, 1, 1}, {2, 2, 2}}));
  EXPECT_CLOSE(adjoint(tensor({{1, kI}})), tensor({{1}, {-kI}}));
  EXPECT_CLOSE(diagonal(x), tensor({0, 4}));
  EXPECT_CLOSE(diag_embed(x, 0, 2)(1), tensor({{0, 1, 0}, {0, 4, 0}}));
  EXPECT_CLOSE(tril(x + 1) - triu(x + 1, 2), tensor({{1, 0, -3}, {4, 5, 0}}));
  EXPECT_EQ(trace(counting({3, 3})).item(), 12);
}

TEST(Views, JoinAndSplit) {
  const Tensor x = counting({6});
  EXPECT_CLOSE(stack(split(x, 3), 1), tensor({{0, 2, 4}, {1, 3, 5}}));
  EXPECT_CLOSE(split(x, {2, 5})[1], tensor({2, 3, 4}));
  EXPECT_EQ(split(x, {2}).front().size(), 2);
  EXPECT_CLOSE(concatenate({ints({7}), zeros({0}), x(Slice(4))}), tensor({7, 4, 5}));
  EXPECT_EQ(stack({tensor(1).astype(DType::f32), 0.5}).dtype(), DType::f32);
  EXPECT_REFUSED(ShapeError, split(x, 4), "equal parts");
  EXPECT_REFUSED(ShapeError, concatenate({ones({2, 3}), ones({2, 4})}), "[2, 3]", "[2, 4]");
}

TEST(Pad, MatchesAnElementByElementLoop) {
  for (int n = 0; n < 4; ++n) {
    for (int gap = 0; gap < 3; ++gap) {
      for (int low = -5; low < 3; ++low) {
        for (int high = -5; high < 3; ++high) {
          const int size = low + std::max((n - 1) * (gap + 1) + 1, 0) + high;
          if (size < 0) continue;
          std::vector<double> want(size);
          for (int i = 0; i < n; ++i) {
            if (const int at = low + i * (gap + 1); at >= 0 && at < size) want[at] = i + 1;
          }
          ASSERT_EQ(pad(counting({n}) + 1, {low}, {high}, {gap}).to_vector(), want)
              << n << ' ' << gap << ' ' << low << ' ' << high;
        }
      }
    }
  }
  EXPECT_REFUSED(ShapeError, pad(ones({2}), {-2}, {-1}), "cut more");
}

TEST(Subscripts, SliceAsPythonDoes) {
  const Tensor x = counting({6});
  EXPECT_CLOSE(x(Slice(-2, 100)), tensor({4, 5}));
  EXPECT_CLOSE(x(Slice({}, {}, -2)), tensor({5, 3, 1}));
  EXPECT_CLOSE(x(Slice(4, -100, -3)), tensor({4, 1}));
  EXPECT_CLOSE(x(Slice(1, {}, INT64_MAX)), tensor({1}));
  EXPECT_EQ(x(Slice(4, 2)).size(), 0);
  EXPECT_REFUSED(ShapeError, x(6), "6", "[6]");
  EXPECT_REFUSED(ShapeError, x(0, 0), "too many");
  EXPECT_REFUSED(ShapeError, x(ints({-7})), "-7");
  EXPECT_REFUSED(DTypeError, x(tensor({1})), "astype");
}

TEST(Subscripts, PlaceIndexTensorsAsNumPyDoes) {
  const Tensor x = counting({2, 3, 4}), i = ints({1, 0, 1, 1, 0});
  EXPECT_EQ(x(Slice(), i, i).shape(), (Shape{2, 5}));
  EXPECT_EQ(x(i, Slice(), i).shape(), (Shape{5, 3}));
  EXPECT_EQ(x(0, Slice(), i).shape(), (Shape{5, 3}));
  EXPECT_EQ(x(newaxis, Slice(), 0, i).shape(), (Shape{1, 2, 5}));
  EXPECT_CLOSE(x(ints({1, 0}), Slice(1), ints({-1, 2})), tensor({{19, 23}, {6, 10}}));
  EXPECT_CLOSE(x(0)(reshape(ints({0, 2}), {2, 1}), ints({1, 3})), tensor({{1, 3}, {9, 11}}));
  EXPECT_CLOSE(x(x > 21), tensor({22, 23}));
  EXPECT_CLOSE(x(1, ints({1, 0, 1}) > 0, 0), tensor({12, 20}));
}

TEST(Subscripts, UpdateACopy) {
  const Tensor x = zeros({2, 3});
  EXPECT_CLOSE(x.at(Slice(), 1).set(tensor({1, 2})), tensor({{0, 1, 0}, {0, 2, 0}}));
  EXPECT_CLOSE(x.at(1, ints({2, 0, 2})).add(tensor({1, 2, 4})), tensor({{0, 0, 0}, {2, 0, 5}}));
  EXPECT_CLOSE(x.at(Slice({}, {}, -1), ints({2, 2})).set(tensor({{1, 2}, {3, 4}})),
               tensor({{0, 0, 4}, {0, 0, 2}}));
  EXPECT_CLOSE(x.at(counting({2, 3}) > 3).set(9), tensor({{0, 0, 0}, {0, 9, 9}}));
  EXPECT_CLOSE(x, zeros({2, 3}));
  EXPECT_REFUSED(ShapeError, x.at(0).set(ones({2, 3})), "[2, 3]", "[3]");
}

TEST(Gather, TakesAlongOneAxis) {
  const Tensor x = counting({2, 3});
  EXPECT_CLOSE(take(x, ints({-1, 0}), 1), tensor({{2, 0}, {5, 3}}));
  EXPECT_CLOSE(take_along_axis(x, reshape(ints({2, 0}), {2, 1}), 1), tensor({{2}, {3}}));
  EXPECT_CLOSE(dynamic_slice(x, ints({-4, 9}), {1, 2}), tensor({{1, 2}}));
  EXPECT_CLOSE(dynamic_update_slice(x, tensor({{8, 9}}), ints({1, 2})),
               tensor({{0, 1, 2}, {3, 8, 9}}));
  EXPECT_CLOSE(dynamic_truncate(x, tensor(1.6), 1), tensor({{0, 1}, {3, 4}}));
  EXPECT_CLOSE(pad_to_match(x(0), ones({4}), 0), tensor({0, 1, 2, 0}));
  EXPECT_REFUSED(ShapeError, vmap([&](In at) { return take(x, at, 1); })(ints({0, 3})), "take",
                 "3");
}

TEST(Gather, FollowsTheDimensionNumbers) {
  const Tensor x = counting({2, 3, 4});
  // For each matrix, windows of two entries of a row. The starts are (column, row), down axis 0.
  const Tensor starts = reshape(ints({0, 9, 1, 2, 2, 0, -1, 1}), {2, 2, 2});
  const GatherDimensions numbers{.offset_dims = {1},
                                 .collapsed_slice_dims = {1},
                                 .operand_batching_dims = {0},
                                 .start_indices_batching_dims = {1},
                                 .start_index_map = {2, 1},
                                 .index_vector_dim = 0};
  EXPECT_CLOSE(gather(x, starts, numbers, {1, 1, 2}),
               tensor({{{8, 2}, {9, 3}}, {{13, 18}, {14, 19}}}));
  EXPECT_REFUSED(ShapeError, gather(x, starts, numbers, {1, 1, 5}), "gather", "[1, 1, 5]");
  EXPECT_REFUSED(ShapeError, gather(x, starts, numbers, {1, 2, 2}), "collapsed");
}

TEST(Scatter, CombinesUpdatesAndDropsThoseOutside) {
  const Tensor x = tensor({1, 2, 3, 4}), starts = ints({1, 1, 3, -1}),
               updates = tensor({{5, 0}, {6, 7}, {8, 9}, {9, -1}});
  const ScatterDimensions numbers{
      .update_window_dims = {1}, .scatter_dims_to_operand_dims = {0}, .index_vector_dim = 1};
  EXPECT_CLOSE(scatter(x, starts, updates, numbers), tensor({-1, 6, 7, 8}));
  EXPECT_CLOSE(scatter(x, starts, updates, numbers, ScatterMode::add), tensor({0, 13, 10, 12}));
  EXPECT_CLOSE(scatter(x, starts, updates, numbers, ScatterMode::min), tensor({-1, 2, 0, 4}));
  EXPECT_CLOSE(scatter(x, starts, updates, numbers, ScatterMode::max), tensor({1, 6, 7, 8}));
  EXPECT_REFUSED(ShapeError, scatter(x, starts, ones({3, 2}), numbers), "[3, 2]");
}

}  // namespace
}  // namespace cotan::testing
