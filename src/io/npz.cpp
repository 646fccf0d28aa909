#include "io/npz.hpp"

#include <zip.h>

#include <algorithm>
#include <deque>
#include <memory>

#include "core/node.hpp"
#include "cotan/io.hpp"
#include "io/files.hpp"
#include "io/keys.hpp"
#include "io/npy.hpp"
#include "io/npy_header.hpp"
#include "ops/elementwise/family.hpp"

namespace cotan::detail {
namespace {

namespace fs = std::filesystem;

/// A member's comment, which NumPy ignores. Without it a resumed run would promote differently.
constexpr std::string_view kWeakScalar = "cotan-weak-scalar-v1";

struct Release {
  void operator()(zip_t* archive) const { zip_discard(archive); }
  void operator()(zip_file_t* member) const { zip_fclose(member); }
};
using Zip = std::unique_ptr<zip_t, Release>;

void require(const Zip& zip, bool success) {
  if (!success) throw FileError(zip_strerror(zip.get()));
}

Zip open_zip(const fs::path& path, int flags) {
  int code = 0;
  Zip zip(zip_open(path.c_str(), flags, &code));
  if (zip != nullptr) return zip;
#ifdef ZIP_ER_TRUNCATED_ZIP  // only newer releases of libzip tell these apart
  if (code == ZIP_ER_TRUNCATED_ZIP) code = ZIP_ER_NOZIP;
#endif
  if (code == ZIP_ER_NOZIP) fail<FileError>("it is cut off, or not a .npz archive");
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (code == ZIP_ER_INCONS) fail<FileError>("it is cut off or damaged: ", cause);
  throw FileError(cause);
}

/// `unclaimed` is the part of the file that no earlier member took, so members cannot overlap.
void require_credible_size(const zip_stat_t& member, std::uint64_t& unclaimed) {
  constexpr std::uint64_t kBestDeflateRatio = 1032;
  if (member.comp_method != ZIP_CM_STORE && member.comp_method != ZIP_CM_DEFLATE)
    fail<FileError>("its compression method is ", member.comp_method, ", not deflate or none");
  const std::uint64_t ratio = member.comp_method == ZIP_CM_STORE ? 1 : kBestDeflateRatio;
  if (member.comp_size > unclaimed || member.size > member.comp_size * ratio)
    fail<FileError>("it claims ", std::max(member.size, member.comp_size),
                    " bytes, more than the archive can hold");
  unclaimed -= member.comp_size;
}

Tensor read_member(const Zip& zip, const zip_stat_t& member) {
  const std::unique_ptr<zip_file_t, Release> file(zip_fopen_index(zip.get(), member.index, 0));
  require(zip, file != nullptr);
  const auto read_some = [&](char* bytes, int64_t count) {
    // zlib counts in 32 bits.
    const int64_t got = zip_fread(file.get(), bytes, std::min(count, int64_t{1} << 30));
    if (got < 0) fail<FileError>("it is damaged: ", zip_file_strerror(file.get()));
    return got;
  };
  const auto read = [&](char* bytes, int64_t count) {
    for (int64_t got = 0; count > 0; bytes += got, count -= got) {
      got = read_some(bytes, count);
      if (got == 0) fail<FileError>("it is cut off");
    }
  };
  // libzip tests the checksum when it meets the end.
  const auto require_end = [&] {
    if (char beyond = 0; read_some(&beyond, 1) != 0)
      fail<FileError>("it is damaged: it is longer than its header says");
  };
  ByteStream in(read, static_cast<int64_t>(member.size));
  Tensor x;
  try {
    x = read_npy(in);
  } catch (const FileError& cause) {
    // When macOS packs a folder, it adds each file's attributes under a name with the same ending.
    const std::string_view name = member.name;
    const bool is_array = name.ends_with(".npy") && !name.starts_with("__MACOSX/");
    if (is_array && dynamic_cast<const ForeignArray*>(&cause) == nullptr) throw;
    // Only the checksum at its end tells a foreign member from a damaged one.
    std::string rest(std::size_t{1} << 16, '\0');
    while (in.remaining() > 0) in.read(rest.data(), std::min(in.remaining(), std::ssize(rest)));
    require_end();
    throw ForeignArray(cause.what());
  }
  require_end();

  const char* comment = zip_file_get_comment(zip.get(), member.index, nullptr, ZIP_FL_ENC_RAW);
  const bool weak =
      comment != nullptr && comment == kWeakScalar && x.ndim() == 0 &&
      DTypeSet{DType::boolean, DType::i64, DType::f64, DType::c128}.contains(x.dtype());
  return weak ? weakened(x) : x;
}

ArchiveContents read_members(const fs::path& path) {
  auto unclaimed = static_cast<std::uint64_t>(regular_file_size(path));
  if (unclaimed == 0) fail<FileError>("it is empty");
  const Zip zip = open_zip(path, ZIP_RDONLY);
  ArchiveContents contents;
  auto& [tensors, foreign] = contents;
  for (int64_t index = 0; index < zip_get_num_entries(zip.get(), 0); ++index) {
    zip_stat_t member;
    require(zip, zip_stat_index(zip.get(), index, 0, &member) == 0);
    const std::string_view name = member.name;
    if (name.ends_with('/') && member.size == 0) continue;  // a folder
    const std::string key = key_of_member(name);
    try {
      if (tensors.contains(key)) fail<FileError>("it appears twice");
      require_credible_size(member, unclaimed);
      tensors[key] = read_member(zip, member);
    } catch (const ForeignArray& cause) {
      tensors[key] = Tensor();
      foreign[key] = cause.what();
    } catch (const FileError& cause) {
      fail<FileError>("key ", quoted_key(key), ": ", cause.what());
    }
  }
  return contents;
}

/// The image must last until the archive is closed.
void add_member(const Zip& zip, const std::string& key, const NpyImage& image, bool weak) {
  constexpr std::size_t kLongestName = 65535;
  const std::string name = member_name(key);
  if (name.size() > kLongestName) fail<FileError>("the key ", quoted_key(key), " is too long");
  const auto fragment = [](std::string_view bytes) {
    return zip_buffer_fragment_t{reinterpret_cast<zip_uint8_t*>(const_cast<char*>(bytes.data())),
                                 bytes.size()};
  };
  const zip_buffer_fragment_t parts[] = {fragment(image.header()), fragment(image.data())};
  zip_source_t* source =
      zip_source_buffer_fragment(zip.get(), parts, image.data().empty() ? 1 : 2, 0);
  require(zip, source != nullptr);
  const int64_t index = zip_file_add(zip.get(), name.c_str(), source, ZIP_FL_ENC_GUESS);
  if (index < 0) zip_source_free(source);
  require(zip, index >= 0);
  require(zip, zip_set_file_compression(zip.get(), index, ZIP_CM_STORE, 0) == 0);
  // 1 January 1980, as NumPy writes: the same tensors then give the same bytes.
  require(zip, zip_file_set_dostime(zip.get(), index, 0, 1 << 5 | 1, 0) == 0);
  if (weak) {
    require(zip,
            zip_file_set_comment(zip.get(), index, kWeakScalar.data(), kWeakScalar.size(), 0) == 0);
  }
}

void write_members(const fs::path& path, const Archive& tensors) {
  // libzip removes an archive that has no members.
  if (tensors.empty()) return write_file(path, {"PK\5\6", std::string(18, '\0')});
  std::deque<NpyImage> images;
  Zip zip = open_zip(path, ZIP_TRUNCATE);
  for (const auto& [key, x] : tensors) {
    if (!x.defined()) fail<Error>("save_npz: the tensor ", quoted_key(key), " holds nothing");
    add_member(zip, key, images.emplace_back("save_npz", x), spec(x).weak);
  }
  require(zip, zip_close(zip.get()) == 0);
  std::ignore = zip.release();
}

}  // namespace

ArchiveContents read_npz(const fs::path& path) {
  try {
    return read_members(path);
  } catch (const FileError& cause) {
    fail<FileError>("load_npz: cannot read '", path.string(), "': ", cause.what());
  }
}

Tensor placed_on(Device device, const Tensor& x) { return spec(x).weak ? x : x.to(device); }

}  // namespace cotan::detail

namespace cotan {

std::map<std::string, Tensor> load_npz(const std::filesystem::path& path) {
  detail::Archive tensors = detail::read_npz(path).tensors;
  for (auto& [key, x] : tensors) {
    if (x.defined()) x = detail::placed_on(Device::current(), x);
  }
  return tensors;
}

void save_npz(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors) {
  using namespace detail;
  try {
    replace_file(path, [&](const fs::path& draft) { write_members(draft, tensors); });
  } catch (const FileError& cause) {
    fail<FileError>("save_npz: cannot write '", path.string(), "': ", cause.what());
  }
}

}  // namespace cotan
