// A launch costs as much as copying a megabyte, so dense copies that are smaller share one.

#include "devices/copies.hpp"

#include "devices/gpu/devices.hpp"
#include "devices/gpu/families.hpp"

namespace cotan::detail {
namespace gpu {

// A block copies 1024 words of one job. Only bools have words of less than four bytes.
constexpr Family kCopyEach{.name = "copy_each", .dtypes = kBoolean, .text = R"(
struct Job { const char* from; char* to; i32 words, word_bytes, first_block, unused; };
struct Jobs { Job at[32]; };
template <class Word> DEVICE void copy_words(const Job& job, int first) {
  Word held[4];
  UNROLL for (int k = 0; k < 4; ++k)
    held[k] = reinterpret_cast<const Word*>(job.from)[min(first + 256 * k, job.words - 1)];
  UNROLL for (int k = 0; k < 4; ++k) {
    if (first + 256 * k < job.words) reinterpret_cast<Word*>(job.to)[first + 256 * k] = held[k];
  }
}
KERNEL(i64 blocks, i64 count, Jobs jobs) {
  FOR_BLOCKS(block, blocks) {
    int which = 0;
    UNROLL_BY(1) while (which + 1 < count && jobs.at[which + 1].first_block <= block) ++which;
    const Job job = jobs.at[which];
    const int first = int(block - job.first_block) * 1024 + thread_index();
    if (first >= job.words) continue;
    if (job.word_bytes == 4) copy_words<u32>(job, first); else copy_words<char>(job, first);
  }
})"};

namespace {

class Copies {
 public:
  explicit Copies(Gpu& gpu) : gpu_(gpu), session_(gpu) {}

  /// False if this copy is better made by itself.
  bool add(const Tensor& x, const Tensor& place) {
    constexpr int64_t kMostBytes = 4 << 20, kBlockWords = 1024;
    const Node &from = node(x), &to = node(place);
    const auto item = static_cast<int64_t>(item_size(to.dtype)), bytes = to.count * item;
    if (!from.dense || !to.dense || from.count != to.count || bytes == 0 || bytes > kMostBytes ||
        to.device != gpu_.device())
      return false;
    gpu_.require_own(x);
    gpu_.failures().note_written(place);
    if (count_ == std::ssize(jobs_)) launch();
    const std::int32_t word = item == 1 ? 1 : 4, words = static_cast<std::int32_t>(bytes / word);
    jobs_[count_++] = {from.data, to.data, words, word, blocks_, 0};
    blocks_ += static_cast<std::int32_t>(ceil_div(words, kBlockWords));
    return true;
  }

  void launch() {
    gpu_.launch({kCopyEach, DType::boolean}, {blocks_}, blocks_, count_,
                Argument(jobs_, sizeof jobs_));
    count_ = blocks_ = 0;
  }

 private:
  struct Job {
    const void* from;
    void* to;
    std::int32_t words, word_bytes, first_block, unused;
  };

  Gpu& gpu_;
  Gpu::Session session_;
  Job jobs_[32] = {};
  std::int32_t count_ = 0, blocks_ = 0;
};

}  // namespace
}  // namespace gpu

void copy_each(Inputs tensors, Inputs places) {
  std::optional<gpu::Copies> together;
  for (std::size_t k = 0; k < tensors.size(); ++k) {
    const Device device = node(places[k]).device;
    if (device != Device::cpu() && !together) together.emplace(gpu::find_gpu(device)->gpu());
    if (!together || !together->add(tensors[k], places[k]))
      find_backend(device, node(places[k]).dtype)->copy(tensors[k], places[k]);
  }
  if (together) together->launch();
}

}  // namespace cotan::detail
