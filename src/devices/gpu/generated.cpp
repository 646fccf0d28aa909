#include "devices/gpu/generated.hpp"

#include "devices/gpu/joins.hpp"

namespace cotan::detail::gpu {

using Space = ir::Home::Space;

ir::ThreadTarget target_of(const Limits& limits) {
  return {limits.warp_size, limits.multiprocessors, limits.most_blocks,
          static_cast<int64_t>(limits.memory_bytes)};
}

GeneratedKernel::GeneratedKernel(std::string name, const ir::Kernel& scalar_code,
                                 const ir::ThreadTarget& target)
    : may_fail_(scalar_code.contains(ir::Node::Kind::fail_if)) {
  ir::BoundKernel bound = ir::bind_threads(scalar_code, target);
  ir::GpuCode code = ir::print_gpu(bound);
  source = {std::move(name), std::move(code.text), ir::kBlockThreads, true};
  numbers_ = std::move(code.numbers);
  plan_ = std::move(bound.plan);

  std::map<int, int> positions;  // by buffer
  for (int buffer = 0; buffer < length(scalar_code.buffers); ++buffer) {
    if (scalar_code.buffers[buffer].role == ir::Buffer::Role::local || buffer == target.sizes)
      continue;
    positions[buffer] = length(ports_);
    ports_.push_back(scalar_code.buffers[buffer]);
  }
  for (const int buffer : code.pointers) {
    const Space space = plan_.homes[buffer].space;
    pointers_.push_back(space == Space::scratch  ? length(ports_)
                        : space == Space::status ? length(ports_) + 1
                                                 : positions.at(buffer));
  }
  if (length(pointers_) > ir::kMostArgumentWords)
    obstacle = "it has more tensors than a GPU's kernel can take";
  if (plan_.is_too_serial) obstacle = "too much of its work would fall to one GPU thread";
  if (plan_.scratch_bytes > target.memory_bytes / 2)
    obstacle = "its threads would need too much memory";
  // NVRTC's time grows faster than the square of a kernel's length: 5,000 lines can take 5 s and
  // 10,000 half a minute.
  constexpr int64_t kMostLines = 20'000;
  if (std::ranges::count(source.text, '\n') > kMostLines)
    obstacle = "its code would take too long to compile for a GPU";
}

void GeneratedKernel::launch(Gpu& gpu, Grid grid, Tensors tensors,
                             std::span<const int64_t> sizes) const {
  const Gpu::Session session(gpu);
  SmallVector<int64_t, 32> words;
  for (const int position : pointers_) {
    gpu.require_own(*tensors[position]);
    words.push_back(reinterpret_cast<std::intptr_t>(node(*tensors[position]).data));
  }
  words.append(sizes.begin(), sizes.end());
  words.append(numbers_.begin(), numbers_.end());
  if (loaded_ == nullptr) loaded_ = gpu.kernel(source);
  gpu.run(loaded_, grid, {Argument(words.data(), words.size() * sizeof words[0])});
  for (int k = 0; k < length(ports_); ++k) {
    if (ports_[k].role == ir::Buffer::Role::output) gpu.failures().note_written(*tensors[k]);
  }
}

// One row for each copy, as bind_threads lays them out.
Tensor GeneratedKernel::allocate_partials(Gpu& gpu, const ir::Buffer& output) const {
  if (ir::is_joined_by_blocks(output))
    return gpu.allocate({plan_.blocks, output.size}, output.dtype);
  const Shape shape{plan_.teams(), output.size};
  const Tensor rows = gpu.allocate(shape, output.dtype);
  return plan_.team > 1 ? rows : strided_view(rows, shape, {1, shape[0]});
}

bool GeneratedKernel::launch(const GpuBackend& backend, Tensors tensors, Tensors starts) const {
  Gpu& gpu = backend.gpu();
  // No other thread's kernel may raise the flag before it is read.
  const Gpu::Session session(gpu);
  SmallVector<const Tensor*, 16> all(tensors.data(), tensors.data() + tensors.size());
  std::vector<Join> joins;
  joins.reserve(starts.size());
  for (int k = 0; k < length(ports_); ++k) {
    if (const auto fn = ports_[k].joined) {
      joins.push_back({*fn, allocate_partials(gpu, ports_[k]), *starts[joins.size()], *tensors[k]});
      all[k] = &joins.back().copies;
    }
  }
  const Tensor scratch =
      plan_.scratch_bytes > 0 ? gpu.allocate({plan_.scratch_bytes}, DType::boolean) : Tensor();
  all.push_back(&scratch);
  all.push_back(std::ranges::count(pointers_, length(all)) > 0 ? &gpu.failures().record()
                                                               : nullptr);

  launch(gpu, {plan_.blocks, plan_.threads, static_cast<std::size_t>(plan_.shared_bytes)},
         {all.data(), all.size()}, {});
  launch_joins(backend, std::move(joins));
  if (!may_fail_) return true;
  ++gpu.counts().fallible_launches;
  return gpu.pool().is_capturing() || !gpu.failures().take_kernel_failure();
}

}  // namespace cotan::detail::gpu
