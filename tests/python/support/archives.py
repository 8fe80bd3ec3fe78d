"""Changes an entry of a .pt2 file."""

import json
import zipfile


def edited(path, suffix, change):
    """`change` takes and gives bytes, or gives None to drop the entry."""
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    (chosen,) = [name for name in entries if name.endswith(suffix)]
    entries[chosen] = change(entries[chosen])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            if content is not None:
                archive.writestr(name, content)


def in_json(change):
    """For `edited`, from a function that changes parsed JSON in place."""

    def edit(content):
        parsed = json.loads(content)
        change(parsed)
        return json.dumps(parsed)

    return edit
