#include "heisenberg/ipeps.hpp"

#include <algorithm>

#include "cotan/cotan.hpp"

namespace heisenberg {
namespace {

/// A quarter of the plane as a diagonal matrix, and half a row as [along, along, inwards].
/// By symmetry, one of each serves on all four sides.
struct Environment {
  ct::Tensor corner, edge;
};

ct::Tensor normalised(const ct::Tensor& t) { return t / ct::linalg::norm(t); }

ct::Tensor symmetrised(ct::Tensor a) {
  a += transpose(a, {0, 1, 4, 3, 2});
  a += transpose(a, {0, 3, 2, 1, 4});
  return normalised(a + transpose(a, {0, 2, 1, 4, 3}));
}

/// Absorbs one more site, and keeps the corner's largest eigenvalues.
Environment grown(const Environment& old, const ct::Tensor& site, std::int64_t rank) {
  const std::int64_t size = old.corner.size() * site.shape(0);
  const ct::Tensor corner =
      ct::einsum("a,abu,acl,uldr->brcd", {old.corner, old.edge, old.edge, site});
  // Broadening keeps the derivative finite where eigenvalues tie, as they do near the minimum.
  const auto [values, vectors] =
      ct::linalg::eigh(reshape(corner, {size, size}), {.broadening = 1e-10});
  const ct::Tensor kept = top_k(abs(values), std::min(rank, size)).indices;
  const ct::Tensor basis = reshape(take(vectors, kept, 1), {old.corner.size(), site.shape(0), -1});
  return {normalised(take(values, kept, 0)),
          normalised(ct::einsum("abu,uldr,alx,bry->xyd", {old.edge, site, basis, basis}))};
}

/// S·S on a bond, as [s, s', t, t'], with the second spin turned by π about y.
ct::Tensor bond_hamiltonian() {
  const ct::Tensor x = ct::tensor({{0, 1}, {1, 0}}), z = ct::tensor({{1, 0}, {0, -1}});
  const ct::Tensor i_y = ct::tensor({{0, 1}, {-1, 0}});
  return -reshape(outer(x, x) + outer(i_y, i_y) + outer(z, z), {2, 2, 2, 2}) / 4;
}

}  // namespace

ct::Tensor first_guess(int bond_dimension) {
  const int d = bond_dimension;
  return (0.2 * ct::random::uniform(ct::random::key(0), {2, d, d, d, d})).at(0, 0, 0, 0, 0).set(1);
}

ct::Tensor energy(const ct::Tensor& state, const Boundary& boundary) {
  // The ket and the bra of one site, with each pair of bonds as one leg.
  const ct::Tensor a = symmetrised(state);
  const std::int64_t d = a.shape(1), pair = d * d;
  const ct::Tensor open_site =
      reshape(ct::einsum("suldr,tULDR->uUlLdDrRst", {a, a}), {pair, pair, pair, pair, 2, 2});
  const ct::Tensor site = trace(open_site);

  Environment around{ct::ones({1}), reshape(ct::eye(d), {1, 1, pair})};
  for (int step = 0; step < boundary.steps; ++step) around = grown(around, site, boundary.rank);

  // The half plane up to one spin of a bond, and its mirror image, give the bond's density matrix.
  const auto& [corner, edge] = around;
  const ct::Tensor half =
      ct::einsum("a,axu,abl,b,byd,uldrst->xryst", {corner, edge, edge, corner, edge, open_site});
  const ct::Tensor density = ct::einsum("xryst,xryST->stST", {half, half});
  return 2 * sum(density * bond_hamiltonian()) / ct::einsum("sstt->", {density});
}

}  // namespace heisenberg
