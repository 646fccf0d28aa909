// An entry is a library followed by a checksum. The file's name is a hash of the recipe followed by
// one of the maker.
//
// The folder may be on NFS, so nothing here relies on a lock, a process id, a host's clock or a
// fresh view of the folder:
//
// - A writer fills a file in a folder of its own, which mkdir makes exclusively, and renames it.
//   Writers of one entry race, and any may win, since their code does the same.
// - A reader trusts only the checksum. If the file goes stale under it, because another host has
//   replaced or removed it, the reader opens it again. A file that it cannot see yet is a miss.
// - Ages are differences of the server's own timestamps.
// - To list the folder costs a request for each file, so only a few writers do that, by lot.

#include "devices/jit/disk_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <vector>

#include "devices/jit/descriptor.hpp"
#include "devices/jit/environment.hpp"
#include "devices/jit/files.hpp"

namespace cotan::detail::jit {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kDigestLength = 32;
constexpr std::string_view kSuffix = ".cotan.so";

std::string digest(std::string_view bytes) {
  XXH128_canonical_t hash;
  XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes.data(), bytes.size()));
  std::string hex;
  for (const unsigned char byte : hash.digest) {
    for (const int digit : {byte / 16, byte % 16}) hex += "0123456789abcdef"[digit];
  }
  return hex;
}

std::uintmax_t most_bytes() {
  std::uint32_t megabytes = 64;
  const std::string chosen = environment("COTAN_CACHE_MB");
  std::from_chars(chosen.data(), chosen.data() + chosen.size(), megabytes);
  return std::uintmax_t{megabytes} << 20;
}

// Whoever can write to the folder can run code in this process.
void make_private_folder(const fs::path& folder) {
  if (folder.empty()) throw std::runtime_error("neither COTAN_CACHE_DIR nor HOME is set");
  const fs::path whole = (fs::absolute(folder) / "").parent_path();
  fs::create_directories(whole.parent_path());
  struct stat status = {};
  if ((mkdir(whole.c_str(), S_IRWXU) != 0 && errno != EEXIST) || stat(whole.c_str(), &status) != 0)
    throw std::system_error(errno, std::generic_category());
  if (!S_ISDIR(status.st_mode)) throw std::runtime_error("it is not a folder");
  if (status.st_uid != geteuid()) throw std::runtime_error("another user owns it");
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    throw std::runtime_error("other users can write to it");
}

// On average once for each 64th of the limit that is written. An entry counts as at least 16 KiB.
bool is_time_to_trim(std::uintmax_t written) {
  std::uint64_t lot = 0;
  if (getentropy(&lot, sizeof lot) != 0) return true;
  return lot % std::max<std::uintmax_t>(most_bytes() / 64, 1) <
         std::max<std::uintmax_t>(written, 1 << 14);
}

// Each change makes every other host fetch the file again, so a recent mark is left as it is. This
// host's clock only decides that. Given no time, the server writes its own.
void mark_as_used(const fs::path& file) {
  std::error_code error;
  const fs::file_time_type used = fs::last_write_time(file, error);
  if (!error &&
      std::chrono::abs(fs::file_time_type::clock::now() - used) > std::chrono::minutes(10))
    utimensat(AT_FDCWD, file.c_str(), nullptr, 0);  // a read-only cache still serves
}

// Other processes may be doing the same, so a file that has gone is no error.
void trim(const fs::path& folder, const fs::path& newest) {
  struct File {
    fs::file_time_type used;
    std::uintmax_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  std::uintmax_t total = 0;
  std::error_code error;
  const fs::file_time_type now = fs::last_write_time(newest, error);
  if (error) return;
  const auto yesterday = now - std::chrono::hours(24);
  for (const fs::directory_entry& entry : list_folder(folder)) {
    const std::string name = entry.path().filename();
    const fs::file_time_type used = entry.last_write_time(error);
    if (error) continue;
    if (name.starts_with(PrivateFolder::kPrefix) && used < yesterday) {
      fs::remove_all(entry, error);  // left by a process that was killed
    } else if (name.ends_with(kSuffix)) {
      const std::uintmax_t bytes = entry.file_size(error);
      if (error) continue;
      total += bytes;
      if (name != newest.filename()) files.push_back({used, bytes, entry.path()});
    }
  }
  const std::uintmax_t most = most_bytes();
  if (total <= most) return;
  std::ranges::sort(files, {}, &File::used);
  for (auto file = files.begin(); file != files.end() && total > most; total -= file++->bytes)
    fs::remove(file->path, error);
}

}  // namespace

fs::path cache_folder() {
  if (std::string chosen = environment("COTAN_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const fs::path caches = environment("XDG_CACHE_HOME"); caches.is_absolute())
    return caches / "cotan";
  const fs::path home = environment("HOME");
  return home.empty() ? home : home / ".cache/cotan";
}

std::string cache_trouble() {
  try {
    make_private_folder(cache_folder());
    const PrivateFolder draft(cache_folder());
    write_file(draft / "trial", "trial");
    return {};
  } catch (const std::system_error& error) {
    return error.code().message();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

CacheEntry::CacheEntry(const std::string& recipe, const std::string& maker)
    : folder_(cache_folder()), key_(digest(recipe)), maker_(digest(maker).substr(0, 16)) {
  try {
    make_private_folder(folder_);
    usable_ = true;
  } catch (const std::runtime_error& error) {
    warn(std::string("cannot be used (") + error.what() + ")");
  }
}

fs::path CacheEntry::path() const {
  return fs::absolute(folder_ / (key_ + '-' + maker_ + std::string(kSuffix)));
}

void CacheEntry::warn(const std::string& trouble) const {
  warn_once("cache " + folder_.string(), "the cache of compiled code, " + folder_.string() + ", " +
                                             trouble + "; first calls will be slower");
}

std::optional<std::string> CacheEntry::read_by_any_maker() const {
  if (!usable_) return std::nullopt;
  for (const fs::directory_entry& file : list_folder(folder_)) {
    if (!file.path().filename().native().starts_with(key_)) continue;
    if (std::optional<std::string> library = read(file)) return library;
  }
  return std::nullopt;
}

std::optional<std::string> CacheEntry::read() const { return read(path()); }

std::optional<std::string> CacheEntry::read(const fs::path& file) const {
  if (!usable_) return std::nullopt;
  constexpr int kAttempts = 3;
  bool is_damaged = false;
  // NFS checks its cached pages against the server at each open, so another attempt may do better.
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    try {
      const std::string bytes = read_file(file);
      std::string library = bytes.substr(0, std::max(bytes.size(), kDigestLength) - kDigestLength);
      is_damaged = !bytes.ends_with(digest(key_ + library));
      if (is_damaged) continue;
      mark_as_used(file);
      return library;
    } catch (const std::system_error& error) {
      if (error.code().value() == ESTALE) continue;
      if (error.code() != std::errc::no_such_file_or_directory)
        warn("cannot be read (" + error.code().message() + ")");
      return std::nullopt;
    }
  }
  if (is_damaged) warn("has a damaged entry, which is built again");
  return std::nullopt;
}

bool CacheEntry::store(const std::string& library) const {
  if (!usable_) return false;
  try {
    const PrivateFolder draft(folder_);
    write_file(draft / "entry", library + digest(key_ + library));
    if (std::rename((draft / "entry").c_str(), path().c_str()) != 0) {
      // On NFS, a rename that has worked reports a failure if its request was sent twice.
      const int cause = errno;
      if (!read()) throw_system_error(path(), cause);
    }
    if (is_time_to_trim(library.size())) trim(folder_, path());
    return true;
  } catch (const std::system_error& error) {
    // The folder may be removed at any time. The next entry makes it again.
    if (error.code().value() != ESTALE && error.code() != std::errc::no_such_file_or_directory)
      warn("cannot be written (" + error.code().message() + ")");
    return false;
  }
}

}  // namespace cotan::detail::jit
