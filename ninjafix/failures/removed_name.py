"""Python code that uses a name which torch, torchvision, NumPy or Python has removed."""

from __future__ import annotations

import os
import re
from typing import Iterable, Iterator, Sequence

from ninjafix.failures.common import (
    PYTHON,
    Facts,
    Failure,
    Finding,
    Hit,
    Host,
    Manual,
    Messages,
    Remedy,
    Retry,
    RunAgain,
)
from ninjafix.model.remedies import RestoreNames
from ninjafix.sources.name_uses import Use
from ninjafix.sources.old_names.table import CHANGES, CLASSES, SUCCESSORS, is_removed

CODE = "removed-name"

_METHODS = {name.rpartition(".")[2]: name for name in SUCCESSORS if name.startswith(CLASSES)}
_MOST_LISTED = 5

FAILURE = Failure(
    CODE,
    rank=55,
    summary="Python code uses a name that torch, torchvision, NumPy or Python has removed.",
    cure=Retry("Let ninjafix restore it, for this project alone.", from_start=True),
    wrong="Do not add it to the library: other code asks for such names to tell versions apart.",
    examples=(
        "ModuleNotFoundError: No module named 'torch._six'",
        "AttributeError: module 'numpy' has no attribute 'float'.",
        "ImportError: cannot import name 'Iterable' from 'collections'",
    ),
    details=["See {frame}, line {frame_line}."],
    messages=[
        Messages(
            "Legacy autograd function with non-static forward method is deprecated",
            summary="torch has removed autograd functions that keep their state in self.",
            cure=RunAgain(
                "Make forward and backward static methods that keep it in ctx, and call "
                "TheFunction.apply(...) in place of TheFunction()(...)."
            ),
        ),
        Messages(
            "This function was deprecated since version 1.9 and is now removed",
            summary="torch has removed eig, symeig, solve, lstsq and matrix_rank.",
            cure=RunAgain(
                "Use the function of torch.linalg that the error names. Its arguments, results "
                "or defaults differ, so follow the error's examples."
            ),
        ),
        Messages(
            "apex.amp with mixed precision on has no exact equivalent",
            summary="ninjafix stands in for apex.amp only with mixed precision off.",
            cure=RunAgain(
                "Set opt_level to O0 or enabled to False, or port the code to torch.autocast and "
                "torch.amp.GradScaler."
            ),
        ),
    ],
)


def more_messages() -> Iterator[Messages]:
    """One message for each name would be slow to search for, so `in_log` checks the pair."""
    names = [*SUCCESSORS, *CHANGES]
    owner = _any_of("old_owner", (name.rpartition(".")[0] for name in names))
    member = _any_of("old", (name.rpartition(".")[2] for name in names))
    # Without its traceback's source line, a missing apex may be wanted for anything.
    modules = (name for name in names if name != "apex" and not name.startswith("numpy."))
    yield Messages(
        f"module '{owner}' has no attribute <='>{member}<='>",
        f"cannot import name <='>{member}' from '{owner}<='>",
        f"No module named <='>{_any_of('old', modules)}<='>",
        r"<=fromapeximport|apex\.><old=amp><=.{0,80}?>No module named 'apex<='>",
        r"<=DataLoaderIter>' object has no attribute '<old=next><='>",
        r"<=Parser>' object has no attribute '<old=readfp><='>",
        "object has no attribute '<old=isAlive><='>",
    )


def _any_of(fact: str, names: Iterable[str]) -> str:
    return f"<{fact}={'|'.join(map(re.escape, sorted(filter(None, set(names)))))}>"


def in_log(hit: Hit) -> Hit:
    if hit.code != CODE or "old" not in hit.facts:
        return hit
    name = ".".join(filter(None, map(hit.facts.get, ("old_owner", "old"))))
    name = {**_METHODS, "amp": "apex.amp"}.get(name, name)
    if not is_removed(name):
        return hit._replace(code=PYTHON)
    return hit._replace(facts={**hit.facts, "name": name})


def describe(host: Host, facts: Facts) -> str:
    return facts.fill("The code uses {name}, which has been removed.")


def remedy(host: Host, facts: Facts) -> Remedy | None:
    change = CHANGES.get(facts["name"])
    if change:
        return RunAgain(f"Nothing has the same meaning, so change that line. {change}")
    if host.work.is_underway:
        return Manual(
            "Change that line. ninjafix restores it only in a file that cannot do without it, and "
            "not with --no-compat."
        )
    return None


def of_uses(uses: Sequence[Use]) -> Finding:
    """For the lines of one project that were given their names."""
    names = list(dict.fromkeys(use.name for use in uses))
    listed = ", ".join(names[:_MOST_LISTED])
    if names[_MOST_LISTED:]:
        listed += f" and {len(names) - _MOST_LISTED} more"
    first = f"{os.path.basename(uses[0].file)}, line {uses[0].line}"
    message = f"It uses removed Python names, first in {first}: {listed}."
    return Finding(CODE, message, RestoreNames("Restore them, for this project alone."))
