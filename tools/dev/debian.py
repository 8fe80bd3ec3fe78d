"""Gets packages and sources of other Debian releases through apt's mirror, and installs nothing."""

from __future__ import annotations

import platform
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from tools.dev.environment import run_quietly

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def _system() -> dict[str, str]:
    return platform.freedesktop_os_release() if sys.platform == "linux" else {}


def is_debian() -> bool:
    return _system().get("ID") == "debian"


def _mirror() -> str:
    """The one that apt gets this machine's own release from."""
    if not is_debian():
        sys.exit("dev: this needs Debian 12 or later, for which a container will do")
    release = _system().get("VERSION_CODENAME")
    query = ["indextargets", "--no-release-info", "--format", "$(REPO_URI)", f"Release: {release}"]
    mirrors = subprocess.check_output(["apt-get", *query], text=True).split()
    return mirrors[0] if mirrors else sys.exit(f"dev: apt has no mirror of Debian {release}")


def private_apt(
    scratch: Path, suites: Iterable[tuple[str, str]], architecture: str = ""
) -> list[str | Path]:
    """An apt-get that knows only these, such as ("deb", "trixie"), and downloads to archives/."""
    mirror = _mirror()
    for folder in ("lists/partial", "archives/partial"):
        (scratch / folder).mkdir(parents=True)
    (scratch / "status").touch()
    (scratch / "sources.list").write_text(
        "".join(f"{kind} [signed-by={KEYRING}] {mirror} {suite} main\n" for kind, suite in suites)
    )
    foreign = f'APT::Architecture "{architecture}"; APT::Architectures "{architecture}";\n'
    # The machine's own hooks, which apt would run, are for its own lists and packages.
    (scratch / "apt.conf").write_text(
        f'Dir::Etc::SourceList "{scratch}/sources.list"; Dir::Etc::SourceParts "-";\n'
        f'Dir::State "{scratch}"; Dir::State::status "{scratch}/status"; Dir::Cache "{scratch}";\n'
        'Acquire::Languages "none"; Acquire::Retries "3";\n'
        "#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n"
        + (foreign if architecture else "")
    )
    apt: list[str | Path] = ["apt-get", "--config-file", scratch / "apt.conf", "--yes"]
    run_quietly([*apt, "update", "--error-on=any"])
    return apt
