// What the emulator and its kernels both see: this is compiled here, and is text in each kernel.
COTAN_EMULATOR_ABI(
    struct EmulatedThread {
      int index, count, warp_size;
      long long block, blocks;
      char* dynamic_bytes;
      void (*barrier)();
      void (*shuffle)(void* words, int bytes, int lane);
    };
    struct EmulatedKernel {
      void (*run)(void** parameters);
      EmulatedThread** thread;
      char *shared_begin, *shared_end;
      int most_threads, parameters;
      struct {
        int kind, size;
      } wanted[32];
    };)
