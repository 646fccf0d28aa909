// Writing past the caches, which saves reading every line of a large result first.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cotan::detail::host {

/// Element j of the dense run at `to` comes from row + columns[j].
using StreamRun = void (*)(std::byte* to, const std::byte* row, const std::int64_t* columns,
                           std::int64_t count);
/// Null without vectors, or for elements of one byte.
StreamRun stream_run_for(std::int64_t item);
/// Makes what this thread has streamed visible to the others.
void finish_streaming();

}  // namespace cotan::detail::host
