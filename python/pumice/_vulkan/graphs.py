"""Capture and replay of eager work, as `torch.cuda` spells it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

import torch

from pumice import _C
from pumice._vulkan import streams

Pool = tuple[int, int]
_ERROR_MODES = ("global", "thread_local", "relaxed")


def graph_pool_handle() -> Pool:
    """Graphs that are captured with the same one share their memory."""
    return _C.new_pool_id()


def is_current_stream_capturing() -> bool:
    return not torch.compiler.is_compiling() and _C.is_capturing(_C.current_device())


class VulkanGraph:
    """Work that is captured on one device, and then runs on the same memory at each replay."""

    def __init__(self, keep_graph: bool = False) -> None:
        self._graph = _C.CapturedGraph()

    def capture_begin(self, pool: Pool | None = None, capture_error_mode: str = "global") -> None:
        """Other threads are never held back, whatever the mode."""
        if capture_error_mode not in _ERROR_MODES:
            raise ValueError(
                f"capture_error_mode must be one of {_ERROR_MODES}, not {capture_error_mode!r}"
            )
        self._graph.begin(pool or (0, 0))

    def capture_end(self) -> None:
        self._graph.end()

    def replay(self) -> None:
        self._graph.replay()

    def reset(self) -> None:
        self._graph.reset()

    def pool(self) -> Pool:
        return self._graph.pool()

    def debug_dump(self, debug_path: str | os.PathLike[str]) -> None:
        """Writes the name of each kernel on a line of its own."""
        self._graph.dump(os.fsencode(debug_path))

    def instantiate(self) -> None:
        """Has nothing to do: a capture is ready as soon as it ends."""

    def enable_debug_mode(self) -> None:
        """Has nothing to do: any capture can be dumped."""

    def register_generator_state(self, generator: torch.Generator) -> None:
        """Has nothing to do: a capture follows every generator that it draws from."""


@contextlib.contextmanager
def graph(
    cuda_graph: VulkanGraph,
    pool: Pool | None = None,
    stream: torch.Stream | None = None,
    capture_error_mode: str = "global",
) -> Iterator[None]:
    """Captures its block, on the stream's device or the current one. An error discards it."""
    with streams.stream(stream):
        cuda_graph.capture_begin(pool, capture_error_mode)
        try:
            yield
        except BaseException:
            cuda_graph.reset()
            raise
        cuda_graph.capture_end()
