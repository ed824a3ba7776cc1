"""How wrappers send events to the `run` that started them: one small file for each event."""

import os

from ninjafix.system.wrappers import EVENTS


def send_event(kind: str, data: bytes, name: str = "") -> bool:
    """Return False if no `run` is listening, as under `env`. A `name` replaces its last event."""
    folder = os.environ.get(EVENTS, "")
    if not os.path.isdir(folder):
        return False
    path = os.path.join(folder, f"{name or os.urandom(8).hex()}.{kind}")
    with open(f"{path}~{os.getpid()}", "wb") as file:
        file.write(data)
    os.replace(f"{path}~{os.getpid()}", path)
    return True


def send_cmake_folder(build_folder: str, wrappers: str) -> bool:
    """Report a build folder whose files may name these wrappers."""
    return send_event("cmake", os.fsencode(f"{os.path.abspath(build_folder)}\0{wrappers}"))
