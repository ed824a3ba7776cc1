"""The packages of the trial, and a numeric check for each.

Run with a package's name, this prints the largest relative difference between the package's
results and the same thing computed by torch alone.
"""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Tuple

import torch
from torch.nn import functional as F

GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"

Pairs = Iterator[Tuple[Any, Any]]  # what the package computed, and what it should have


class Package(NamedTuple):
    name: str
    version: str
    file: str
    sha256: str  # its first digits
    use: str  # Python that loads the extension. For a wheel, that is what builds it.
    check: Callable[[], Pairs] | None = None
    check_needs_gpu: bool = True
    requires: tuple[str, ...] = ()  # keys of REQUIREMENTS
    env: Mapping[str, str] = {}
    builds_cuda: bool = True  # some leave their kernels out when they see no GPU
    policy: tuple[str, ...] = ()  # more options for ninjafix run

    @property
    def is_wheel(self) -> bool:
        return self.file.endswith(".whl")


def _torchvision() -> str:
    _, minor, patch = torch.__version__.split("+")[0].split(".")[:3]
    return f"torchvision==0.{int(minor) + 15}.{patch}"


# By the module that shows it is installed.
REQUIREMENTS = {
    "cv2": "opencv-python-headless",
    "PIL": "pillow",
    "pkg_resources": "setuptools<81",
    "skimage": "scikit-image",
    "torchvision": _torchvision(),
    **{
        name: name
        for name in (
            *("einops", "h5py", "matplotlib", "portalocker", "pybind11", "requests"),
            *("scipy", "setuptools_scm", "six", "tqdm"),
        )
    },
}


def _random(*shape: int) -> torch.Tensor:
    return torch.randn(*shape, device=DEVICE)


def _encoding() -> Pairs:
    lib = import_module("encoding.lib")
    a, x, c, s = _random(2, 9, 4), _random(2, 9, 6), _random(4, 6), _random(4)
    residuals = x[:, :, None] - c
    for half, device in [(lib.cpu, "cpu")] + ([(lib.gpu, "cuda")] if GPU else []):
        a, x, c, s = (tensor.to(device) for tensor in (a, x, c, s))
        residuals = residuals.to(device)
        yield half.aggregate_forward(a, x, c), (a[..., None] * residuals).sum(1)
        yield half.scaled_l2_forward(x, c, s), s * residuals.square().sum(3)
        # This one goes through AT_DISPATCH and, on the GPU, ScalarConvert.
        image = _random(2, 3, 8, 8).to(device)
        scaled = image.clone()
        half.conv_rectify(scaled, image, (3, 3), (1, 1), (1, 1), (1, 1), False)
        yield scaled, image / F.avg_pool2d(torch.ones_like(image), 3, 1, 1)


def _correlation() -> Pairs:
    sample = import_module("spatial_correlation_sampler").spatial_correlation_sample
    a, b = _random(2, 4, 8, 8), _random(2, 4, 8, 8)
    patches = F.unfold(b, 3, padding=1).view(2, 4, 3, 3, 8, 8)
    yield sample(a, b, patch_size=3), (a[:, :, None, None] * patches).sum(1)


def _lava() -> Pairs:
    dynamics = import_module("lava.lib.dl.slayer.neuron.dynamics.leaky_integrator").dynamics
    x = torch.randint(0, 8, (2, 5, 20)).float()
    decay, state = torch.tensor([1024.0]), torch.zeros(2, 5)
    # Its CPU path is plain torch.
    yield dynamics(x.cuda(), decay.cuda(), state.cuda(), 64).cpu(), dynamics(x, decay, state, 64)


def _causal_conv1d() -> Pairs:
    convolve = import_module("causal_conv1d").causal_conv1d_fn
    x, weight = _random(2, 8, 16), _random(8, 4)
    yield convolve(x, weight), F.conv1d(x, weight[:, None], padding=3, groups=8)[..., :16]


def _haste() -> Pairs:
    lstm, reference = import_module("haste_pytorch").LSTM(6, 5), torch.nn.LSTM(6, 5)
    lstm.from_native_weights(*reference.parameters())
    x = _random(7, 2, 6)
    yield lstm.cuda()(x)[0], reference.cuda()(x)[0]


def _sru() -> Pairs:
    layer, x = import_module("sru").SRU(8, 8), torch.randn(5, 2, 8)
    reference = layer(x)[0]  # on the CPU and with gradients, it is plain torch
    with torch.no_grad():
        yield layer.to(DEVICE)(x.to(DEVICE))[0].cpu(), reference


def _warp_rnnt() -> Pairs:
    log_probs = _random(1, 2, 2, 3).log_softmax(3)
    labels, frames, count = (torch.tensor(x).int().cuda() for x in ([[1]], [2], [1]))
    p = log_probs[0]  # two frames and one label have two alignments
    paths = torch.logaddexp(p[0, 0, 1] + p[0, 1, 0], p[0, 0, 0] + p[1, 0, 1]) + p[1, 1, 0]
    yield import_module("warp_rnnt").rnnt_loss(log_probs, labels, frames, count), -paths[None]


def _inplace_abn() -> Pairs:
    layer, x = import_module("inplace_abn").InPlaceABN(4).to(DEVICE), _random(3, 4, 5, 5)
    yield layer(x.clone()), F.leaky_relu(F.batch_norm(x, None, None, training=True))


def _torchsort() -> Pairs:
    # With no regularisation to speak of, the soft ranks are the ranks.
    order = torch.randperm(12, device=DEVICE)[None].double()
    yield import_module("torchsort").soft_rank(order, regularization_strength=1e-2), order + 1


def _neural_renderer() -> Pairs:
    draw = import_module("neural_renderer").rasterize_silhouettes
    triangle = torch.tensor([[[[-1, -1, 1], [1.1, -1, 1], [-1, 1.1, 1]]]], device=DEVICE)
    centres = (2 * torch.arange(8, device=DEVICE) + 1) / 8 - 1
    inside = centres.flip(0)[:, None] + centres < 0.1
    yield draw(triangle, 8, False), inside[None].float()


# With no offsets and a mask of ones, a deformable convolution is an ordinary one.
def _dcnv2() -> Pairs:
    extension = import_module("_ext")
    x, weight, bias = (_random(*s).requires_grad_() for s in ((2, 4, 6, 6), (5, 4, 3, 3), (5,)))
    inputs = (x, weight, bias, x.new_zeros(2, 18, 6, 6), x.new_ones(2, 9, 6, 6))
    geometry = (3, 3, 1, 1, 1, 1, 1, 1, 1)
    expected, upstream = F.conv2d(x, weight, bias, padding=1), _random(2, 5, 6, 6)
    references = torch.autograd.grad(expected, (x, weight, bias), upstream)
    with torch.no_grad():
        yield extension.dcn_v2_forward(*inputs, *geometry), expected
        gradients = extension.dcn_v2_backward(*inputs, upstream, *geometry)
    yield from zip((gradients[0], *gradients[3:]), references)


def _deform_conv() -> Pairs:
    convolve = import_module("modulated_deform_conv").DeformConv2dFunction.apply
    x, weight, bias = _random(2, 4, 6, 6), _random(5, 4, 3, 3), _random(5)
    # One image a step. With more, its C++ writes the result to a copy that its Python never sees.
    result = convolve(x, x.new_zeros(2, 18, 6, 6), weight, bias, 1, 1, 1, 1, 1, 1)
    yield result, F.conv2d(x, weight, bias, padding=1)


# lava builds at first use, and refuses to unless it is told that there is a GPU.
_USE_LAVA = (
    "import torch; from lava.lib.dl.slayer.neuron.dynamics.leaky_integrator import Accelerated; "
    "torch.cuda.is_available = lambda: True; Accelerated.leaky_integrator"
)

# fmt: off
PACKAGES = [
    Package("torch-encoding", "1.2.1", "torch_encoding-1.2.1-py2.py3-none-any.whl", "c5090a85a568",
            "import encoding", _encoding, False, builds_cuda=GPU,
            requires=("PIL", "portalocker", "requests", "scipy", "six", "torchvision", "tqdm")),
    Package("spatial-correlation-sampler", "0.5.0", "spatial_correlation_sampler-0.5.0.tar.gz",
            "872d720d3740", "import spatial_correlation_sampler", _correlation, False),
    Package("lava-dl", "0.6.0", "lava_dl-0.6.0-py3-none-any.whl", "bcb448f2bb85",
            _USE_LAVA, _lava, requires=("cv2", "h5py", "matplotlib", "PIL", "torchvision")),
    Package("causal-conv1d", "1.5.2", "causal_conv1d-1.5.2.tar.gz", "9b7d8ec8d07e",
            "import causal_conv1d", _causal_conv1d, requires=("einops",),
            env={"CAUSAL_CONV1D_FORCE_BUILD": "TRUE"},
            policy=("--arch", "native")),  # each of its targets takes minutes
    Package("haste-pytorch", "0.5.0rc0", "haste_pytorch-0.5.0rc0.tar.gz", "43db30d2fc42",
            "import haste_pytorch", _haste),
    Package("sru", "2.6.0", "sru-2.6.0-py3-none-any.whl", "bcb4d6c09514",
            "import sru", _sru, False),
    Package("fast-hadamard-transform", "1.1.0", "fast_hadamard_transform-1.1.0.tar.gz",
            "7c03daf825dc", "import fast_hadamard_transform",
            env={"FAST_HADAMARD_TRANSFORM_FORCE_BUILD": "TRUE"}),
    Package("warp-rnnt", "0.7.0", "warp_rnnt-0.7.0.tar.gz", "d50d34defc13",
            "import warp_rnnt", _warp_rnnt, requires=("pybind11", "pkg_resources")),
    Package("inplace-abn", "1.1.0", "inplace-abn-1.1.0.tar.gz", "7c286ca53d35",
            "import inplace_abn", _inplace_abn, False, requires=("setuptools_scm",)),
    Package("torchsort", "0.1.10", "torchsort-0.1.10.tar.gz", "416a7dd2ab88",
            "import torchsort, torchsort.isotonic_cuda", _torchsort, False),
    Package("neural-renderer-pytorch", "1.1.3", "neural_renderer_pytorch-1.1.3.tar.gz",
            "d0d86b003c2c", "import torch, neural_renderer", _neural_renderer,
            requires=("skimage",)),
    Package("modulated-deform-conv", "1.0.2", "modulated_deform_conv-1.0.2.tar.gz",
            "fd63511d2a78", "import modulated_deform_conv", _deform_conv),
    Package("DCNv2", "0.4", "DCNv2-0.4.tar.gz", "1a7303fb929d",
            "import torch, _ext", _dcnv2, builds_cuda=GPU),
]
# fmt: on


def largest_error(check: Callable[[], Pairs]) -> float:
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False  # the reference must be the more exact of the two
    errors = []
    for result, expected in check():
        assert result.shape == expected.shape, (result.shape, expected.shape)
        errors.append(((result - expected).abs().max() / expected.abs().max()).item())
    return torch.tensor(errors).max().item()  # unlike Python's max, this keeps a NaN


if __name__ == "__main__":
    (function,) = (package.check for package in PACKAGES if package.name == sys.argv[1])
    assert function
    print(f"error={largest_error(function)}")
