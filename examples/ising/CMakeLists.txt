cotan_example(ising trg.cpp)
