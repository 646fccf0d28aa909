// The passes that take a kernel from the scalar code that ops emit to the code for one device.
#pragma once

#include "ir/kernel.hpp"

namespace cotan::detail::ir {

/// Drops the nodes that no output and no check depends on.
void remove_dead_code(Kernel& kernel);

/// Builds the kernel again, now knowing what each loop writes. Locals that stay the same through a
/// loop become plain values.
Kernel simplify(const Kernel& kernel);

/// Makes each complex buffer one of twice as many reals, and each complex value a pair. Complex
/// values remain only as the operands and results of the library's functions.
Kernel split_complex(const Kernel& kernel);

/// Cuts loops where a test of their index changes its answer. It is idle unless `has_edges`.
Kernel split_loops(const Kernel& kernel);
bool has_edges(const Kernel& kernel);

/// Puts a branch around each loop that most often only adds zeros. It is idle unless
/// `has_idle_loops`.
Kernel skip_zeros(const Kernel& kernel);
bool has_idle_loops(const Kernel& kernel);

/// Runs a few iterations of some outer loops side by side, where that spares loads and stores.
void jam_loops(Kernel& kernel, int vector_bytes);

/// Gives the iterations of one loop in each nest to the lanes of vectors of that many bytes. No
/// combining store remains.
Kernel vectorize(const Kernel& kernel, int vector_bytes);

/// Cuts loops at their calls to the library, so that one call serves many iterations.
Kernel batch_calls(const Kernel& kernel);

/// Sets Node::prefetches, which no later pass would keep.
void mark_prefetches(Kernel& kernel);

/// All of the above, and those of packing.hpp. With `after`, a test sees the kernel that each
/// pass leaves.
Kernel optimize_for_cpu(Kernel kernel, int vector_bytes, void (*after)(const Kernel&) = nullptr);

// ---- For code without vectors, once its complex numbers are split

/// Reorders straight code so that few values are in use at once. Its checks may change places.
void order_by_results(Kernel& kernel);

/// Each combining store becomes a load and a store, and sums lose their terms of zero wherever only
/// the sign of a zero in an output could show it.
///
/// With `may_fail`, products with zero go too, and constant factors are gathered
/// (scaled_terms.hpp). The kernel then fails if such a product would be NaN, and in place of
/// selecting a constant NaN.
Kernel simplify_scalars(const Kernel& kernel, bool may_fail);

/// Adds a last output, a joined sum that is finite only if all others are. It may also stand for
/// the kernel's checks that a number is finite.
Kernel watch_outputs(const Kernel& kernel);

}  // namespace cotan::detail::ir
