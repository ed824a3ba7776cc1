"""A standard name that is used without its header. `removed_api` finds it in a build."""

from __future__ import annotations

from ninjafix.failures.common import NAME, Facts, Failure, Host, Missing, Remedy, Retry
from ninjafix.model.standard_names import ANY_STANDARD_NAME, standard_header
from ninjafix.sources.compat.catalogue import header_declaring

FAILURE = Failure(
    "missing-include",
    rank=330,
    summary="The source uses a standard name without including its header.",
    cure=Retry("Force-include the standard header; older compilers included it indirectly."),
    examples=('error: identifier "uint32_t" is undefined', "error: 'FLT_MAX' was not declared"),
    details=["Undeclared: {name}."],
    missing=[Missing(NAME, ANY_STANDARD_NAME), Missing(NAME, r"thrust::\w+")],
)


def remedy(host: Host, facts: Facts) -> Remedy:
    headers = dict.fromkeys(filter(None, map(_header_of, facts.every["name"])))
    if not headers:
        return Retry(
            f"Include the header that declares {facts['name']}. If this toolkit's Thrust has "
            "removed it, change the source or use an older toolkit."
        )
    listed = ", ".join(f"<{header}>" for header in headers)
    return Retry(f"Include {listed} in the source, or force that with a flag.")


def _header_of(name: str) -> str:
    return header_declaring(name) if name.startswith("thrust::") else standard_header(name)
