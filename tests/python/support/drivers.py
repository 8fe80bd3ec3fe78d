"""Two devices on a machine that has one."""

import json
import os
from pathlib import Path


def driver_manifests():
    listed = os.pathsep.join(
        os.environ.get(name, "")
        for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_ADD_DRIVER_FILES")
    )
    found = [Path(path) for path in listed.split(os.pathsep) if Path(path).is_file()]
    for folder in ("/etc", "/usr/share"):
        found += sorted(Path(folder).glob("vulkan/icd.d/*.json"))
    return found


def each_driver_twice(folder):
    """A value for VK_DRIVER_FILES under which the loader sees every device twice."""
    for number, path in enumerate(driver_manifests()):
        manifest = json.loads(path.read_text())
        if os.sep in (library := manifest["ICD"]["library_path"]):
            manifest["ICD"]["library_path"] = str(path.parent / library)
        for copy in ("first", "second"):
            (folder / f"{copy}_{number}.json").write_text(json.dumps(manifest))
    return os.pathsep.join(map(str, sorted(folder.glob("*.json"))))
