"""Each restored name does what it did in a real release that had it."""

import json
import subprocess
import sys

import pytest

from ninjafix.sources.old_names.table import CLASSES, MODULE, SUCCESSORS
from tests.support import tools

ARRAY = "numpy.array([[3, 0], [1, 2]])"
TENSOR = "torch.arange(48.0).reshape(3, 4, 4)"
IMAGE = f"torchvision.transforms.ToPILImage()({TENSOR}.byte())"
DOWNLOAD = (
    "old(pathlib.Path(sys.argv[0]).as_uri(), 'copy', None, progress=False), os.stat('copy').st_size"
)
# What to ask of each, as `old`. Any other is compared by its own description.
SAMPLES = {
    "numpy.alltrue": f"old({ARRAY}, axis=0)",
    "numpy.sometrue": f"old({ARRAY} > 2, axis=0)",
    "numpy.product": f"old({ARRAY}, 0)",
    "numpy.cumproduct": f"old({ARRAY})",
    "numpy.round_": "old([1.25, 2.5], 1)",
    "numpy.asfarray": "old([1]), old([1], 'f4'), old([1], int)",
    "numpy.asscalar": "old(numpy.array([2]))",
    "numpy.in1d": f"old({ARRAY}, [0, 1], invert=True)",
    "numpy.trapz": "old([1, 2, 4], dx=2)",
    "numpy.longfloat": "numpy.dtype(old).char",
    "numpy.mat": f"old({ARRAY}) * old('1; 2')",
    "numpy.lib.pad": "old([1], 1, 'constant')",
    "numpy.typeDict": "old['float32'], old['int8']",
    "base64.decodestring": "old(b'YQ==')",
    "base64.encodestring": "old(b'a')",
    "fractions.gcd": "[old(a, b) for a in range(-6, 7) for b in range(-6, 7)], old(0.5, 0.75)",
    "inspect.getargspec": "tuple(old(lambda a, b=1, *c, **d: 0)), old(lambda **k: 0).keywords",
    "threading.Thread.isAlive": "old(threading.Thread()), old(threading.main_thread())",
    "configparser.RawConfigParser.readfp": "[(old(p, io.StringIO('[a]')), p.sections()) for p in [configparser.ConfigParser()]]",
    "configparser.SafeConfigParser": "old({'a': '1', 'b': '%(a)s'}).get('DEFAULT', 'b')",
    "imp.load_source": "old('m', 'm.txt').x, old('m', 'm.txt').x, sys.modules['m'].__file__[-5:]",
    "imp.new_module": "old('a')",
    "imp.reload": "old(base64)",
    "importlib.find_loader": "old('absent'), [type(old(n)).__name__ for n in ('json', 'wave')], old('xml.dom'), 'xml' in sys.modules",
    "pipes.quote": "old('a b')",
    "torch._overrides": "len(old.get_testing_overrides()) > 0",
    "torch._utils._accumulate": "list(old([1, 2, 3])), list(old([2, 3], max))",
    "torch.autograd.gradcheck.zero_gradients": "[(x.sum().backward(), old([[x]]), x.grad) for x in [torch.ones(2, requires_grad=True)]]",
    "torch.hub._download_url_to_file": DOWNLOAD,
    "torch.utils.model_zoo._download_url_to_file": DOWNLOAD,
    "torch.utils.model_zoo.HASH_REGEX": "old.pattern",
    "torch.utils.model_zoo.urlparse": "old('https://a/b').path",
    "torch.nn.modules.linear._LinearWithBias": "[p.shape for p in old(2, 3).parameters()]",
    "torch.utils.data.dataloader._BaseDataLoaderIter.next": "old(iter(torch.utils.data.DataLoader([4])))",
    "torchvision.ops._new_empty_tensor": "[(t.shape, t.dtype) for t in [old(torch.ones(1).double(), [0, 2])]]",
    "torchvision.models.utils.load_state_dict_from_url": "old is torch.hub.load_state_dict_from_url",
    "torchvision.transforms.Scale": f"list(old(2)({IMAGE}).tobytes())",
    "torchvision.transforms.RandomSizedCrop": f"list(old(2, (1, 1), (1, 1))({IMAGE}).tobytes())",
    "torchvision.transforms.functional_pil": f"list(old.hflip({IMAGE}).tobytes())",
    "torchvision.transforms.functional_tensor": f"old.rgb_to_grayscale({TENSOR}).round()",
    **{name: "sorted(old.items())" for name in SUCCESSORS if name.endswith("model_urls")},
}
SCRIPT = """
import base64, configparser, importlib, io, json, os, pathlib, sys, threading, types
def described(x):
    if isinstance(x, (list, tuple)):
        return [described(each) for each in x]
    if isinstance(x, (type, types.ModuleType)):
        return x.__name__.rstrip("_")
    return [str(getattr(x, "dtype", "")), repr(x.tolist())] if hasattr(x, "tolist") else repr(x)
def named(path):
    try:
        return importlib.import_module(path)
    except ImportError:
        parent, _, last = path.rpartition(".")
        return getattr(named(parent), last)
samples, classes, folder = json.loads(sys.argv[1])
pathlib.Path("m.txt").write_text("x = globals().get('x', 0) + 1")
for name, sample in samples.items():
    for library in {name.partition(".")[0]} & {"numpy", "torchvision"}:
        globals()[library] = named(library)
    if name.startswith("torch"):
        torch = named("torch.utils.data") and named("torch")
    if folder:
        sys.path.append(folder)
        old = named("old_names.supply").value_of(name)
        if name.rpartition(".")[0] in classes:
            old = getattr(named(name.rpartition(".")[0]), old)
    else:
        old = named(name)
    samples[name] = described(eval(sample))
print(json.dumps(samples))
"""
# apex was never on an index, so it cannot be installed.
NAMES = [name for name, new in SUCCESSORS.items() if new != MODULE and not name.startswith("apex")]
# The first release whose prefixes fit is the one for a name.
RELEASES = {
    "torch==1.0.1": ("3.7", ("torch.utils.model_zoo", "torch._six.PY2")),
    "torch==1.13.1 torchvision==0.14.1": (
        "3.8",
        ("torchvision.transforms.functional", *(n for n in NAMES if n.endswith("model_urls"))),
    ),
    "torch==1.6.0 torchvision==0.7.0": ("3.8", ("torch",)),
    "numpy==1.19.5": ("3.8", ("",)),
}


def release_of(name):
    return next(each for each, (_, prefixes) in RELEASES.items() if name.startswith(prefixes))


def results(python, names, folder, ours=""):
    (folder / "script.py").write_text(SCRIPT)
    task = json.dumps([{name: SAMPLES.get(name, "old") for name in names}, CLASSES, str(ours)])
    return json.loads(subprocess.check_output([python, folder / "script.py", task], cwd=folder))


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES)
def test_the_same_as_in_the_old_release(release, env, tmp_path, monkeypatch):
    for name in ("PIP_NO_INDEX", "PIP_FIND_LINKS"):
        monkeypatch.delenv(name)
    version = RELEASES[release][0]
    python = tools.tool(f"python-{version}") / "bin/python"
    subprocess.run([python, "-m", "venv", tmp_path / "old"], check=True)
    old = tmp_path / "old/bin/python"
    subprocess.run(
        [old, "-m", "pip", "install", "-q", "pip==23.2.1"], check=True
    )  # for its resolver
    subprocess.run(
        [old, "-m", "pip", "install", "-q", "--no-compile", "numpy<1.20", *release.split()],
        check=True,
    )
    if "torchvision" in release:
        install = ["-m", "pip", "install", "-q", "--no-deps", "-t", env.site]
        subprocess.run([sys.executable, *install, "torchvision==0.29.1", "pillow"], check=True)
    names = [name for name in NAMES if release_of(name) == release]
    ours = results(env.python, names, tmp_path, tools.REPOSITORY / "ninjafix/sources")
    assert names and ours == results(old, names, tmp_path)
