// A casino now and then swaps its fair die for one that favours sixes. From the rolls alone, which
// die was on the table?

#include <iostream>
#include <string>

#include "cotan/cotan.hpp"
#include "hidden_markov/decode.hpp"

namespace ct = cotan;

int main(int argc, char** argv) {
  const std::string rolls =
      argc > 1 ? argv[1] : "3152413524612534126636646166626656314253142531425636662664";
  if (argc > 2 || rolls.empty() || rolls.find_first_not_of("123456") != std::string::npos) {
    std::cerr << "usage: hidden_markov [ROLLS], where ROLLS is one word of digits from 1 to 6\n";
    return 2;
  }
  std::vector<int> symbols;
  for (const char roll : rolls) symbols.push_back(roll - '1');

  const hmm::Model casino{
      .start = ct::tensor({2, 1}) / 3,
      .transition = ct::tensor({{0.95, 0.05}, {0.1, 0.9}}),
      .emission = ct::stack({ct::ones({6}) / 6, ct::tensor({1, 1, 1, 1, 1, 5}) / 10})};
  const hmm::BestPath path = hmm::best_path(casino, symbols);
  const hmm::Posterior posterior = hmm::posterior(casino, symbols);

  std::cout << "rolls              " << rolls << "\nlikeliest dice     ";
  for (const int state : path.states) std::cout << (state == 0 ? '.' : 'L');
  std::cout << "\nP(loaded), tenths  ";
  for (const double loaded : posterior.marginals(ct::Slice(), 1).to_vector()) {
    std::cout << std::min(9, static_cast<int>(10 * loaded));
  }
  std::cout << "\nlog P(rolls) = " << posterior.log_likelihood
            << ", log P(rolls, likeliest dice) = " << path.log_probability << '\n';
}
