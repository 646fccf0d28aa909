// A shared cotan exports what include/ declares, and besides only what bears this mark.
#pragma once

/// For an internal that cotan::gradcheck or cotan::mpi uses.
#define COTAN_FOR_COMPANIONS __attribute__((visibility("default")))
