#include "variational_monte_carlo/fermions.hpp"

#include "cotan/cotan.hpp"

namespace vmc {
namespace {

constexpr int kMonomials = 10, kWalkers = 128, kMovesPerStep = 8;

ct::Tensor log_amplitude(const ct::Tensor& positions, const Wavefunction& psi) {
  const ct::Tensor x = positions(ct::Slice(), 0), y = positions(ct::Slice(), 1);
  const ct::Tensor xx = x * x, yy = y * y;
  const ct::Tensor monomials =
      ct::stack({ones_like(x), x, y, xx, x * y, yy, xx * x, xx * y, x * yy, yy * y}, 1);
  return ct::linalg::slogdet(matmul(monomials, psi.coefficients)).logabsdet -
         sum(exp(psi.log_stiffness) * square(positions)) / 2;
}

ct::Tensor log_amplitudes(const ct::Tensor& walkers, const Wavefunction& psi) {
  return ct::vmap([&](const ct::Tensor& positions) { return log_amplitude(positions, psi); })(
      walkers);
}

/// Metropolis moves, which keep the walkers [walker, particle, axis] distributed as |ψ|².
ct::Tensor moved(ct::Tensor walkers, const Wavefunction& psi, const ct::Tensor& key) {
  ct::Tensor current = log_amplitudes(walkers, psi);
  for (int move = 0; move < kMovesPerStep; ++move) {
    const ct::Tensor keys = ct::random::split(ct::random::fold_in(key, move));
    const ct::Tensor trial = walkers + 0.3 * ct::random::normal(keys(0), walkers.shape());
    const ct::Tensor proposed = log_amplitudes(trial, psi);
    const ct::Tensor accept =
        log(ct::random::uniform(keys(1), {kWalkers})) < 2 * (proposed - current);
    walkers = where(accept(ct::Slice(), ct::newaxis, ct::newaxis), trial, walkers);
    current = where(accept, proposed, current);
  }
  return walkers;
}

}  // namespace

Wavefunction rough_guess(const ct::Tensor& key, int particles) {
  if (particles < 1 || particles > kMonomials)
    throw ct::ShapeError("cubic orbitals hold from 1 to 10 particles");
  return {ct::eye(kMonomials)(ct::Slice(), ct::Slice(0, particles)) +
              0.1 * ct::random::normal(key, {kMonomials, particles}),
          log(ct::tensor({0.5, 0.8}))};
}

ct::Tensor local_energy(const Wavefunction& psi, const ct::Tensor& positions) {
  // ∇²ψ / ψ = ∇² log ψ + |∇ log ψ|²
  const ct::Tensor curvature = ct::laplacian(log_amplitude)(positions, psi) +
                               sum(square(ct::grad(log_amplitude)(positions, psi)));
  return (sum(square(positions)) - curvature) / 2;
}

std::vector<Estimate> optimise(int particles, int steps) {
  const ct::Tensor keys = ct::random::split(ct::random::key(0), 4);
  Wavefunction psi = rough_guess(keys(0), particles);
  ct::Tensor walkers = ct::random::normal(keys(1), {kWalkers, particles, 2});
  for (int burn_in = 0; burn_in < 10; ++burn_in)
    walkers = moved(walkers, psi, ct::random::fold_in(keys(2), burn_in));

  // A short memory of the gradient's size keeps the steps long as its noise dies away.
  const ct::optim::Adam adam{
      .learning_rate = ct::optim::cosine_decay(0.03, steps), .beta1 = 0.7, .beta2 = 0.9};
  ct::optim::AdamState state = adam.init(psi);
  std::vector<Estimate> history;
  for (int step = 0; step < steps; ++step) {
    walkers = moved(walkers, psi, ct::random::fold_in(keys(3), step));
    const ct::Tensor energies = ct::vmap(
        [&](const ct::Tensor& positions) { return local_energy(psi, positions); })(walkers);
    history.push_back({mean(energies).item(), sqrt(var(energies)).item()});
    // dE = 2 <(E_local - E) d log ψ>, so the local energies are constants here.
    const Wavefunction gradient = ct::grad([&](const Wavefunction& at) {
      return 2 * mean((energies - mean(energies)) * log_amplitudes(walkers, at));
    })(psi);
    std::tie(psi, state) = adam.step(psi, gradient, state);
  }
  return history;
}

}  // namespace vmc
