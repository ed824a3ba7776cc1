"""Write docs/findings.md from the catalogue."""

from pathlib import Path

from ninjafix.failures.common.page import page

if __name__ == "__main__":
    (Path(__file__).parent.parent / "docs/findings.md").write_bytes(page().encode())
