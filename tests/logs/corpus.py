"""Every sample log. Those in recorded/ are real output, from scripts/record_logs.py.

In some the situation is staged: the source declares `cospi` as a new glibc does, the PTX version is
edited, or a stub stands for torch's `DeprecatedTypeProperties`. All other logs are model-written.
"""

import io
from pathlib import Path

from ninjafix.failures.common.catalogue import catalogue
from ninjafix.repair.build_output import errors_of
from ninjafix.workflows.explain import explain_log

from .written import WRITTEN

RECORDED = {
    path.stem: path.read_bytes().decode()
    for path in sorted((Path(__file__).parent / "recorded").glob("*.log"))
}
EXAMPLES = {
    f"{code}.example{n}": f"{log}\n"
    for code, failure in catalogue().items()
    for n, log in enumerate(failure.examples)
}
LOGS = {**RECORDED, **EXAMPLES}
LOGS.update({f"{code}.written{n}": log for n, (code, log, _) in enumerate(WRITTEN)})


def findings(log):
    return explain_log(io.BytesIO(log if isinstance(log, bytes) else log.encode())).findings


def symptoms(log):
    return errors_of(log).causes()


def first_error(log):
    return errors_of(log).first_line()


def first_code(log):
    return next((finding.code for finding in findings(log)), "none")


def code_of(name):
    return name.partition(".")[0]
