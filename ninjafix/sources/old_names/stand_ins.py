"""Removed functions and tables that have no successor. Each does what the old one did."""

import collections.abc
import contextlib
import importlib.machinery
import importlib.util
import inspect
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator


def _urls(**hashes: str) -> "dict[str, str]":
    folder = "https://download.pytorch.org/models/"
    return {name: "%s%s-%s.pth" % (folder, name, each) for name, each in hashes.items()}


ALEXNET_URLS = _urls(alexnet="owt-7be5be79")
DENSENET_URLS = _urls(
    densenet121="a639ec97", densenet161="8d451a50", densenet169="b2777c0a", densenet201="c1103571"
)
RESNET_URLS = _urls(
    resnet18="f37072fd",
    resnet34="b627a593",
    resnet50="0676ba61",
    resnet101="63fe2227",
    resnet152="394f9c45",
    resnext50_32x4d="7cdf4587",
    resnext101_32x8d="8ba56ff5",
    wide_resnet50_2="95faca4d",
    wide_resnet101_2="32ee1156",
)
VGG_URLS = _urls(
    vgg11="8a719046",
    vgg11_bn="6002323d",
    vgg13="19584684",
    vgg13_bn="abd245e5",
    vgg16="397923af",
    vgg16_bn="6c64b313",
    vgg19="dcbb9e9d",
    vgg19_bn="c79401a0",
)


def zero_gradients(x: "Any") -> None:
    import torch

    if not isinstance(x, torch.Tensor):
        for each in x if isinstance(x, collections.abc.Iterable) else ():
            zero_gradients(each)
    elif x.grad is not None:
        x.grad.detach_().zero_()


def new_empty_tensor(x: "Any", shape: "Any") -> "Any":
    return x.new_empty(shape)


def asscalar(a: "Any") -> "Any":
    return a.item()


def asfarray(a: "Any", dtype: "Any" = float) -> "Any":
    import numpy

    return numpy.asarray(a, dtype if numpy.issubdtype(dtype, numpy.inexact) else float)


def in1d(ar1: "Any", ar2: "Any", *more: "Any", **options: "Any") -> "Any":
    import numpy

    return numpy.isin(ar1, ar2, *more, **options).ravel()


def gcd(a: "Any", b: "Any") -> "Any":
    """Unlike math.gcd it takes fractions, and its result has the sign of b."""
    return gcd(b, a % b) if b else a


_ArgSpec = collections.namedtuple("_ArgSpec", "args varargs keywords defaults")


def getargspec(func: "Any") -> "Any":
    full = inspect.getfullargspec(func)
    if full.kwonlyargs or full.annotations:
        raise ValueError("getargspec() cannot describe keyword-only parameters or annotations")
    return _ArgSpec(*full[:4])


def load_source(name: str, pathname: str, file: "Any" = None) -> "Any":
    """A module of that name that is loaded already is run again, and not replaced."""
    loader = importlib.machinery.SourceFileLoader(name, pathname)
    spec: Any = importlib.util.spec_from_file_location(name, pathname, loader=loader)
    new = importlib.util.module_from_spec(spec)
    module = sys.modules.setdefault(name, new)
    vars(module).update(__file__=new.__file__, __loader__=loader, __spec__=spec)
    try:
        loader.exec_module(module)
    except BaseException:
        if module is new:
            sys.modules.pop(name, None)
        raise
    return sys.modules[name]


def find_loader(name: str, path: "Any" = None) -> "Any":
    """Unlike find_spec, it imports no parent package."""
    if name in sys.modules:
        return sys.modules[name].__loader__
    finders = (each for each in sys.meta_path if hasattr(each, "find_spec"))
    spec = next(filter(None, (each.find_spec(name, path) for each in finders)), None)
    if spec and not spec.loader:
        raise ImportError("%s is a namespace package, which has no loader" % name, name=name)
    return spec and spec.loader


def unchanged(function: "Any") -> "Any":
    return function


def _refuse_mixed_precision(is_on: bool) -> None:
    if is_on:
        raise RuntimeError("apex.amp with mixed precision on has no exact equivalent")


class _Handle:
    def is_active(self) -> bool:
        return False

    @contextlib.contextmanager
    def scale_loss(self, loss: "Any", optimizer: "Any") -> "Iterator[Any]":
        yield loss


def amp_init(enabled: bool = True, *more: "Any", **options: "Any") -> _Handle:
    _refuse_mixed_precision(enabled)
    return _Handle()


def amp_initialize(
    models: "Any",
    optimizers: "Any" = None,
    enabled: bool = True,
    opt_level: str = "O1",
    **more: "Any",
) -> "Any":
    """O0 makes each model, its inputs and its outputs float32."""
    harmless = ("verbosity", "num_losses", "min_loss_scale", "max_loss_scale")
    overrides = [name for name in more if name not in harmless and more[name] is not None]
    _refuse_mixed_precision(enabled and (opt_level != "O0" or bool(overrides)))
    if enabled:
        for model in models if isinstance(models, list) else [models]:
            model.float().forward = _in_float32(model.forward)
    return models if optimizers is None else (models, optimizers)


def _in_float32(forward: "Any") -> "Any":
    return lambda *args, **more: _as_float32(forward(*_as_float32(args), **_as_float32(more)))


def _as_float32(value: "Any") -> "Any":
    import torch

    if isinstance(value, torch.Tensor):
        return value.float() if value.is_floating_point() else value
    if hasattr(value, "to"):  # a project's own batch
        return value.to(torch.float32)
    if isinstance(value, dict):
        return {key: _as_float32(each) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_as_float32, value))
    return value


def master_params(optimizer: "Any") -> "Iterator[Any]":
    return (each for group in optimizer.param_groups for each in group["params"])


@contextlib.contextmanager
def scale_loss(loss: "Any", optimizers: "Any", *more: "Any", **options: "Any") -> "Iterator[Any]":
    yield loss
