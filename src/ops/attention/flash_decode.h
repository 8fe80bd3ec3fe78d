// Flash-decoding (split-KV attention), for so few queries that a FlashAttention tile would be
// mostly empty, as when a model generates text from a KV cache.
#pragma once

#include "ops/attention/attention.h"

namespace pumice::ops {

bool suits_flash_decode(Device& device, const Attention& attention);

void flash_decode(Device& device, const Attention& attention, const AttentionResult& result);

}  // namespace pumice::ops
