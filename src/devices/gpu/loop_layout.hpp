// One launch's loops, laid over its tensors: ordered for coalescing, merged, and shared by threads.
#pragma once

#include "devices/gpu/kernel.hpp"
#include "ir/footprint.hpp"

namespace cotan::detail::gpu {

/// All that the code depends on, besides the terms.
struct LoopForm {
  /// How a thread moves its `width` neighbours along axis 0.
  enum class Access : std::uint8_t { stepped, packed, repeated };
  struct Port {
    Access access = Access::stepped;
    int pattern = 0;  ///< streams that differ only in where they start share their strides
    int box = -1;     ///< if the index leaves the shape
  };

  /// Axis 0 is the innermost, and the reduced axes come first. A kernel that reduces has at least
  /// one axis of each kind.
  int axes = 0, reduced = 0;
  int width = 1;
  bool wide_index = true;
  int patterns = 0, boxes = 0;
  std::vector<Port> ports;  ///< by stream
};

/// The loop axes that a reduce stream does not follow.
Dims reduced_axes(const LoopKernel& kernel, const Stream& stream);

class LoopLayout {
 public:
  /// With no tensors, all count as dense.
  LoopLayout(const LoopKernel& pass, Inputs inputs, Inputs outputs);

  /// No blocks if there is nothing to do.
  Grid grid() const;
  /// A long reduction is cut into parts, so that no thread's sum is long and no two blocks meet.
  int64_t parts() const { return parts_; }
  /// Sends a reduce stream to row `part` of a tensor [parts, the output's size].
  void redirect(int stream, const Tensor& partials);
  /// The kernel's one argument, as loop_source.cpp declares it.
  std::vector<int64_t> table() const;
  /// The most that table() may have for that pass, on tensors of any strides.
  static int64_t most_table_words(const LoopKernel& pass);

  LoopForm form;

 private:
  struct Cursor : Footprint {
    std::byte* data = nullptr;
    int64_t part_stride = 0;
  };

  Cursor cursor_for(const Stream& stream, Inputs tensors) const;
  Dims axes_by_speed() const;
  bool can_merge(int64_t inner, int64_t extent, int64_t outer) const;
  void arrange(const Dims& reduced, bool reduces);
  void name_ports();
  void specialise();
  bool can_pack(int stream, int width) const;
  void share_out();

  const LoopKernel& pass_;
  Dims extents_;
  std::vector<Cursor> cursors_;
  bool is_small_ = false, reduces_innermost_ = false;
  // Points of the kept axes, and for each those of the reduced axes; both count packs on axis 0.
  int64_t kept_ = 1, terms_ = 1, chunk_ = 1, parts_ = 1;
  int threads_ = 0, along_ = 1;  // `along_` threads share one result
};

}  // namespace cotan::detail::gpu
