// The few ops that the levels need. The ops room defines them.
#pragma once

#include "ad/op.hpp"

namespace cotan::detail {

/// Zeros that take no memory: a broadcast of one.
COTAN_FOR_COMPANIONS Tensor zeros_for(const Spec& spec);
/// total += term, where either may be a symbolic zero; in place if nobody else can see total.
void accumulate(Tensor& total, Tensor term);
/// A weak scalar as an ordinary tensor; any other as it is.
COTAN_FOR_COMPANIONS Tensor strengthened(const Tensor& x);
/// Gives back its operand, a bool or integer scalar. In a program, it stops the run unless that
/// equals Attrs::mode.
const Op& guard_op();

}  // namespace cotan::detail
