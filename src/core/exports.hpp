// A shared cotan exports what include/ declares, and besides only what is marked for companions.
#pragma once

/// For the definition of a public friend or the instantiation of a public template, to which GCC
/// does not apply the headers' pragma.
#define COTAN_EXPORT __attribute__((visibility("default")))
/// For an internal that cotan::gradcheck, cotan::mpi or cotan::ipopt uses.
#define COTAN_FOR_COMPANIONS COTAN_EXPORT
