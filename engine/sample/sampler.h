// Draws a token from logits: top-k, then top-p, then temperature, in llama.cpp's order.
#pragma once

#include "engine/random.h"
#include "engine/sample/sampling.h"

namespace parrotlet {

Token draw_token(std::span<const float> logits, const Sampling& sampling, Random& random);

}  // namespace parrotlet
