#include "cotan/gradcheck/generators.hpp"

#include <gtest/gtest.h>

#include <set>

#include "core/node.hpp"
#include "cotan/cotan.hpp"

namespace cotan::generators {
namespace {

template <class T>
std::vector<rc::Shrinkable<T>> samples(const rc::Gen<T>& generator, std::uint64_t count = 60) {
  std::vector<rc::Shrinkable<T>> drawn;
  for (std::uint64_t seed = 0; seed < count; ++seed) drawn.push_back(generator(rc::Random(seed)));
  return drawn;
}

/// What RapidCheck would report for each sample that `fails`.
template <class T, class Fails>
std::vector<T> shrunk(const rc::Gen<T>& generator, const Fails& fails) {
  std::vector<T> smallest;
  for (const auto& sample : samples(generator)) {
    if (fails(sample.value()))
      smallest.push_back(rc::shrinkable::findLocalMin(sample, fails).first);
  }
  EXPECT_FALSE(smallest.empty());
  return smallest;
}

TEST(Generators, ShapesCoverTheirRangesAndShrink) {
  std::set<std::size_t> ranks;
  std::set<std::int64_t> extents;
  for (const auto& sample : samples(shapes({.min_rank = 1, .min_extent = 2}))) {
    const Shape shape = sample.value();
    ranks.insert(shape.size());
    extents.insert(shape.begin(), shape.end());
  }
  EXPECT_EQ(ranks, (std::set<std::size_t>{1, 2, 3}));
  EXPECT_EQ(extents, (std::set<std::int64_t>{2, 3, 4}));
  const auto fails = [](const Shape& shape) { return !shape.empty() && shape.back() >= 2; };
  for (const Shape& shape : shrunk(shapes(), fails)) EXPECT_EQ(shape, Shape{2});
}

TEST(Generators, PairsBroadcastAndOftenDiffer) {
  int different = 0;
  for (const auto& sample : samples(broadcast_pairs())) {
    const auto [a, b] = sample.value();
    EXPECT_NO_THROW((void)(zeros(a) + zeros(b)));
    different += a == b ? 0 : 1;
  }
  EXPECT_GT(different, 20);
}

TEST(Generators, TensorsComeInEveryDTypeAndShrinkToAnF64Scalar) {
  std::set<DType> seen;
  for (const auto& sample : samples(tensors(shapes(), dtypes())))
    seen.insert(sample.value().dtype());
  EXPECT_EQ(seen.size(), 9U);
  for (const Tensor& x :
       shrunk(tensors(shapes(), inexact_dtypes()), [](const Tensor&) { return true; })) {
    EXPECT_EQ(x.dtype(), DType::f64);
    EXPECT_EQ(x.ndim(), 0);
  }
}

TEST(Generators, StridedViewsKeepTheirValuesAndShrinkToDense) {
  const Tensor x = reshape(arange(24.0), {2, 3, 4});
  const auto views = strided(rc::gen::just(x));
  std::set<std::vector<std::int64_t>> layouts;
  for (const auto& sample : samples(views)) {
    const Tensor view = sample.value();
    EXPECT_EQ(view.shape(), x.shape());
    EXPECT_EQ(view.to_vector(), x.to_vector());
    layouts.insert(detail::node(view).strides);
  }
  EXPECT_GT(layouts.size(), 40U);
  for (const Tensor& view : shrunk(views, [](const Tensor&) { return true; })) {
    EXPECT_EQ(detail::node(view).strides, (Shape{12, 4, 1}));
  }
  for (const auto& sample : samples(strided(tensors(shapes(), dtypes())))) {
    EXPECT_NE(rc::toString(sample.value()).find("with strides"), std::string::npos);
  }
}

TEST(Generators, MatricesHaveTheirPromisedSpectra) {
  for (const DType dtype : {DType::f64, DType::c128, DType::mp}) {
    const MatrixOptions options{.min_size = 2, .dtype = dtype, .batch = {2}};
    for (const auto& sample : samples(unitary_matrices(options), 5)) {
      const Tensor q = sample.value();
      EXPECT_EQ(q.dtype(), dtype);
      EXPECT_TRUE(allclose(matmul(q, adjoint(q)), eye(q.shape(-1)), 0, 1e-14));
    }
    for (const auto& sample : samples(definite_matrices(100, options), 5)) {
      const Tensor a = sample.value();
      EXPECT_TRUE(all(a == adjoint(a)));
      EXPECT_TRUE(allclose(linalg::eigvalsh(a)(ellipsis, 0), 0.01));
    }
    for (const auto& sample : samples(conditioned_matrices(1e4, options), 5)) {
      const Tensor s = linalg::svdvals(sample.value());
      EXPECT_TRUE(allclose(s(ellipsis, 0) / s(ellipsis, -1), 1e4));
    }
  }
}

TEST(Generators, RefuseImpossibleOptions) {
  EXPECT_THROW(shapes({.min_rank = 4}), ShapeError);
  EXPECT_THROW(conditioned_matrices(0.5), NumericError);
  EXPECT_THROW(unitary_matrices({.dtype = DType::i32}), DTypeError);
}

}  // namespace
}  // namespace cotan::generators
