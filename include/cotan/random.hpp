// Random numbers, as pure functions of a key.
//
// There is no hidden state: the same key always gives the same numbers. So use each key once, and
// call split or fold_in to get more keys.
//
//   const Tensor keys = random::split(random::key(42));
//   const Tensor noise = random::normal(keys(0), {100, 3});
//   const Tensor order = random::permutation(keys(1), 100);
//
// A key is an i64 tensor of shape [2], so it can be batched, traced and saved like any other. A key
// of another dtype raises DTypeError, and one of another shape raises ShapeError. The generator is
// counter-based (Threefry-2x64, 20 rounds), so its stream does not depend on the device or the
// number of threads. stats.hpp has more distributions.
#pragma once

#include "cotan/tensor.hpp"

#pragma GCC visibility push(default)

namespace cotan::random {

/// Returns the key for a seed.
Tensor key(detail::Whole<std::uint64_t> seed);
/// Returns `count` independent keys, as the rows of a tensor of shape [count, 2].
Tensor split(const Tensor& key, detail::Whole<std::int64_t> count = 2);
/// Returns a new key that is independent for each value of `integer`, such as the number of a step.
/// Raises ShapeError or DTypeError unless that is an integer scalar.
Tensor fold_in(const Tensor& key, const Tensor& integer);

/// Returns a tensor of the given shape whose elements are uniform in [0, 1). In a complex dtype,
/// both parts are. Raises DTypeError unless the dtype is floating point.
Tensor uniform(const Tensor& key, const Shape& shape, DType dtype = DType::f64);
/// Returns a tensor of the given shape whose elements are normal, with mean 0 and variance 1. In a
/// complex dtype, each part has variance 1/2. Raises DTypeError unless the dtype is floating point.
Tensor normal(const Tensor& key, const Shape& shape, DType dtype = DType::f64);
/// Returns an i64 tensor of the given shape whose elements are uniform from `low` to `high - 1`.
/// Raises NumericError unless that range holds from 1 to 2^63 - 1 values.
Tensor integers(const Tensor& key, const Shape& shape, detail::Whole<std::int64_t> low,
                detail::Whole<std::int64_t> high);
/// Returns the integers from 0 to n - 1 in random order, as an i64 vector.
Tensor permutation(const Tensor& key, detail::Whole<std::int64_t> n);

}  // namespace cotan::random

#pragma GCC visibility pop
