// The buffer of sizes lists the axes, the innermost first: for each its extent, and then its stride
// in each tensor. A reduction's reduced axes come first, and its Cuts last.

#include "devices/gpu/array_kernels.hpp"

#include <bit>
#include <cstddef>

#include "devices/host/walk.hpp"

namespace cotan::detail::gpu {
namespace {

using ir::Value;
using Role = ir::Buffer::Role;
using Step = ArrayForm::Step;
using Work = ArrayForm::Work;

// Below this many points speed does not matter, so one general kernel serves every layout.
constexpr int64_t kFewPoints = 8192;
constexpr int kGeneralAxes = 4;

/// A long reduction is cut into parts, so that no thread's sum is long. Part p of a result has the
/// terms p spacing + k step, for k < most, and goes to row p of the output.
struct Cuts {
  int64_t parts, spacing, step, most, terms, results;
};
constexpr int kCutWords = sizeof(Cuts) / sizeof(int64_t);

// ---- The code

class ArrayWriter {
 public:
  explicit ArrayWriter(const ArrayForm& form)
      : form_(form), listed_((form.reduced_axes + form.axes) * (1 + form.tensors)) {
    for (int k = 0; k < form.tensors; ++k)
      builder_.add_buffer({k == 0 ? Role::output : Role::input, form.dtypes[k], INT64_MAX});
    builder_.add_buffer(
        {Role::input, DType::i64, listed_ + (form.reduced_axes > 0 ? kCutWords : 0)});
  }

  ir::Kernel write() && {
    const ir::Values zeros(form_.tensors, builder_.integer(0));
    if (form_.reduced_axes == 0) {
      for_each(form_.axes - 1, ir::Order::grid, zeros, [&](const ir::Values& at) { map(at); });
    } else {
      builder_.loop(zeros[0], cut(offsetof(Cuts, parts)), ir::Order::grid, [&](Value part) {
        for_each(form_.reduced_axes + form_.axes - 1, ir::Order::parallel, zeros,
                 [&](const ir::Values& at) { reduce(part, at); });
      });
    }
    return std::move(builder_).finish();
  }

 private:
  Value size(int word) { return builder_.load(form_.tensors, builder_.integer(word)); }
  Value extent(int axis) { return size(axis * (1 + form_.tensors)); }
  Value cut(std::size_t byte) { return size(listed_ + static_cast<int>(byte / sizeof(int64_t))); }
  Value stride(int axis, int tensor) {
    const Step step = axis == 0 ? form_.steps[tensor] : Step::any;
    return step == Step::any ? size(axis * (1 + form_.tensors) + 1 + tensor)
                             : builder_.integer(step == Step::one ? 1 : 0);
  }

  // The body gets each tensor's offset.
  void for_each(int axis, ir::Order order, const ir::Values& outer,
                FunctionRef<void(const ir::Values&)> body) {
    if (axis < form_.reduced_axes) return body(outer);
    builder_.loop(builder_.integer(0), extent(axis), order, [&](Value index) {
      ir::Values at = outer;
      for (int k = 0; k < form_.tensors; ++k) at[k] = at[k] + index * stride(axis, k);
      for_each(axis - 1, ir::Order::parallel, at, body);
    });
  }

  void map(const ir::Values& at) {
    ir::Values x;
    for (int k = 1; k < form_.tensors; ++k) x.push_back(builder_.load(k, at[k]));
    const Value y = form_.work == Work::map ? builder_.map(form_.fn, x) : x[0];
    builder_.store(0, at[0], builder_.convert(y, form_.dtypes[0]));
  }

  void reduce(Value part, const ir::Values& at) {
    const DType dtype = form_.dtypes[1];
    const Value zero = builder_.integer(0), first = part * cut(offsetof(Cuts, spacing)),
                step = form_.team > 1 ? builder_.integer(1) : cut(offsetof(Cuts, step)),
                left = cut(offsetof(Cuts, terms)) - first;
    const Value count = form_.team > 1 ? apply(MapFn::minimum, left, cut(offsetof(Cuts, most)))
                                       : (left + step - 1) / step;
    const int total = builder_.local(dtype, 1);
    builder_.store(total, zero, builder_.neutral(form_.fn, dtype));
    builder_.loop(zero, count, ir::Order::parallel, [&](Value k) {
      Value term = first + k * step, offset = at[1];
      for (int axis = 0; axis < form_.reduced_axes; ++axis) {
        const Value rest = axis + 1 == form_.reduced_axes ? zero : term / extent(axis);
        offset = offset + (term - rest * extent(axis)) * stride(axis, 1);
        term = rest;
      }
      builder_.combine(form_.fn, total, zero, builder_.load(1, offset));
    });

    builder_.store(0, part * cut(offsetof(Cuts, results)) + at[0],
                   builder_.convert(builder_.load(total, zero), form_.dtypes[0]));
  }

  const ArrayForm& form_;
  int listed_;  // the words that the axes take
  ir::Builder builder_;
};

// ---- The launch

class ArrayKernels {
 public:
  explicit ArrayKernels(Gpu& gpu) : gpu_(gpu) {}

  void launch(const ArrayForm& form, int64_t points, GeneratedKernel::Tensors tensors,
              std::span<const int64_t> sizes) {
    auto known = kernels_.find(form);
    if (known == kernels_.end())
      known = kernels_.emplace(form, array_kernel(form, target_of(gpu_.limits()))).first;
    const GeneratedKernel& kernel = known->second;
    Grid grid = grid_for(ceil_div(points, kernel.plan().width) * form.team);
    grid.threads = std::max(grid.threads, form.team);
    kernel.launch(gpu_, grid, tensors, sizes);
  }

 private:
  Gpu& gpu_;
  std::map<ArrayForm, GeneratedKernel> kernels_;
};

using Sizes = SmallVector<int64_t, 32>;

// Merged, in the order in which they lie in one tensor's memory.
host::Walk walk_of(SmallVector<host::Axis, 8> axes, int leader) {
  std::ranges::sort(axes, {}, [&](const host::Axis& axis) {
    return axis.stride[leader] == 0 ? INT64_MAX : std::abs(axis.stride[leader]);
  });
  host::Walk walk;
  for (const host::Axis& axis : axes) walk.add_outer(axis);
  return walk;
}

// Gives the number of axes, which are made up to `fewest`.
int list_axes(const host::Walk& walk, int tensors, int fewest, Sizes& sizes) {
  const int count = std::max(fewest, length(walk.axes()));
  for (int k = 0; k < count; ++k) {
    const host::Axis axis = k < length(walk.axes()) ? walk.axes()[k] : host::Axis();
    sizes.push_back(axis.extent);
    sizes.append(axis.stride.begin(), axis.stride.begin() + tensors);
  }
  return count;
}

Step step_of(int64_t stride) {
  return stride == 1 ? Step::one : stride == 0 ? Step::none : Step::any;
}

void launch_form(Gpu& gpu, const ArrayForm& form, int64_t points, GeneratedKernel::Tensors tensors,
                 const Sizes& sizes) {
  const Gpu::Session session(gpu);
  gpu.local<ArrayKernels>().launch(form, points, tensors, {sizes.data(), sizes.size()});
}

}  // namespace

GeneratedKernel array_kernel(const ArrayForm& form, ir::ThreadTarget target) {
  target.sizes = form.tensors;
  target.team = form.team;
  return {form.reduced_axes > 0 ? "reduce" : "map", ArrayWriter(form).write(), target};
}

void launch_elementwise(Gpu& gpu, std::optional<MapFn> fn, Inputs inputs, const Tensor& out) {
  ArrayForm form{fn ? Work::map : Work::convert, fn.value_or(MapFn()), 1 + length(inputs)};
  std::array<const Tensor*, ArrayForm::kMostTensors> tensors{&out};
  for (int k = 1; k < form.tensors; ++k) tensors[k] = &inputs[k - 1];

  SmallVector<host::Axis, 8> axes;
  for (int axis = 0; axis < rank(out); ++axis) {
    host::Axis& own = axes.emplace_back(host::Axis{dims(out)[axis]});
    for (int k = 0; k < form.tensors; ++k) {
      const Node& x = node(*tensors[k]);
      own.stride[k] = host::broadcast_stride(x, axis, rank(out)) / host::item_bytes(x);
    }
  }
  const host::Walk walk = walk_of(axes, 0);
  const bool is_small = walk.count() < kFewPoints;
  Sizes sizes;
  form.axes = list_axes(walk, form.tensors, is_small ? kGeneralAxes : 1, sizes);
  for (int k = 0; k < form.tensors; ++k) {
    form.dtypes[k] = tensors[k]->dtype();
    if (!is_small) form.steps[k] = step_of(walk.inner().stride[k]);
  }
  launch_form(gpu, form, walk.count(), tensors, sizes);
}

void launch_reduction(Gpu& gpu, ReduceFn fn, const Tensor& x, const Dims& axes, const Tensor& out) {
  constexpr int64_t kLongestSum = 64, kMostForAWarp = 1024;
  SmallVector<host::Axis, 8> reduced_axes, kept_axes;
  int64_t results = 1;
  for (int axis = rank(x) - 1; axis >= 0; --axis) {
    const bool is_reduced = contains(axes, axis);
    (is_reduced ? reduced_axes : kept_axes)
        .push_back({dims(x)[axis], {is_reduced ? 0 : results, node(x).strides[axis]}});
    results *= is_reduced ? 1 : dims(x)[axis];
  }
  const host::Walk reduced = walk_of(reduced_axes, 1), kept = walk_of(kept_axes, 1);
  const int64_t terms = reduced.count();

  // Neighbouring threads read neighbouring elements: of one result if the terms lie along memory,
  // and otherwise of neighbouring results, or of parts that are interleaved.
  ArrayForm form{Work::reduce, ir::combiner(fn)};
  const int warp = gpu.limits().warp_size;
  if (terms >= warp / 2 && (results < warp / 4 ||
                            std::abs(reduced.inner().stride[1]) < std::abs(kept.inner().stride[1])))
    form.team = terms <= kMostForAWarp ? warp : ir::kBlockThreads;
  const int64_t most = kLongestSum * form.team, parts = std::max<int64_t>(1, ceil_div(terms, most));
  const Tensor rows = parts > 1 ? gpu.allocate({parts, results}, x.dtype()) : out;
  form.dtypes = {rows.dtype(), x.dtype()};

  const bool is_small = node(x).count < kFewPoints;
  const int fewest = is_small ? kGeneralAxes / 2 : 1;
  Sizes sizes;
  form.reduced_axes = list_axes(reduced, form.tensors, fewest, sizes);
  form.axes = list_axes(kept, form.tensors, fewest, sizes);
  if (!is_small && form.team > 1 && reduced.inner().stride[1] == 1) form.steps[1] = Step::one;
  const Cuts cuts{parts, form.team > 1 ? most : 1, form.team > 1 ? 1 : parts, most, terms, results};
  const auto words = std::bit_cast<std::array<int64_t, kCutWords>>(cuts);
  sizes.append(words.begin(), words.end());

  const Tensor* const tensors[] = {&rows, &x};
  launch_form(gpu, form, parts * results, tensors, sizes);
  if (parts > 1) launch_reduction(gpu, fn, rows, {0}, out);
}

}  // namespace cotan::detail::gpu
