// A length with no prime factor over 7 goes to Stockham's algorithm: one launch for each factor, in
// which a thread transforms that many entries in its registers. Each pass writes its results in the
// order that the next one reads, so there is no bit reversal. Any other length n becomes a cyclic
// convolution of such a length, by Bluestein's identity 2 j k = j^2 + k^2 - (k - j)^2.
//
// A dense tensor is taken as [outer, n, inner], and neighbouring threads take neighbours along
// `inner`, so no axis needs a transpose. The tables of roots are computed on the device for each
// call. So there is no plan to keep, and a graph can hold the whole transform.

#include "devices/gpu/matrices/fft.hpp"

#include <algorithm>
#include <bit>

#include "devices/gpu/matrices/families.hpp"

namespace cotan::detail::gpu::matrices {

// With w(k, n) = exp(sign 2 pi i k / n), entry k of each table is:
//   roots   w(k, n)
//   chirp   w(k^2, 2 n)
//   filter  the conjugate chirp at the cyclic distance of k from 0, over `count`; 0 from n on
// The angle is folded into the first octant in integers, so a root is good to its last digit or so.
constexpr Family kFourierTable{.name = "fourier_table", .dtypes = kComplexes, .text = R"(
DEVICE c128 root(i64 k, i64 n, i64 sign) {
  const i64 quarters = (8 * k + n) / (2 * n);
  const f64 angle = 1.5707963267948966 * (f64(4 * k - quarters * n) / f64(n));
  c128 w(cos(angle), sin(angle));
  if (quarters & 1) w = c128(-w.im, w.re);
  if (quarters & 2) w = -w;
  return sign > 0 ? w : conj(w);
}
KERNEL(i64 count, i64 table, i64 n, i64 sign, T* out) {
  FOR_GRID(k, count) {
    const u64 j = table == 2 ? min(k, count - k) : k;
    const c128 w = root(table == 0 ? j : j * j % u64(2 * n), table == 0 ? n : 2 * n, sign);
    out[k] = table != 2 ? T(w) : j < u64(n) ? T(conj(w) / f64(count)) : T(0);
  }
})"};

// The passes before this one have left transforms of length `done`. This one joins RADIX of them.
constexpr Family kFourierPass{
    .name = "fourier_pass", .dtypes = kComplexes, .variants = 7, .text = R"(
constexpr int RADIX = VARIANT < 4 ? 16 >> VARIANT : 2 * VARIANT - 5;
DEVICE T times(T a, T w) {
  return {multiply_add(a.re, w.re, -a.im * w.im), multiply_add(a.re, w.im, a.im * w.re)};
}
// In place. w holds the roots of order RADIX.
DEVICE void transform(T (&v)[RADIX], const T (&w)[RADIX]) {
  T y[RADIX];
  if constexpr (RADIX % 2 == 0) {
    UNROLL for (int pass = 0; pass < 4 - VARIANT; ++pass) {
      const int done = 1 << pass;
      UNROLL for (int j = 0; j < RADIX / 2; ++j) {
        const int k = j % done;
        const T a = v[j], b = v[j + RADIX / 2], turned = k == 0 ? b : times(b, w[k * RADIX / 2 / done]);
        y[2 * j - k] = a + turned, y[2 * j - k + done] = a - turned;
      }
      UNROLL for (int t = 0; t < RADIX; ++t) v[t] = y[t];
    }
  } else {
    UNROLL for (int k = 0; k < RADIX; ++k) {
      y[k] = v[0];
      UNROLL for (int t = 1; t < RADIX; ++t)
        y[k] = k == 0 ? y[k] + v[t] : multiply_add(v[t], w[k * t % RADIX], y[k]);
    }
    UNROLL for (int t = 0; t < RADIX; ++t) v[t] = y[t];
  }
}
KERNEL(i64 count, i64 n, i64 inner, i64 done, const T* roots, const T* x, T* out) {
  const i64 part = n / RADIX, root_step = part / done;
  T w[RADIX];
  UNROLL for (int t = 0; t < RADIX; ++t) w[t] = roots[t * part];
  FOR_GRID(item, count) {
    const i64 row = item / inner, j = row % part, k = j % done;
    const i64 line = (row - j) * RADIX * inner + (item - row * inner);
    T v[RADIX];
    UNROLL for (int t = 0; t < RADIX; ++t) v[t] = x[line + (j + t * part) * inner];
    if (k != 0) {
      UNROLL for (int t = 1; t < RADIX; ++t) v[t] = times(v[t], roots[t * k * root_step]);
    }
    transform(v, w);
    UNROLL for (int t = 0; t < RADIX; ++t) out[line + ((j - k) * RADIX + k + t * done) * inner] = v[t];
  }
})"};

// out[o, j, i] = x[o, j, i] factors[j], where x is cut, or padded with zeros, to out's length.
constexpr Family kFourierModulation{.name = "fourier_modulation", .dtypes = kComplexes, .text = R"(
KERNEL(i64 count, i64 x_length, i64 out_length, i64 inner, const T* factors, const T* x, T* out) {
  FOR_GRID(item, count) {
    const i64 row = item / inner, outer = row / out_length, j = row - outer * out_length;
    out[item] = j < x_length ? x[item + outer * (x_length - out_length) * inner] * factors[j] : T(0);
  }
})"};

namespace {

enum class Table : std::uint8_t { roots, chirp, filter };

// By variant of kFourierPass.
constexpr int64_t kRadices[] = {16, 8, 4, 2, 3, 5, 7};

// The variant of each pass. It is empty if n has a larger prime factor.
Dims passes_for(int64_t n) {
  Dims variants;
  for (int variant = 0; variant < length(kRadices); ++variant) {
    for (; n % kRadices[variant] == 0; n /= kRadices[variant]) variants.push_back(variant);
  }
  return n == 1 ? variants : Dims();
}

// The least power of two, times 1, 3 or 5, at which a convolution of n entries does not wrap.
int64_t convolution_length(int64_t n) {
  const auto with_factor = [&](int64_t odd) {
    return odd * static_cast<int64_t>(std::bit_ceil<std::uint64_t>(ceil_div(2 * n - 1, odd)));
  };
  return std::min({with_factor(1), with_factor(3), with_factor(5)});
}

// Its tensors are dense, with the shape [outer, length, inner].
class Fourier {
 public:
  Fourier(Gpu& gpu, DType dtype) : gpu_(gpu), dtype_(dtype) {}

  void transform(const Tensor& x, int sign, const Tensor& out) const {
    const int64_t n = dims(x)[1];
    if (passes_for(n).empty()) return bluestein(x, sign, out);
    stockham(x, table(Table::roots, n, n, sign), out);
  }

 private:
  Tensor table(Table which, int64_t count, int64_t n, int sign) const {
    const Tensor out = gpu_.allocate({1, count, 1}, dtype_);
    gpu_.launch({kFourierTable, dtype_}, grid_for(count), count, static_cast<int>(which), n, sign,
                out);
    return out;
  }

  // The passes write to out and to a spare tensor in turn, and the last one to out.
  void stockham(const Tensor& x, const Tensor& roots, const Tensor& out) const {
    const Dims passes = passes_for(dims(x)[1]);
    const Tensor spare = passes.size() > 1 ? gpu_.allocate(dims(x), dtype_) : Tensor();
    const Tensor* from = &x;
    int64_t done = 1;
    for (int i = 0; i < length(passes); ++i) {
      const Tensor& to = (length(passes) - i) % 2 == 1 ? out : spare;
      const int64_t radix = kRadices[passes[i]], count = node(x).count / radix;
      gpu_.launch({kFourierPass, dtype_, static_cast<int>(passes[i])}, grid_for(count), count,
                  dims(x)[1], dims(x)[2], done, roots, *from, to);
      from = &to;
      done *= radix;
    }
  }

  void modulate(const Tensor& x, const Tensor& factors, const Tensor& out) const {
    const int64_t count = node(out).count;
    gpu_.launch({kFourierModulation, dtype_}, grid_for(count), count, dims(x)[1], dims(out)[1],
                dims(x)[2], factors, x, out);
  }

  void bluestein(const Tensor& x, int sign, const Tensor& out) const {
    const int64_t n = dims(x)[1], m = convolution_length(n);
    // The chirp squares its index in 64 bits.
    if (n > int64_t{1} << 32)
      fail<UnsupportedError>("fft: on ", gpu_.device(), ", a length over 2^32 such as ", n,
                             " must have no prime factor over 7");
    const Shape padded{dims(x)[0], m, dims(x)[2]};
    const Tensor signal = gpu_.allocate(padded, dtype_), spectrum = gpu_.allocate(padded, dtype_);
    const Tensor chirp = table(Table::chirp, n, n, sign), roots = table(Table::roots, m, m, -1);
    const Tensor response = gpu_.allocate({1, m, 1}, dtype_);
    stockham(table(Table::filter, m, n, sign), roots, response);
    modulate(x, chirp, signal);
    stockham(signal, roots, spectrum);
    modulate(spectrum, response, spectrum);
    stockham(spectrum, table(Table::roots, m, m, 1), signal);
    modulate(signal, chirp, out);
  }

  Gpu& gpu_;
  DType dtype_;
};

}  // namespace

void fft_by_kernels(const GpuBackend& backend, const Tensor& x, int axis, bool inverse,
                    const Tensor& out) {
  const int64_t count = node(out).count, n = dims(x)[axis];
  if (count == 0 || n == 1) return backend.copy(x, out);
  const int64_t inner = element_count(Shape(dims(x).begin() + axis + 1, dims(x).end()));
  const auto folded = [&](const Tensor& y) {
    return strided_view(y, {count / n / inner, n, inner}, {n * inner, inner, 1});
  };
  Fourier(backend.gpu(), x.dtype())
      .transform(folded(backend.dense(x)), inverse ? 1 : -1, folded(out));
}

}  // namespace cotan::detail::gpu::matrices
