#define COTAN_VECTOR_BYTES 32
#include "devices/cpu/vector/wide_call.inc"
