"""The text that `patch` writes into sources."""

import subprocess
import sys

import pytest

from ninjafix.model.policy import Policy
from ninjafix.sources.name_uses import names_set_in
from ninjafix.sources.old_names.table import CHANGES, CLASSES, MODULE, SUCCESSORS
from ninjafix.sources.patch.compat_module import compat_module
from ninjafix.sources.patch.cxx import Sources
from ninjafix.sources.patch.flags import without_dead_flags
from ninjafix.sources.patch.include_dirs import with_absolute_includes
from ninjafix.sources.patch.names import NamePatch

OLD = Policy(min_std=(("a.cu", 17),), drop_targets=("sm_35", "compute_35"), add_targets=("sm_75",))
DEAD = "'-gencode', 'arch=compute_35,code=sm_35'"
LIVE = "'-gencode', 'arch=compute_80,code=sm_80'"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("f = ['-O3', '-std=c++14']", "f = ['-O3']"),
        ("f = ['-std=c++11', '-O3']", "f = ['-O3']"),
        ("f = [ '-arch=sm_35'\n  , '-O2'\n]", "f = ['-O2']"),
        (f"f.extend(({DEAD}, '-g'))", "f.extend(('-g',))"),
        ("f = ['--std=c++1y']", "f = []"),
        ("f = ['-Xcompiler', '-std=c++14', '-O2']", "f = ['-O2']"),
        (f"f = ['-O3', {DEAD}, {LIVE}]", f"f = ['-O3', {LIVE}]"),
        (f"f = [\r\n  {DEAD},\r\n  {LIVE},\r\n]\r\n", f"f = [\r\n  {LIVE},\r\n]\r\n"),
        (f"f = ['-O3', {DEAD},\n  '-g']", "f = ['-O3',\n  '-g']"),
        ("f = ['é', '-arch=sm_35', '-g']", "f = ['é', '-g']"),
        ("f.append('-gencode')\nf.append('arch=compute_35,code=sm_35')\ng()\n", "g()\n"),
        ("if x:\n    f.append('-arch=sm_35')\n", "if x:\n    pass\n"),
        ("f = ['-std=c++17', 'sm_35']  # '-std=c++14'", None),
    ],
)
def test_dead_flags(before, after):
    assert without_dead_flags(before.encode(), OLD, [80]).decode() == (after or before)


def test_a_list_that_lacks_the_gpu_is_left_to_torch():
    source = f"f = [{LIVE}, '-gencode=arch=compute_90a,code=sm_90a']".encode()
    new = without_dead_flags(source, Policy(add_targets=("sm_120",)), [120])
    assert new == b"f = ['-gencode=arch=compute_90a,code=sm_90a']"


def test_relative_include_folders():
    source = b"import torch\nA(include_dirs=['a'])\nB(include_dirs=more)\n"
    assert with_absolute_includes(source) == (
        b"import torch\nimport os\nA(include_dirs=[os.path.abspath('a')])\n"
        b"B(include_dirs=list(map(os.path.abspath, more)))\n"
    )


def renamed(source):
    return NamePatch(source, {*SUCCESSORS, *CHANGES}, "ops.compat")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("import numpy as np\nnp.float, np.NaN\n", "import numpy as np\nfloat, np.nan\n"),
        (
            "import numpy as np\ndef f(object): np.object\n",
            "import numpy as np\nimport builtins\ndef f(object): builtins.object\n",
        ),
        (
            "import collections\r\ncollections.Set\r\n",
            "import collections\r\nimport collections.abc\r\ncollections.abc.Set\r\n",
        ),
        (
            "if x:\n  from collections import Set, deque, Sized as S\n",
            "if x:\n  from collections.abc import Set, Sized as S\n  from collections import deque\n",
        ),
        (
            "import torch\nimport torch._six\nif torch._six.PY3: f()\n",
            "import torch\nif True: f()\n",
        ),
        (
            "from torch._six import int_classes, inf\n",
            "from builtins import int as int_classes\nfrom math import inf\n",
        ),
        (
            "from torchvision.transforms.functional_tensor import a\n",
            "from torchvision.transforms._functional_tensor import a\n",
        ),
        ("from apex import amp\namp.init()\n", "from ops.compat import amp\namp.init()\n"),
        (
            "import os, imp\nimp.load_source()\n",
            "import os\nfrom ops.compat import load_source\nload_source()\n",
        ),
        ("import imp\nimp.find_module('a')\n", None),
        ("try:\n  from apex import amp\nexcept ImportError:\n  amp = None\n", None),
        ("import numpy as np\ndef f(np): return np.float\n", None),
        ("import numpy as np\ndef f(math): return np.math.factorial(math)\n", None),
        ("import numpy as np\nf'{np.NINF}'\n", None),
        ("import inspect\nf = inspect.getargspec if version < 3 else g\n", None),
        ("from torch import _six\ngetattr(_six, 'PY3')\n", None),
        ("from torch._six import with_metaclass\n", None),
        ("from numpy import float\n", "from builtins import float\n"),
        (
            "import numpy as np\nnp.NaN, np.math.e\ndef f():\n  import numpy, math\n",
            "import numpy as np\nimport math\nnp.nan, math.e\ndef f():\n  import numpy, math\n",
        ),
        (
            "from torch import *\nimport numpy\nnumpy.int\n",
            "from torch import *\nimport numpy\nimport builtins\nbuiltins.int\n",
        ),
        (
            "@a\ndef f():\n  import numpy\n  numpy.math\n",
            "import math\n@a\ndef f():\n  import numpy\n  math\n",
        ),
        (
            "from collections import (\n  Set,  # why\n)\n",
            "# why\nfrom collections.abc import Set\n",
        ),
        ("np = 1\nnp.float\n", None),
        ("print 'np.float'\n", None),
    ],
)
def test_python_names(before, after):
    assert renamed(before.encode()).result.decode() == (after or before)


@pytest.mark.parametrize(("start", "encoding"), [("# coding: gbk\n", "gbk"), ("", "utf-8-sig")])
def test_the_encoding_stays(start, encoding):
    text = start + "import numpy\nx = '中', {}"
    assert renamed(text.format("numpy.int").encode(encoding)).result == text.format("int").encode(
        encoding
    )


def test_odd_files():
    assert (
        renamed(b"# caf\xe9\nimport numpy\nnumpy.int\n").result == b"# caf\xe9\nimport numpy\nint\n"
    )
    assert renamed(b"import numpy\nnumpy.int()" + b"+1" * 900).result.endswith(
        b"\nint()" + b"+1" * 900
    )


def test_a_name_that_the_project_sets_itself_is_known(tmp_path):
    (tmp_path / "a.py").write_text("import numpy as np\nnp.int = np.int32\nnp.float")
    assert names_set_in(tmp_path / "a.py") == {"numpy.int"}


def test_a_name_with_no_equivalent_is_listed():
    assert renamed(b"import torch\n\ntorch.rfft(x)").left == [(3, "torch.rfft")]


def test_each_name_is_patched_into_code_that_gives_its_value(tmp_path):
    names = [name for name, new in SUCCESSORS.items() if new != MODULE]
    (tmp_path / "ops").mkdir()
    stand_ins = set()
    check = "from ninjafix.sources.old_names.supply import value_of\nimport types\n"
    for name in (n for n in names if not n.startswith(("torch", *CLASSES))):
        owner, _, last = name.rpartition(".")
        for source in (f"import {owner}\nx = {name}\n", f"from {owner} import {last} as x\n"):
            patch = renamed(source.encode())
            stand_ins |= patch.stand_ins
            check += f"space = {{}}; exec({patch.result!r}, space); old = value_of({name!r})\n"
            check += "assert repr(getattr(space['x'], '__name__', space['x'])) == repr(getattr(old, '__name__', old))\n"
    (tmp_path / "ops/compat.py").write_text(compat_module(sorted(stand_ins)))
    (tmp_path / "check.py").write_text(check)
    subprocess.run([sys.executable, tmp_path / "check.py"], check=True)


NMS = b"""\xef\xbb\xbf// caf\xe9: AT_CHECK\r
#include <ATen/ATen.h>\r
#include <THC/THC.h>\r
#include "../util.h"\r
void f(at::Tensor x) {\r
  THCState *state = at::globalContext().lazyInitCUDA(); // unused\r
  // THCudaFree(state, p);\r
  THCudaFree(state, THCudaMalloc(state, 4));\r
  AT_DISPATCH_FLOATING_TYPES(x.type(), "f", [&] { g(x.type()); });\r
  THError("x");\r
}\r
"""
PATCHED = b"""\xef\xbb\xbf// caf\xe9: AT_CHECK\r
#include "torch_compat.h"\r
#include <cfloat>\r
#include <ATen/ATen.h>\r
#include <ATen/cuda/CUDAContext.h>\r
#include "../util.h"\r
#include <c10/cuda/CUDACachingAllocator.h>\r
void f(at::Tensor x) {\r
  // THCudaFree(state, p);\r
  c10::cuda::CUDACachingAllocator::raw_delete(c10::cuda::CUDACachingAllocator::raw_alloc(4));\r
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "f", [&] { g(x.type()); });\r
  THError("x");\r
}\r
"""


def test_successors_and_one_header_for_the_rest(tmp_path):
    (tmp_path / "cuda").mkdir()
    files = {tmp_path / "cuda/nms.cu": NMS, tmp_path / "util.h": b"#define C(x) AT_CHECK(x)"}
    for path, data in files.items():
        path.write_bytes(data)
    shims = "THC/THC.h AT_CHECK THCState lazyInitCUDA THCudaMalloc dispatch-on-type THError cfloat"
    sources = Sources(
        tmp_path, tmp_path, list(files), [("cuda/nms.cu", shim) for shim in shims.split()]
    )
    new = sources.patched(with_successors=True)
    assert new[tmp_path / "cuda/nms.cu"] == PATCHED
    assert new[tmp_path / "util.h"] == b"#define C(x) TORCH_CHECK(x)"
    header = new[tmp_path / "cuda/torch_compat.h"]
    assert (
        b"#define THError" in header
        and b"THCState" not in header
        and b"ninjafix" not in header.lower()
    )
    assert b"THCState" in sources.patched(with_successors=False)[tmp_path / "cuda/torch_compat.h"]


def test_a_header_of_the_projects_own_is_not_replaced(tmp_path):
    files = [tmp_path / "a.cpp", tmp_path / "torch_compat.h"]
    for file in files:
        file.write_text("// mine\n")
    new = Sources(tmp_path, tmp_path, files, [("a.cpp", "THError")]).patched(with_successors=True)
    assert sorted(path.name for path in new) == ["_torch_compat.h", "a.cpp"]
