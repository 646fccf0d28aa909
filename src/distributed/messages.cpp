#include "distributed/messages.hpp"

#include <climits>

#include "distributed/agreement.hpp"
#include "ops/support.hpp"

namespace cotan::detail {
namespace {

/// A dense tensor on the host, as MPI counts it.
struct Words {
  explicit Words(In x) : data(node(x).data) {
    switch (real_dtype(x.dtype())) {
      case DType::boolean: type = MPI_C_BOOL; break;
      case DType::i32: type = MPI_INT32_T; break;
      case DType::f32: type = MPI_FLOAT; break;
      case DType::f64: type = MPI_DOUBLE; break;
      default: type = MPI_INT64_T;  // which also carries the bytes of mp numbers
    }
    require_success(MPI_Type_size(type, &word_bytes));
    count = x.size() * static_cast<int64_t>(item_size(x.dtype())) / word_bytes;
  }

  /// MPI counts in an int.
  void in_pieces(FunctionRef<int(void* first, int count)> call) const {
    for (int64_t done = 0; done < count; done += INT_MAX) {
      require_success(call(data + done * word_bytes,
                           static_cast<int>(std::min<int64_t>(INT_MAX, count - done))));
    }
  }

  std::byte* data;
  MPI_Datatype type;
  int word_bytes = 0;
  int64_t count;
};

/// One rank's words as a single item. MPI's libraries multiply a count by a rank in an int, but
/// they find the places of items by addresses.
class Row {
 public:
  explicit Row(const Words& words) {
    if (words.count > INT_MAX)
      fail<UnsupportedError>("MPI gathers and scatters at most ", INT_MAX, " words for each rank");
    require_success(MPI_Type_contiguous(static_cast<int>(words.count), words.type, &type));
    require_success(MPI_Type_commit(&type));
  }
  Row(const Row&) = delete;
  Row& operator=(const Row&) = delete;
  ~Row() { MPI_Type_free(&type); }

  MPI_Datatype type = MPI_DATATYPE_NULL;
};

/// One rank's numbers, and for a gather or scatter the root's matrix with a row for each rank.
struct Message {
  Tensor own, all = {};
};

void sum_in_place(Message& message, MPI_Comm comm) {
  const Words own(message.own);
  if (!is_multiprecision(message.own.dtype())) {
    return own.in_pieces([&](void* first, int count) {
      return MPI_Allreduce(MPI_IN_PLACE, first, count, own.type, MPI_SUM, comm);
    });
  }
  const Tensor all = allocate_on_host({mpi::size(comm), message.own.size()}, message.own.dtype());
  const Row row(own);
  require_success(MPI_Allgather(own.data, 1, row.type, node(all).data, 1, row.type, comm));
  message.own = sum(all, 0);
}

void transfer(Collective kind, Message& message, int root, MPI_Comm comm) {
  const Words own(message.own);
  if (own.count == 0) return;
  if (kind == Collective::sum || kind == Collective::sum_to_root)
    return sum_in_place(message, comm);
  if (kind == Collective::broadcast) {
    return own.in_pieces(
        [&](void* first, int count) { return MPI_Bcast(first, count, own.type, root, comm); });
  }
  const Row row(own);
  std::byte* all = node(message.all).data;
  require_success(kind == Collective::gather
                      ? MPI_Gather(own.data, 1, row.type, all, 1, row.type, root, comm)
                      : MPI_Scatter(all, 1, row.type, own.data, 1, row.type, root, comm));
}

/// The operands at those positions share a dtype, and travel together.
void exchange_dtype(Collective kind, Inputs x, const Dims& positions, const Specs& results,
                    TensorList& y, int root, MPI_Comm comm) {
  const bool gathers = kind == Collective::gather, scatters = kind == Collective::scatter;
  const bool is_root = mpi::rank(comm) == root;
  const DType dtype = x[positions[0]].dtype();
  Dims starts{0};
  for (const int64_t i : positions)
    starts.push_back(starts.back() + element_count(scatters ? results[i].shape : dims(x[i])));

  Message message{allocate_on_host({starts.back()}, dtype)};
  if (gathers || scatters)
    message.all = allocate_on_host({is_root ? mpi::size(comm) : 0, starts.back()}, dtype);
  const auto place_in = [&](In buffer, int part, const Shape& shape) {
    Dims strides = row_major_strides(shape);
    if (rank(buffer) == 2) strides[0] = starts.back();
    return strided_view(buffer, shape, strides, starts[part]);
  };

  const bool sends = is_root || (kind != Collective::broadcast && !scatters);
  for (int part = 0; sends && part < length(positions); ++part) {
    In leaf = x[positions[part]];
    if (leaf.size() == 0) continue;
    find_backend(Device::cpu(), dtype)
        ->copy(leaf.to(Device::cpu()),
               place_in(scatters ? message.all : message.own, part, dims(leaf)));
  }
  transfer(kind, message, root, comm);
  for (int part = 0; part < length(positions); ++part) {
    const Spec& result = results[positions[part]];
    y[positions[part]] =
        kind == Collective::sum_to_root && !is_root
            ? zeros_for(result)
            : contiguous(place_in(gathers ? message.all : message.own, part, result.shape))
                  .to(result.device);
  }
}

}  // namespace

TensorList exchange(Collective kind, Inputs x, const Specs& results, int root, MPI_Comm comm) {
  TensorList y(x.size(), Tensor());
  for (int dtype = 0; dtype < kDTypeCount; ++dtype) {
    Dims positions;
    for (int i = 0; i < length(x); ++i) {
      if (x[i].dtype() == static_cast<DType>(dtype)) positions.push_back(i);
    }
    if (!positions.empty()) exchange_dtype(kind, x, positions, results, y, root, comm);
  }
  return y;
}

}  // namespace cotan::detail
