#include "devices/gpu/gpu.hpp"

#include <algorithm>

#include "devices/jit/disk_cache.hpp"

namespace cotan::detail::gpu {
namespace {

class Lease final : public Failures::Stamp {
 public:
  explicit Lease(Pool& pool) : pool_(pool) {}
  ~Lease() override {
    if (block.memory != nullptr) pool_.give_back(block);
  }
  Pool::Block block;

 private:
  Pool& pool_;
};

}  // namespace

Gpu::Gpu(Device device, std::unique_ptr<Driver> driver)
    : device_(device), driver_(std::move(driver)), pool_(*driver_) {}

Gpu::Session::Session(Gpu& gpu) : gpu_(gpu), lock_(gpu.mutex_) {
  if (gpu_.sessions_ == 0) gpu_.driver_->enter();
  ++gpu_.sessions_;
}

Gpu::Session::~Session() {
  if (--gpu_.sessions_ == 0) gpu_.driver_->leave();
}

Tensor Gpu::allocate(const Shape& shape, DType dtype) {
  const Spec spec{shape, dtype, device_};
  const std::size_t bytes = static_cast<std::size_t>(element_count(shape)) * item_size(dtype);
  if (bytes == 0) return adopt_memory(spec, nullptr, {});
  const Session session(*this);
  const auto lease = make_ref<Lease>(pool_);
  lease->block = pool_.take(bytes);
  if (lease->block.memory == nullptr) {
    fail<MemoryError>("out of memory: a tensor ", spec, " needs ", bytes, " bytes on ", device_,
                      ", which has ", limits().memory_bytes, " in all");
  }
  failures_.stamp(*lease);
  return adopt_memory(spec, lease->block.memory, lease);
}

void Gpu::require_own(const Tensor& x) {
  if (x.device() != device_)
    fail<UnsupportedError>("a kernel on ", device_, " was given a tensor on ", x.device());
  failures_.raise_if_spoiled(x);
}

void* Gpu::build(const Source& source) {
  const Compiler& compiler = driver_->compiler();
  const std::string unit = translation_unit(compiler, {&source, 1});
  const jit::CacheEntry entry(compiler.identity() + unit);
  std::optional<std::string> binary = entry.read();
  if (!binary) entry.store(binary.emplace(compiler.compile(unit)));
  return driver_->load(*binary, entry_name(source, 0));
}

void* Gpu::kernel(const Member& member) {
  const Session session(*this);
  void*& known = members_[{&member.family, member.dtype, member.variant}];
  if (known == nullptr) known = build(source_of(member));
  return known;
}

void* Gpu::kernel(const Source& source) {
  const Session session(*this);
  void*& known = kernels_[source.text];
  if (known == nullptr) known = build(source);
  return known;
}

void Gpu::run(void* kernel, Grid grid, std::initializer_list<Argument> arguments) {
  const Session session(*this);
  SmallVector<Parameter, 16> parameters;
  for (const Argument& argument : arguments) {
    const Tensor* x = argument.tensor();
    if (x != nullptr && x->defined()) require_own(*x);
    parameters.push_back(argument.parameter());
  }
  grid.blocks = std::min(grid.blocks, limits().most_blocks);
  ++counts_.launches;
  driver_->launch(kernel, grid, {parameters.data(), parameters.size()});
}

void Gpu::keep_for_graph(const Tensor& x) {
  if (pool_.is_capturing()) kept_for_graph_.push_back(x);
}

void Gpu::note_host_step() {
  const Session session(*this);
  ++counts_.host_steps;
  if (pool_.is_capturing()) fail<UnsupportedError>("a graph cannot hold a step on the host");
}

}  // namespace cotan::detail::gpu
