#include "normalising_flow/training.hpp"
#include "scratch_folder.hpp"
#include "support/expect.hpp"

namespace flow {
namespace {

ct::Tensor all_of(const State& state) {
  return ct::ravel(
      ct::tree_map([](const ct::Tensor& leaf) { return leaf.astype(ct::DType::mp); }, state));
}

TEST(NormalisingFlow, IsADensity) {
  const Flow flow = train(first_state(), 20, MPI_COMM_SELF).flow;
  const ct::Tensor x = draw(ct::random::key(5), 1);
  const ct::Tensor jacobian = ct::jacfwd([&](const ct::Tensor& y) { return push(flow, y).z; })(x);
  EXPECT_CLOSE(push(flow, x).log_volume(0),
               ct::linalg::slogdet(reshape(jacobian, {kDimension, kDimension})).logabsdet);
}

TEST(NormalisingFlow, ReachesTheEntropyOfTheData) {
  const Flow flow = train(first_state(), kSteps, MPI_COMM_WORLD).flow;
  // The entropy bounds the loss from below; the mean of this sample has an error of 0.007.
  EXPECT_NEAR(-mean(log_density(flow, draw(ct::random::key(99), 40'000))).item(), entropy(), 0.03);
}

TEST(NormalisingFlow, ManyRanksTakeTheStepsOfOne) {
  EXPECT_CLOSE(ct::ravel(train(first_state(), 10, MPI_COMM_WORLD).flow),
               ct::ravel(train(first_state(), 10, MPI_COMM_SELF).flow), 1e-9);
}

TEST(NormalisingFlow, ResumesBitForBit) {
  for (MPI_Comm comm : {MPI_COMM_SELF, MPI_COMM_WORLD}) {
    const ScratchFolder folder;  // only that of the communicator's rank 0 is used
    const auto file = folder / "flow.npz";
    save(file, train(resume(file, comm), 7, comm), comm);
    const State resumed = resume(file, comm);
    EXPECT_EQ(resumed.adam.steps.item(), 7);
    EXPECT_TRUE(all(all_of(train(resumed, 15, comm)) == all_of(train(first_state(), 15, comm))));
  }
}

}  // namespace
}  // namespace flow
