#include "cotan/dlpack.hpp"

#include "support/expect.hpp"

namespace cotan::testing {
namespace {

/// As another library would hand over a matrix of 2 x 3.
struct Producer {
  double entries[7] = {-1, 0, 1, 2, 3, 4, 5};
  std::int64_t shape[2] = {2, 3};
  int deleted = 0;
  DLManagedTensor managed{
      {entries, {kDLCPU, 0}, 2, {kDLFloat, 64, 1}, shape, nullptr, sizeof(double)},
      this,
      [](DLManagedTensor* self) { ++static_cast<Producer*>(self->manager_ctx)->deleted; }};
};

TEST(Dlpack, ImportSharesMemoryUntilTheLastViewGoes) {
  Producer producer;
  Tensor x = from_dlpack(&producer.managed);
  EXPECT_CLOSE(x, counting({2, 3}), 0);
  EXPECT_EQ(x.span<double>().data(), producer.entries + 1);
  x = x(1);
  EXPECT_EQ(producer.deleted, 0);
  x += 1;
  EXPECT_EQ(producer.deleted, 1);
  EXPECT_EQ(producer.entries[4], 3);
}

TEST(Dlpack, ImportFollowsStrides) {
  Producer producer;
  std::int64_t strides[2] = {0, -2};
  producer.managed.dl_tensor.strides = strides;
  producer.managed.dl_tensor.byte_offset = 6 * sizeof(double);
  producer.managed.deleter = nullptr;
  EXPECT_CLOSE(from_dlpack(&producer.managed), tensor({{5, 3, 1}, {5, 3, 1}}), 0);
}

TEST(Dlpack, AnEmptyTensorNeedsNoData) {
  Producer producer;
  producer.shape[0] = 0;
  producer.managed.dl_tensor.data = nullptr;
  EXPECT_EQ(exp(from_dlpack(&producer.managed)).shape(), (Shape{0, 3}));
  EXPECT_EQ(producer.deleted, 1);
}

TEST(Dlpack, ARefusedTensorStaysTheCallers) {
  const auto import = [](void (*spoil)(DLTensor&)) {
    Producer producer;
    spoil(producer.managed.dl_tensor);
    try {
      static_cast<void>(from_dlpack(&producer.managed));
    } catch (const Error&) {
      EXPECT_EQ(producer.deleted, 0);
      throw;
    }
  };
  EXPECT_REFUSED(DTypeError, import([](DLTensor& t) { t.dtype.bits = 16; }), "16 bits");
  EXPECT_REFUSED(DTypeError, import([](DLTensor& t) { t.dtype.lanes = 4; }), "4 x 64");
  EXPECT_REFUSED(ShapeError, import([](DLTensor& t) { t.shape[0] = -2; }), "negative");
  EXPECT_REFUSED(ShapeError, import([](DLTensor& t) { t.shape = nullptr; }), "no shape");
  EXPECT_REFUSED(Error, import([](DLTensor& t) { t.data = nullptr; }), "null");
  EXPECT_REFUSED(UnsupportedError, import([](DLTensor& t) { t.byte_offset = 3; }), "aligned");
  EXPECT_REFUSED(UnsupportedError, import([](DLTensor& t) { t.device = {kDLMetal, 0}; }), "type 8");
  EXPECT_REFUSED(UnsupportedError, import([](DLTensor& t) { t.device = {kDLCUDA, 999}; }), "cuda");
  EXPECT_REFUSED(Error, from_dlpack(nullptr), "null");
}

TEST(Dlpack, ExportDescribesTheMemoryAndKeepsIt) {
  DLManagedTensor* managed = to_dlpack(transpose(counting({20, 3}).astype(DType::f32)));
  const Tensor other = ones({20, 3}, DType::f32);  // would take the block, had it been freed
  const DLTensor& t = managed->dl_tensor;
  EXPECT_EQ(t.device.device_type, kDLCPU);
  EXPECT_TRUE(t.dtype.code == kDLFloat && t.dtype.bits == 32 && t.dtype.lanes == 1);
  EXPECT_EQ(Shape(t.shape, t.shape + t.ndim), (Shape{3, 20}));
  EXPECT_EQ(Shape(t.strides, t.strides + t.ndim), (Shape{1, 3}));
  EXPECT_EQ(static_cast<const float*>(t.data)[59], 59);
  managed->deleter(managed);
}

TEST(Dlpack, EveryDTypeAndLayoutComesBack) {
  using enum DType;
  for (const DType dtype : {boolean, i32, i64, f32, f64, c64, c128}) {
    const Tensor x = part_in(dtype, 9 * noise(0, {2, 3, 4}, c128));
    for (const Tensor& view : {x, transpose(x), flip(x, 1), x(1, 2, 3), x(Slice(), Slice(0, 0)),
                               broadcast_to(x(0, 0), {2, 4})}) {
      DLManagedTensor* managed = to_dlpack(view);
      for (int axis = 0; axis < view.ndim(); ++axis) EXPECT_GE(managed->dl_tensor.strides[axis], 0);
      const Tensor back = from_dlpack(managed);
      EXPECT_EQ(back.dtype(), dtype);
      EXPECT_CLOSE(back, view, 0);
    }
  }
  EXPECT_REFUSED(DTypeError, to_dlpack(ones({1}, mp)), "astype");
  EXPECT_REFUSED(TraceError, grad([](In x) { return from_dlpack(to_dlpack(x)); })(1.0), "cut");
}

#if DLPACK_MAJOR_VERSION == 1

TEST(Dlpack, AVersionedExportIsReadOnlyAndSharesMemory) {
  const Tensor x = counting({20, 3});
  DLManagedTensorVersioned* managed = to_dlpack_versioned(x);
  EXPECT_EQ(managed->version.major, 1U);
  EXPECT_EQ(managed->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
  EXPECT_EQ(Shape(managed->dl_tensor.strides, managed->dl_tensor.strides + 2), (Shape{3, 1}));
  const Tensor back = from_dlpack(managed);
  EXPECT_EQ(back.span<double>().data(), x.span<double>().data());
  EXPECT_CLOSE(from_dlpack(to_dlpack_versioned(flip(x, 0))), flip(x, 0), 0);
}

TEST(Dlpack, AVersionedImportTakesAnyMinorVersionButNoOtherMajor) {
  Producer producer;
  DLManagedTensorVersioned managed{
      {2, 0},
      &producer,
      [](DLManagedTensorVersioned* self) { ++static_cast<Producer*>(self->manager_ctx)->deleted; },
      DLPACK_FLAG_BITMASK_READ_ONLY,
      producer.managed.dl_tensor};
  EXPECT_REFUSED(UnsupportedError, from_dlpack(&managed), "DLPack 2.x");
  EXPECT_EQ(producer.deleted, 0);
  managed.version = {1, 99};
  EXPECT_CLOSE(from_dlpack(&managed), counting({2, 3}), 0);
  EXPECT_EQ(producer.deleted, 1);
  EXPECT_REFUSED(Error, from_dlpack(static_cast<DLManagedTensorVersioned*>(nullptr)), "null");
}

#endif

}  // namespace
}  // namespace cotan::testing
