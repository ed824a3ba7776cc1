"""Which old APIs an installed torch still has, read from its headers."""

from __future__ import annotations

import os
import re
from glob import escape, glob
from typing import NamedTuple

from ninjafix.sources.preprocessor import code_of
from ninjafix.system.cache import memoize

_DISPATCH_HEADERS = ("ATen/Dispatch.h", "torch/headeronly/core/Dispatch.h")
# Everywhere that a name in the catalogue has ever been declared.
_DECLARING_HEADERS = (
    *("c10/util/Exception.h", "ATen/Error.h", "ATen/core/Error.h", "TH*/*.*h"),
    "c10/util/logging_is_not_google_glog.h",
)


class TorchHeaders(NamedTuple):
    include: str

    def has_header(self, header: str) -> bool:
        return os.path.isfile(os.path.join(self.include, header))

    def has_name(self, name: str) -> bool:
        # TH builds most of its names with macros, so assume that they exist if TH does.
        if name.startswith("TH") and self.has_header("THC/THCTensor.h") and "Tensor" in name:
            return True
        if "Blas_" in name and not name.startswith("THC"):
            return self.has_header("TH/THBlas.h")
        return name in _words(self.include, _DECLARING_HEADERS)

    @property
    def dispatches_on_type(self) -> bool:
        words = _words(self.include, _DISPATCH_HEADERS)
        return "DeprecatedTypeProperties" in words or "scalarType" in words

    @property
    def has_type_first_factories(self) -> bool:
        return self.has_header("ATen/Type.h")

    @property
    def has_state(self) -> bool:
        """Whether at::Context still returns a THCState."""
        return "THCState" in _words(self.include, ("ATen/Context.h",))


def torch_headers(include: str | None) -> TorchHeaders | None:
    """Return None if the headers are missing, since then we cannot tell what was removed."""
    if include and os.path.isfile(os.path.join(include, "ATen/ATen.h")):
        return TorchHeaders(include)
    return None


@memoize
def _words(include: str, patterns: tuple[str, ...]) -> frozenset[str]:
    paths = (path for pattern in patterns for path in glob(os.path.join(escape(include), pattern)))
    return frozenset(word for path in paths for word in re.findall(r"\w+", code_of(path)))
