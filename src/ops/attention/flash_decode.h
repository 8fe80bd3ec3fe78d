// Attention for so few queries that a tile would be mostly empty, as when a model generates text.
#pragma once

#include "ops/attention/attention.h"

namespace pumice::ops {

bool suits_decoding(Device& device, const Attention& attention);

void decode(Device& device, const Attention& attention, const AttentionResult& result);

}  // namespace pumice::ops
