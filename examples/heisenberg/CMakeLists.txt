cotan_example(heisenberg ipeps.cpp)
