"""Writes NAME.groups.txt for each trace beside this file. Needs `pip install xprof==2.24.4`."""

import shutil
import tempfile
from pathlib import Path

from xprof.convert import _pywrap_profiler_plugin as converter
from xprof.profile_data import ProfileData

REGION = "ThreadpoolListener::Region"


def grouped(trace: Path) -> bytes:
    # XProf writes caches beside its input.
    with tempfile.TemporaryDirectory() as directory:
        copy = shutil.copyfile(trace, Path(directory, trace.name))
        output, ok = converter.xspace_to_tools_data([copy], "_xplane.pb")
    if not ok:
        raise SystemExit(f"XProf rejected {trace}")
    return bytes(output)


def rows(xspace: bytes) -> str:
    text = ""
    with ProfileData.from_serialized_xspace(xspace) as space:
        for line in (line for plane in space.planes for line in plane.lines):
            events = sorted(line.events, key=lambda event: (event.start_ns, -event.duration_ns, event.name))
            groups = [str(dict(event.stats).get("group_id", "-")) for event in events if event.name != REGION]
            if groups:
                text += " ".join(groups) + "\n"
    return text


if __name__ == "__main__":
    for path in Path(__file__).parent.glob("*.xplane.pb"):
        path.with_name(path.name.replace(".xplane.pb", ".groups.txt")).write_text(rows(grouped(path)))
