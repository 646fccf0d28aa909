// Machine code on disk, which any number of the user's processes may share, on any number of hosts.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace cotan::detail::jit {

/// The folder that the environment chooses. Empty if it chooses none.
std::filesystem::path cache_folder();
/// Makes the folder and writes a trial file there. Gives what went wrong, or an empty string.
std::string cache_trouble();

/// One library's file. Where the cache is of no use, the functions warn once and give nothing.
///
/// They give bytes and never a path, since a file here must not be mapped: another host may remove
/// it at any time, and NFS then ends this process at its next page fault.
class CacheEntry {
 public:
  /// The recipe is everything that decides what the code does and where it runs. The maker is the
  /// compiler: each has its own entry, but any one's would do.
  explicit CacheEntry(const std::string& recipe, const std::string& maker = {});

  /// What was stored, if it is there and whole.
  std::optional<std::string> read() const;
  /// What was stored for the same recipe, whatever made it.
  std::optional<std::string> read_by_any_maker() const;
  /// Replaces the file in one step, and tells whether that worked. Now and then it also drops the
  /// entries that have gone unused for longest.
  bool store(const std::string& library) const;

 private:
  void warn(const std::string& trouble) const;
  std::filesystem::path path() const;
  std::optional<std::string> read(const std::filesystem::path& file) const;

  std::filesystem::path folder_;
  std::string key_, maker_;
  bool usable_ = false;
};

}  // namespace cotan::detail::jit
