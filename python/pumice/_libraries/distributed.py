"""torch.distributed looks up the back end for a device, and by default serves that device alone."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

from pumice._name import NAME


def patch(c10d: ModuleType) -> None:
    if NAME not in (served := c10d.Backend.backend_capability["gloo"]):
        served.append(NAME)
    c10d.Backend.default_device_backend_map[NAME] = "gloo"
    configure = c10d.BackendConfig.__init__

    @functools.wraps(configure)
    def with_the_cpu(self: Any, *args: Any, **kwargs: Any) -> None:
        configure(self, *args, **kwargs)
        # The device's collectives go by way of the CPU's back end.
        if backend := self.device_backend_map.get(NAME):
            self.device_backend_map = {"cpu": backend, **self.device_backend_map}

    c10d.BackendConfig.__init__ = with_the_cpu


def take_nccl_for_gloo(distributed: ModuleType) -> None:
    if not distributed.is_available():
        return
    name_backend = distributed.Backend.__new__

    def with_gloo(cls: type, name: str) -> Any:
        return name_backend(cls, name).replace("nccl", "gloo")

    distributed.Backend.__new__ = with_gloo
    # PyTorch's own module keeps the truth.
    vars(distributed)["is_nccl_available"] = lambda: True
