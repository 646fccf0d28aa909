// Every model, by its name.
#pragma once

#include "model.hpp"

namespace models {

inline Models all_models() {
  Models all;
  for (const auto some :
       {array_models, matrix_models, loop_models, field_models, round1_models, round2_models,
        round3_models, round4_models, round5_models, signals_models, statistics_models})
    all.merge(some());
  return all;
}

}  // namespace models
