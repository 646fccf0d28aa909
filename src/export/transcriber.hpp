// The special functions are written once, in a small part of C++ (devices/host/special/jet.inc).
// What that text has beyond C is arithmetic on jets by operators, numbers that convert to jets,
// references, and structs with methods. This file rewrites those as C99. It follows the types only
// as far as it must, to tell a jet or a struct from a number, and copies all else as it stands.
//
// The classes Jet and Monomials are skipped. The caller gives their C, under these names:
// Cotan_Jet, cotan_jet_N for the constructor of N arguments, cotan_jet_METHOD with cotan_jet_at for
// the brackets, and the same for monomials.
#pragma once

#include "kernel/c99_functions.hpp"

namespace cotan::detail {

struct Transcription {
  /// Constants and structs, whose names gain the prefix Cotan_.
  std::string constants, structs;
  /// Their names gain the prefix cotan_special_.
  std::vector<ir::C99Definition> functions;
};

/// The text has no comments. Error if it goes beyond that part of C++.
Transcription transcribe(std::string_view source);

}  // namespace cotan::detail
