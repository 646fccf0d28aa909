#define COTAN_VECTOR_BYTES 64
#include "devices/cpu/vector/wide_call.inc"
