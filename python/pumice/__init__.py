"""Makes any Vulkan GPU a PyTorch device: after `import pumice`, `model.to("vulkan")` works."""

from pathlib import Path as _Path

from pumice import _adapter, _name, _registration

__path__.append(str(_adapter.folder_in(_Path(__file__).parent)))
_adapter.expose_libraries(_Path(__file__).parent)
if _name.NAME == "cuda":
    _name.claim_cuda()

from pumice import _C, _exchange, _libraries, _operator_times, _vulkan  # noqa: E402
from pumice._export import export  # noqa: E402
from pumice._profile import Profile, profile  # noqa: E402

_registration.register(_vulkan)
if _C.has_autograd_counted_devices():
    _registration.explain_late_import()
_operator_times.install()
_exchange.install()
if _name.NAME == "cuda":
    from pumice import _cuda

    _cuda.install()
_libraries.install()

__version__ = "0.1.0"
__all__ = ["Profile", "export", "fallbacks", "profile"]


def fallbacks() -> dict[str, int]:
    """How often each operator has run on the CPU for want of a kernel, since the process began."""
    return _C.fallbacks()
