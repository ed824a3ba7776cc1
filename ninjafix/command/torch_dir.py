"""The torch that a command builds against."""

import re
from itertools import islice
from typing import Iterable, Iterator

from ninjafix.command.call import Command

_MENTION = re.compile(r"torch[\\/]+(?:include|lib)\b")
_TORCH_PATH = re.compile(r"(.*torch)[\\/]+(?:include|lib[\\/]+include|lib)[\\/]*")
_COMMANDS_READ = 8  # all commands of one build name the same torch


def torch_dir_in(commands: Iterable[str], windows: bool) -> Iterator[str]:
    """Yield the torch package directories that commands name with -I or -L."""
    for text in islice(filter(_MENTION.search, commands), _COMMANDS_READ):
        for call in Command(text, windows).calls():
            named = map(_TORCH_PATH.fullmatch, call.values("include_dir") + call.values("lib_dir"))
            yield from (match[1] for match in named if match)
