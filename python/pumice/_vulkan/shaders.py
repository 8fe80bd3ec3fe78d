"""Users' own kernels. docs/shaders.md describes their GLSL, and src/ops/user_shader reads it."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._library.custom_ops import CustomOpDef
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor, FunctionalTensorMode

from pumice import _C

_INTEGERS = (int, numbers.Integral, torch.SymInt, torch.SymBool)
_REALS = (float, numbers.Real, torch.SymFloat, *_INTEGERS)

_library = torch.library.Library("pumice", "FRAGMENT")
_library.impl("shader_", lambda *arguments: None, "Meta")
_library.impl("shader", lambda written, *rest: [*map(torch.empty_like, written)], "Meta")


def _is_exporting() -> bool:
    # Dynamo 2.11 takes is_exporting() for always true, but reads the flag, which 2.16 has dropped.
    return torch.compiler.is_exporting() and getattr(torch.compiler, "_is_exporting_flag", True)


class Kernel:
    """One kernel of a shader. Calling it queues its threads on the device of its tensors."""

    def __init__(self, source: str, name: str, parameters: Sequence[tuple[str, str]]) -> None:
        self._source = source
        self._name = name
        self._parameters = tuple(parameters)  # each one's type and name

    def __repr__(self) -> str:
        declared = ", ".join([f"{kind} {name}" for kind, name in self._parameters])
        return f"kernel void {self._name}({declared})"

    def _check(self, name: str, given: Any, types: Any, wanted: str) -> None:
        if not isinstance(given, types):
            raise TypeError(
                f"kernel {self._name}: {name} must be {wanted}, not {type(given).__name__}"
            )

    def _integer(self, name: str, given: Any, wanted: str = "an integer") -> Any:
        self._check(name, given, _INTEGERS, wanted)
        whole = torch.sym_int(given)
        # While it is traced, a comparison would become a condition on dynamic sizes.
        if not torch.compiler.is_compiling() and type(whole) is int and abs(whole) >= 2**63:
            raise OverflowError(f"kernel {self._name}: {name} has more than 64 bits")
        return whole

    def _real(self, name: str, given: Any) -> Any:
        self._check(name, given, _REALS, "a real number")
        return torch.sym_float(given)

    def _check_tensor(self, name: str, given: Any) -> None:
        self._check(name, given, Tensor, "a tensor")
        # An exported model has no backward pass.
        if given.requires_grad and torch.is_grad_enabled() and not _is_exporting():
            raise RuntimeError(
                f"kernel {self._name}: {name} needs a gradient, which a kernel does not have. Give "
                "it one with torch.vulkan.shader_op, or call it under torch.no_grad()"
            )

    def __call__(self, *arguments: Any, threads: Any = None, group_size: Any = None) -> None:
        """`threads` is by default the number of elements of the first tensor, and `group_size`,
        the threads of a workgroup, 256 where the device allows so many."""
        if len(arguments) != len(self._parameters):
            raise TypeError(
                f"{self!r} takes {len(self._parameters)} arguments, not {len(arguments)}"
            )
        tensors: list[Tensor] = []
        written: list[Tensor] = []
        read: list[Tensor] = []
        scalars = []
        for (kind, name), given in zip(self._parameters, arguments, strict=True):
            if kind.endswith("tensor"):
                self._check_tensor(name, given)
                tensors.append(given)
                (read if kind == "in tensor" else written).append(given)
            else:
                scalars.append((kind, name, given))
        first = tensors[0]
        integers: list[Any] = []
        reals: list[Any] = []
        for kind, name, given in scalars:
            if kind == "T" and first.is_complex():
                is_complex = isinstance(given, complex)
                parts = (given.real, given.imag) if is_complex else (given, 0.0)
                reals += [self._real(name, part) for part in parts]
            elif kind == "float" or (kind == "T" and first.is_floating_point()):
                reals.append(self._real(name, given))
            else:
                why = ", as the first tensor's elements are" if kind == "T" else ""
                integers.append(self._integer(name, given, "an integer" + why))
        torch.ops.pumice.shader_.default(
            written,
            read,
            integers,
            reals or None,  # torch.export cannot save an empty list of scalars
            self._source,
            self._name,
            first.numel() if threads is None else self._integer("threads", threads),
            None if group_size is None else self._integer("group_size", group_size),
        )


class ShaderLibrary:
    """Its attributes are the kernels of one shader."""

    def __init__(self, kernels: dict[str, Kernel]) -> None:
        vars(self).update(kernels)

    def __getattr__(self, name: str) -> Kernel:
        raise AttributeError(f"the shader has no kernel {name}, only {', '.join(vars(self))}")

    def __repr__(self) -> str:
        return f"<shader: {'; '.join(map(repr, vars(self).values()))}>"


def compile_shader(source: str) -> ShaderLibrary:
    """Reads GLSL, and returns a library with an attribute for each `kernel void name(...)` in it.

    It needs no GPU. A kernel is compiled at its first call with each set of dtypes, which raises
    any error in its body.
    """
    if not isinstance(source, str):
        raise TypeError(f"the source must be a str of GLSL, not {type(source).__name__}")
    # A comment in another encoding may have been read as lone surrogates.
    source = source.encode(errors="replace").decode()
    found = _C.shader_kernels(source)
    return ShaderLibrary({name: Kernel(source, name, parameters) for name, parameters in found})


def shader_op(
    name: str, /, *, mutates_args: str | Iterable[str] = ()
) -> Callable[[Callable[..., Any]], CustomOpDef]:
    """A decorator like `torch.library.custom_op`, for a function that calls kernels.

    torch.compile and pumice.export trace through it, so its kernels join their plan. It needs no
    fake implementation, and `register_autograd` gives it a gradient.
    """

    def define(function: Callable[..., Any]) -> CustomOpDef:
        def trace(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
            if not all(issubclass(t, FakeTensor | FunctionalTensor) or t is Tensor for t in types):
                return NotImplemented  # the subclass goes first
            with mode:
                return function(*args, **kwargs)

        op = torch.library.custom_op(name, function, mutates_args=mutates_args)
        op.register_fake(function)
        op.register_torch_dispatch(FunctionalTensorMode, trace)
        return op

    return define
