"""Reading a TOML file that the user wrote, in whatever editor."""

from __future__ import annotations

import codecs
import re
from pathlib import Path
from typing import Any, Callable, TypeVar

from ninjafix.model.errors import PolicyError, describe
from ninjafix.system.text import parse_toml

T = TypeVar("T")
MAX_BYTES = 1 << 20


def read_settings(path: Path, parse: Callable[[dict[str, Any]], T]) -> T:
    """Give the file's table to `parse`. Each error, of `parse` too, names the file."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise PolicyError("it is over 1 MiB")
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = re.sub(r"\r\n?", "\n", data.decode("utf-16" if wide else "utf-8-sig"))
        return parse(parse_toml(text))
    except OSError as error:
        raise PolicyError(describe(error)) from None
    except UnicodeError:
        raise PolicyError(f"{path}: not UTF-8 text", "Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        tip = "Text needs straight quotes: \"8.6+PTX\", or with a backslash 'C:\\CUDA'."
        at = re.search(r"at line (\d+)", str(error))
        # Escapes show what the eye cannot, such as a pasted no-break space.
        line = ": " + ascii(text.split("\n")[int(at[1]) - 1][:100]) if at else ""
        raise PolicyError(f"{path}: not valid TOML: {error}{line}", tip) from None
    except PolicyError as error:
        raise PolicyError(f"{path}: {error}", error.tip) from None
