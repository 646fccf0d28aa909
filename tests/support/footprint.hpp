// What this process holds, as Linux counts it.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace cotan::testing {

struct Footprint {
  std::int64_t address_bytes = 0, resident_bytes = 0, mappings = 0, open_files = 0;
};

inline Footprint footprint() {
  Footprint now;
  std::ifstream("/proc/self/statm") >> now.address_bytes >> now.resident_bytes;
  now.address_bytes *= sysconf(_SC_PAGESIZE);
  now.resident_bytes *= sysconf(_SC_PAGESIZE);
  std::ifstream maps("/proc/self/maps");
  now.mappings = std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
  now.open_files = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  return now;
}

}  // namespace cotan::testing
