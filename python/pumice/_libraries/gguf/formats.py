"""Which of GGUF's tensor types have decoders."""

from __future__ import annotations

import warnings
from collections.abc import Iterable

DECODED = frozenset(
    {
        *("q4_0", "q4_1", "q5_0", "q5_1", "q8_0"),
        *("q2_k", "q3_k", "q4_k", "q5_k", "q6_k"),
        *("iq4_nl", "iq4_xs", "mxfp4"),
    }
)
_NOT_QUANTIZED = frozenset({"f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64"})
_warned_of: set[str] = set()


def warn_of_missing_decoders(formats: Iterable[str], consequence: str) -> None:
    """Once for each format."""
    if missing := set(formats) - DECODED - _NOT_QUANTIZED - _warned_of:
        _warned_of.update(missing)
        names = ", ".join(sorted(missing)).upper()
        warnings.warn(f"Pumice has no decoder for GGUF's {names}, so {consequence}", stacklevel=2)
