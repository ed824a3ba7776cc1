"""The removed Python names.

A successor is a dotted name, or an expression of builtins. One that starts with a dot is in
`stand_ins`. MODULE is a module that has only the members listed here.
"""

MODULE = ""

_ABSTRACT_CLASSES = (
    "AsyncGenerator AsyncIterable AsyncIterator Awaitable Callable Collection Container Coroutine "
    "Generator Hashable ItemsView Iterable Iterator KeysView Mapping MappingView MutableMapping "
    "MutableSequence MutableSet Reversible Sequence Set Sized ValuesView"
)

SUCCESSORS = {
    "torch._six": MODULE,
    "torch._six.FileNotFoundError": "FileNotFoundError",
    "torch._six.PY2": "False",
    "torch._six.PY3": "True",
    "torch._six.builtins": "builtins",
    "torch._six.container_abcs": "collections.abc",
    "torch._six.inf": "math.inf",
    "torch._six.int_classes": "int",
    "torch._six.nan": "math.nan",
    "torch._six.queue": "queue",
    "torch._six.string_classes": "(str, bytes)",
    "torch.utils.model_zoo._download_url_to_file": "torch.hub.download_url_to_file",
    "torch.utils.model_zoo.HASH_REGEX": "torch.hub.HASH_REGEX",
    "torch.utils.model_zoo.urlparse": "urllib.parse.urlparse",
    "torch._overrides": "torch.overrides",
    "torch.autograd.gradcheck.zero_gradients": ".zero_gradients",
    "torch.nn.modules.linear._LinearWithBias": (
        "torch.nn.modules.linear.NonDynamicallyQuantizableLinear"
    ),
    "torch.hub._download_url_to_file": "torch.hub.download_url_to_file",
    "torch.utils.data.dataloader._BaseDataLoaderIter.next": "__next__",
    "torch._utils._accumulate": "itertools.accumulate",
    "torchvision.ops._new_empty_tensor": ".new_empty_tensor",
    "torchvision.models.utils": MODULE,
    "torchvision.models.utils.load_state_dict_from_url": "torch.hub.load_state_dict_from_url",
    "torchvision.transforms.RandomSizedCrop": "torchvision.transforms.RandomResizedCrop",
    "torchvision.transforms.Scale": "torchvision.transforms.Resize",
    "torchvision.models.alexnet.model_urls": ".ALEXNET_URLS",
    "torchvision.models.densenet.model_urls": ".DENSENET_URLS",
    "torchvision.models.resnet.model_urls": ".RESNET_URLS",
    "torchvision.models.vgg.model_urls": ".VGG_URLS",
    "torchvision.transforms.functional_pil": "torchvision.transforms._functional_pil",
    "torchvision.transforms.functional_tensor": "torchvision.transforms._functional_tensor",
    "numpy.AxisError": "numpy.exceptions.AxisError",
    "numpy.ComplexWarning": "numpy.exceptions.ComplexWarning",
    "numpy.Inf": "numpy.inf",
    "numpy.Infinity": "numpy.inf",
    "numpy.NAN": "numpy.nan",
    "numpy.NINF": "float('-inf')",
    "numpy.NaN": "numpy.nan",
    "numpy.PINF": "numpy.inf",
    "numpy.RankWarning": "numpy.exceptions.RankWarning",
    "numpy.VisibleDeprecationWarning": "numpy.exceptions.VisibleDeprecationWarning",
    "numpy.alltrue": "numpy.all",
    "numpy.asfarray": ".asfarray",
    "numpy.asscalar": ".asscalar",
    "numpy.bool": "bool",
    "numpy.bool8": "numpy.bool_",
    "numpy.cfloat": "numpy.complex128",
    "numpy.complex": "complex",
    "numpy.complex_": "numpy.complex128",
    "numpy.cumproduct": "numpy.cumprod",
    "numpy.float": "float",
    "numpy.float_": "numpy.float64",
    "numpy.in1d": ".in1d",
    "numpy.infty": "numpy.inf",
    "numpy.int": "int",
    "numpy.int0": "numpy.intp",
    "numpy.lib.pad": "numpy.pad",
    "numpy.long": "int",
    "numpy.longfloat": "numpy.longdouble",
    "numpy.mat": "numpy.asmatrix",
    "numpy.math": "math",
    "numpy.object": "object",
    "numpy.product": "numpy.prod",
    "numpy.round_": "numpy.round",
    "numpy.sometrue": "numpy.any",
    "numpy.str": "str",
    "numpy.string_": "numpy.bytes_",
    "numpy.trapz": "numpy.trapezoid",
    "numpy.typeDict": "numpy.sctypeDict",
    "numpy.unicode": "str",
    "numpy.unicode_": "numpy.str_",
    "base64.decodestring": "base64.decodebytes",
    "base64.encodestring": "base64.encodebytes",
    "fractions.gcd": ".gcd",
    "threading.Thread.isAlive": "is_alive",
    **{"collections." + name: "collections.abc." + name for name in _ABSTRACT_CLASSES.split()},
    "inspect.getargspec": ".getargspec",
    "configparser.RawConfigParser.readfp": "read_file",
    "configparser.SafeConfigParser": "configparser.ConfigParser",
    "imp": MODULE,
    "imp.load_source": ".load_source",
    "imp.new_module": "types.ModuleType",
    "imp.reload": "importlib.reload",
    "importlib.find_loader": ".find_loader",
    "pipes": MODULE,
    "pipes.quote": "shlex.quote",
    # Only as it was with mixed precision off. Few have apex, and its newer releases have no amp.
    "apex": MODULE,
    "apex.amp": MODULE,
    "apex.amp.float_function": ".unchanged",
    "apex.amp.half_function": ".unchanged",
    "apex.amp.init": ".amp_init",
    "apex.amp.initialize": ".amp_initialize",
    "apex.amp.master_params": ".master_params",
    "apex.amp.promote_function": ".unchanged",
    "apex.amp.scale_loss": ".scale_loss",
}

# The successor of one of their methods is another of its methods.
CLASSES = (
    "configparser.RawConfigParser",
    "threading.Thread",
    "torch.utils.data.dataloader._BaseDataLoaderIter",
)

# Nothing has the same meaning as these, so each has the change to make.
CHANGES = {
    "torch.legacy": "Port that code to torch.nn.",
    "torch.utils.serialization": "Read Lua's files with the torchfile package.",
    "torch.btrifact": "Use torch.linalg.lu_factor.",
    "torch.gesv": "Use torch.linalg.solve(A, B): its arguments are in the other order.",
    "torch.potrf": "Use torch.linalg.cholesky(A, upper=True).",
    "torch.ifft": "Use torch.fft.ifftn, which takes and returns complex tensors.",
    "torch.irfft": "Use torch.fft.irfftn, which takes a complex tensor.",
    "torch.rfft": "Use torch.fft.rfftn or fftn, which return complex tensors.",
    "imp.find_module": "Use importlib.util.find_spec.",
    "imp.load_dynamic": "Use importlib.machinery.ExtensionFileLoader.",
    "imp.load_module": "Use importlib.import_module.",
}


def is_removed(name: str) -> bool:
    return name in SUCCESSORS or name in CHANGES
