"""FlexAttention, whose mask and score functions the engine puts inside its attention kernels."""
