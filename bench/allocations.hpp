#pragma once

#include <cstdint>

/// Calls of malloc and its relatives so far, by any library on any thread of this process.
std::uint64_t malloc_calls();
