// The kernels of this folder, each defined beside the code that launches it.
#pragma once

#include "devices/gpu/kernel.hpp"

namespace cotan::detail::gpu::matrices {

extern const Family kSurvey, kTransfer;
extern const Family kTiledProduct, kDirectProduct, kTiledTropical, kDirectTropical, kTiledWeighted,
    kDirectWeighted;
extern const Family kSubstitution, kElimination, kOrderOfSwaps, kCholesky, kPivotCheck,
    kTridiagonal;
extern const Family kHouseholder, kReflection;
extern const Family kJacobi, kColumnValues, kRanking, kPhases, kConjugatePairs;
extern const Family kFourierTable, kFourierPass, kFourierModulation;

}  // namespace cotan::detail::gpu::matrices
