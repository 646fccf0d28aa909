cotan_example(hidden_markov decode.cpp)
