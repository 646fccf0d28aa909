// Differentiable communication between the processes, or ranks, of an MPI job. Link cotan::mpi.
//
// Every rank of a communicator must make the same calls, in the same order and under the same
// transforms. Their trees must have the same structure, shapes and dtypes. Otherwise each rank
// raises a CommunicationError that says what the others were doing.
//
// grad differentiates the job as a whole. Each rank's function returns that rank's share of the
// loss, and the loss is the sum of the shares. Each rank gets the derivative of the loss by its own
// argument. A value that is the same on all ranks, such as the result of mpi::sum, is not a share,
// and asking for its gradient raises UnsupportedError.
//
// For the common case, in which all ranks have the same parameters and each has part of the data,
// use mpi::value_and_grad or mpi::data_parallel. docs/mpi.md has a whole program.
#pragma once

#include <mpi.h>

#include "cotan/derivatives.hpp"

#pragma GCC visibility push(default)

namespace cotan {

namespace detail {

enum class Collective : std::uint8_t { sum, broadcast, sum_to_root, gather, scatter, all_gather };
TensorList communicate(Collective kind, const TensorList& leaves, const Structure& structure,
                       int root, MPI_Comm comm);

template <class T>
T communicated(Collective kind, const T& tree, int root, MPI_Comm comm) {
  Structure structure;
  describe(tree, structure);
  return unflatten(tree, communicate(kind, flatten(tree), structure, root, comm));
}

/// The same values, as ones that all ranks have: their cotangent is the sum over the ranks.
TensorList replicated(TensorList leaves, MPI_Comm comm);
/// The sum over the ranks, as a value that counts once although every rank has it.
Tensor sum_of_shares(const Tensor& share, MPI_Comm comm);
/// fail_together, for work whose result is this rank's share of a sum.
void compute_share(FunctionRef<void()> work, MPI_Comm comm);

/// If `work` throws on any rank, the others throw too, in their next collective.
void fail_together(FunctionRef<void()> work, MPI_Comm comm);

}  // namespace detail

namespace mpi {

/// Raised when another rank has failed, when the ranks are in different calls, or when MPI itself
/// reports an error.
struct CommunicationError : Error {
  using Error::Error;
};

/// Runs `body` as the main function of an MPI program, and returns its result. It starts MPI unless
/// that has been done, and shuts down what it started. If an exception leaves the body on any rank,
/// it prints the message and ends the whole job.
int run(int& argc, char**& argv, const std::function<int()>& body);

/// Returns the number of this process in the communicator, counted from 0.
int rank(MPI_Comm comm = MPI_COMM_WORLD);
/// Returns the number of processes in the communicator.
int size(MPI_Comm comm = MPI_COMM_WORLD);

/// Adds up the trees of all ranks, element by element, and returns the sum on every rank.
template <detail::TreeOrNumber X = Tensors>
[[nodiscard]] detail::AsTree<X> sum(const X& x, MPI_Comm comm = MPI_COMM_WORLD) {
  return detail::communicated<detail::AsTree<X>>(detail::Collective::sum, x, 0, comm);
}

/// Returns the root's tree on every rank. The other ranks pass a tree with the same shapes and
/// dtypes, whose values are ignored. Raises ShapeError if there is no rank `root`.
template <detail::TreeOrNumber X = Tensors>
[[nodiscard]] detail::AsTree<X> broadcast(const X& x, detail::Whole<int> root = 0,
                                          MPI_Comm comm = MPI_COMM_WORLD) {
  return detail::communicated<detail::AsTree<X>>(detail::Collective::broadcast, x, root, comm);
}

/// Collects the trees of all ranks on the root. There, each tensor gains a first axis with an entry
/// for each rank. On the other ranks, that axis has length 0. Raises ShapeError if there is no rank
/// `root`.
template <detail::TreeOrNumber X = Tensors>
[[nodiscard]] detail::AsTree<X> gather(const X& x, detail::Whole<int> root = 0,
                                       MPI_Comm comm = MPI_COMM_WORLD) {
  return detail::communicated<detail::AsTree<X>>(detail::Collective::gather, x, root, comm);
}

/// Collects the trees of all ranks as gather does, but returns the result on every rank.
template <detail::TreeOrNumber X = Tensors>
[[nodiscard]] detail::AsTree<X> all_gather(const X& x, MPI_Comm comm = MPI_COMM_WORLD) {
  return detail::communicated<detail::AsTree<X>>(detail::Collective::all_gather, x, 0, comm);
}

/// Undoes gather: rank r gets entry r along the first axis of each of the root's tensors. On the
/// other ranks, that axis may have any length, and the values are ignored. Raises ShapeError unless
/// the root's tensors have an entry for each rank.
template <Tree X = Tensors>
[[nodiscard]] X scatter(const X& x, detail::Whole<int> root = 0, MPI_Comm comm = MPI_COMM_WORLD) {
  return detail::communicated(detail::Collective::scatter, x, root, comm);
}

/// The function object that mpi::value_and_grad returns.
template <class F>
struct ValueAndGradOf {
  template <detail::TreeOrNumber X = Tensors, class... Rest>
  ValueAndGrad<Tensor, detail::AsTree<X>> operator()(const X& x, const Rest&... rest) const {
    ValueAndGrad<Tensor, detail::AsTree<X>> own;
    detail::compute_share([&] { own = local(x, rest...); }, comm);
    return mpi::sum(own, comm);
  }
  cotan::ValueAndGradOf<F> local;
  MPI_Comm comm;
};

/// Returns a function that computes a loss and its gradient from data that are spread over the
/// ranks. Every rank calls it with the same parameters, followed by its own part of the data. Every
/// rank gets the sum of f over all ranks, and the gradient of that sum.
///
/// If f throws on one rank, the call throws on all. The other ranks get a NumericError if that is
/// what f threw, and a CommunicationError otherwise.
template <class F>
[[nodiscard]] ValueAndGradOf<F> value_and_grad(F f, MPI_Comm comm = MPI_COMM_WORLD) {
  return {{std::move(f)}, comm};
}

/// The function object that data_parallel returns.
template <class F>
struct DataParallelOf {
  template <detail::TreeOrNumber X = Tensors, class... Rest>
  Tensor operator()(const X& x, const Rest&... rest) const {
    const detail::AsTree<X>& tree = x;
    const auto shared = detail::unflatten(tree, detail::replicated(detail::flatten(tree), comm));
    Tensor own;
    detail::compute_share([&] { own = f(shared, rest...); }, comm);
    return detail::sum_of_shares(own, comm);
  }
  F f;
  MPI_Comm comm;
};

/// Returns a function that computes the sum of f over all ranks. Every rank calls it with the same
/// parameters, followed by its own part of the data.
///
/// Every rank gets the whole value, and the whole of any derivative by the parameters. So each rank
/// can pass the function to optim::minimize or hvp as if it were an ordinary one.
template <class F>
[[nodiscard]] DataParallelOf<F> data_parallel(F f, MPI_Comm comm = MPI_COMM_WORLD) {
  return {std::move(f), comm};
}

}  // namespace mpi
}  // namespace cotan

#pragma GCC visibility pop
