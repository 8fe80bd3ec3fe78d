"""The environment variables that are read when Pumice starts."""

import pytest
import torch

from support.process import run_python


def test_autoload(tmp_path):
    """The package's entry point is offered to PyTorch as an installed wheel would offer it."""
    metadata = tmp_path / "pumice-0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: pumice\nVersion: 0\n")
    (metadata / "entry_points.txt").write_text(
        "[torch.backends]\npumice = _pumice_launcher:autoload\n"
    )
    imports = f"import sys; sys.path.insert(0, {str(tmp_path)!r})"
    run_python(
        """
        import torch
        assert torch.ones(2, device="vulkan").tolist() == [1, 1]
        """,
        imports=imports,
        PUMICE_AUTOLOAD="True ",
    )
    run_python(
        "import pumice, torch; assert torch.vulkan.is_available()",
        imports=imports,
        PUMICE_AUTOLOAD="1",
    )
    run_python(
        """
        import torch
        from pytest import raises

        assert "_pumice_launcher" in sys.modules and "pumice" not in sys.modules
        too_early = torch.device("vulkan")
        import pumice

        for use in (lambda: torch.ones(1).to(too_early), lambda: torch.ones(1, device=too_early)):
            with raises(RuntimeError, match="Import pumice first"):
                use()
        """,
        imports=imports,
        PUMICE_AUTOLOAD="",
    )


def test_malformed_settings():
    """Settings are read at first use, so one process can try each in a child of its own."""
    run_python(
        """
        import os
        from pytest import raises

        for name, value, message in (
            ("PUMICE_CHECK", "maybe", "PUMICE_CHECK must be 0 or 1, not 'maybe'"),
            ("PUMICE_VALIDATE", "2", "PUMICE_VALIDATE must be 0 or 1"),
            ("PUMICE_LIMITS", "float64", "not of the form name=whole number"),
            ("PUMICE_LIMITS", "threads=-1", "not of the form name=whole number"),
            ("PUMICE_LIMITS", "threads=1", "threads must be at least 128"),
            ("PUMICE_LIMITS", "groups=9, colour=1", "'colour' is not one of float64"),
        ):
            if os.fork() == 0:
                os.environ[name] = value
                torch.manual_seed(0)
                (torch.ones(1, requires_grad=True) * 2).backward()
                for use in (torch.vulkan.is_available, lambda: torch.ones(1, device="vulkan")):
                    with raises(RuntimeError, match=message):
                        use()
                os._exit(0)
            assert os.wait()[1] == 0, value
        """
    )


@pytest.mark.parametrize("typed", ["Error", "ERROR ", '"error"\r'])
def test_the_fallback_mode_as_people_type_it(typed, monkeypatch):
    monkeypatch.setenv("PUMICE_FALLBACK", typed)
    with pytest.raises(NotImplementedError, match="PUMICE_FALLBACK=error forbids that"):
        torch.linalg.eig(torch.eye(2, device="vulkan"))


def test_a_relative_cache_folder_stays_where_it_was(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    run_python(
        """
        import os
        torch.empty(1, device="vulkan")
        os.chdir("elsewhere")
        torch.arange(3, device="vulkan").tolist()
        """,
        cwd=tmp_path,
        PUMICE_CACHE_DIR="cache",
    )
    assert any((tmp_path / "cache").iterdir()) and not any((tmp_path / "elsewhere").iterdir())


def test_cache_folder_that_cannot_be_made_is_not_an_error(tmp_path):
    (tmp_path / "file").touch()
    run_python(
        'assert torch.arange(3, device="vulkan").tolist() == [0, 1, 2]',
        PUMICE_CACHE_DIR=str(tmp_path / "file" / "cache"),
    )
