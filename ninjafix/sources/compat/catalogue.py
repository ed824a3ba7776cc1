"""The removed APIs that a header can restore, and the source changes for the others.

Backups store the keys of SHIMS, INCLUDES and the tables of headers: never rename one.
"""

from __future__ import annotations

from typing import NamedTuple

from ninjafix.model.standard_names import STANDARD_NAMES


class Shim(NamedTuple):
    """A compatibility header, included before the first line of a source file."""

    header: str
    names: tuple[str, ...]  # all that it defines
    change: str  # the edit that makes it unnecessary
    loads_torch: bool = False  # if so, the source's own #defines come too late for torch
    library: str = "torch"  # which removed it


def _in(namespace: str, names: str) -> tuple[str, ...]:
    return tuple(f"{namespace}::{name}" for name in names.split())


DISPATCH = "dispatch-on-type"
GLOBAL_STATE = "THCState-global"
LAZY_INIT = "lazyInitCUDA"
GLOG = "CHECK_EQ"
FACTORIES = "type-first-factories"
BYTE_MASKS = "byte-masks"
SYS_MODULES = "sys-modules"
OWN_LERP = "own-lerp"
OWN_LERP_AND_STD = "own-lerp-and-std"
CUDA_SIGNATURES = "cuda-12-signatures"
INTEGER_DIVISION = "integer-division"
# These two are written for each source. The second is for an extension known to be that old.
CONTIGUOUS = "contiguous-results"
CONTIGUOUS_1_4 = "contiguous-results-1.4"

FACTORY_NAMES = "zeros|ones|empty|randn?|full|eye|randperm|arange"
TYPE_FIRST = (
    rf"(?:at|torch)::(?:{FACTORY_NAMES})\s*\(\s*"
    r"(?:(?:at::|torch::)?(?:CUDA|CPU)\s*\([\w:\s]+\)|\w+\.type\(\))\s*,"
)
_COMPARISONS = ("EQ", "NE", "LE", "LT", "GE", "GT")

SHIMS = {
    DISPATCH: Shim("dispatch_on_type.h", (), "Give AT_DISPATCH x.scalar_type(), not x.type()."),
    "AT_CHECK": Shim("at_check.h", ("AT_CHECK",), "Use TORCH_CHECK."),
    "AT_WARN": Shim("at_warn.h", ("AT_WARN",), "Use TORCH_WARN."),
    "AT_INDEX_ERROR": Shim("at_index_error.h", ("AT_INDEX_ERROR",), "Use TORCH_CHECK_INDEX."),
    "THError": Shim("th_error.h", ("THError",), "Use TORCH_CHECK(false, ...)."),
    "THAssert": Shim("th_assert.h", ("THAssert", "THAssertMsg"), "Use TORCH_CHECK."),
    "THArgCheck": Shim("th_arg_check.h", ("THArgCheck",), "Use TORCH_CHECK_ARG."),
    "THCudaCheck": Shim(
        "thcuda_check.h", ("THCudaCheck", "THCudaCheckWarn"), "Use C10_CUDA_CHECK."
    ),
    "THCublasCheck": Shim("thcublas_check.h", ("THCublasCheck",), "Use TORCH_CUDABLAS_CHECK."),
    "THCCeilDiv": Shim(
        "thc_ceil_div.h",
        ("THCCeilDiv", "THCRoundUp"),
        "Use at::ceil_div and at::round_up, from <ATen/ceil_div.h>.",
    ),
    "ScalarConvert": Shim("scalar_convert.h", ("ScalarConvert",), "Use static_cast."),
    "THCNumerics": Shim(
        "thc_numerics.h", ("THCNumerics",), "Use plain operators and at::numeric_limits."
    ),
    "THCState": Shim("thc_state.h", ("THCState",), "Delete the THCState; nothing needs one."),
    GLOBAL_STATE: Shim("thc_state_global.h", (), "Delete the THCState; nothing needs one."),
    LAZY_INIT: Shim(
        "lazy_init_cuda.h", (), "Delete the THCState; nothing needs one.", loads_torch=True
    ),
    "THCState_getCurrentStream": Shim(
        "thc_stream.h",
        ("THCState_getCurrentStream", "THCState_getCurrentStreamOnDevice"),
        "Use at::cuda::getCurrentCUDAStream().",
        loads_torch=True,
    ),
    "THCState-handles": Shim(
        "thc_handles.h",
        (
            "THCState_getCurrentBlasHandle",
            "THCState_getCurrentSparseHandle",
            "THCState_getCurrentDeviceProperties",
        ),
        "Use the functions of <ATen/cuda/CUDAContext.h>.",
        loads_torch=True,
    ),
    "THCudaMalloc": Shim(
        "thcuda_malloc.h",
        ("THCudaMalloc", "THCudaFree"),
        "Use raw_alloc and raw_delete, from <c10/cuda/CUDACachingAllocator.h>.",
        loads_torch=True,
    ),
    "THCudaBlas": Shim(
        "thcuda_blas.h",
        tuple(f"THCudaBlas_{t}{op}" for t in "SD" for op in ("gemm", "gemv", "gemmBatched")),
        "Use at::addmm, at::addmv or at::baddbmm.",
        loads_torch=True,
    ),
    "THBlas": Shim(
        "th_blas.h",
        tuple(f"TH{t}Blas_{op}" for t in ("Float", "Double") for op in ("gemm", "gemv")),
        "Use at::addmm or at::addmv.",
        loads_torch=True,
    ),
    GLOG: Shim(
        "glog_checks.h",
        (*(f"{d}CHECK_{op}" for d in ("", "D") for op in _COMPARISONS), "CHECK_NOTNULL"),
        "Put TORCH_ before the macro's name.",
    ),
    FACTORIES: Shim(
        "type_factories.h", (), "Give the sizes first, then the options.", loads_torch=True
    ),
    BYTE_MASKS: Shim("byte_masks.h", (), "Make the mask at::kBool.", loads_torch=True),
    SYS_MODULES: Shim("sys_modules.h", (), "Use the module that load() returns."),
    "cub-device": Shim(
        "cub_device.h",
        _in(
            "cub",
            "LaneId WarpId LaneMaskLt LaneMaskLe LaneMaskGt LaneMaskGe CTA_SYNC CTA_SYNC_AND "
            "CTA_SYNC_OR BAR WARP_SYNC WARP_ANY WARP_ALL WARP_BALLOT ThreadTrap SHFL_IDX_SYNC "
            "SHR_ADD SHL_ADD IADD3 FMUL_RZ FFMA_RZ PRMT BFI",
        ),
        "Use CUDA's intrinsic, or the function in cuda::ptx.",
        library="CUB",
    ),
    "cub-operators": Shim(
        "cub_operators.h",
        _in(
            "cub",
            "Sum Difference Division Equality Inequality Max Min DivideAndRoundUp Swap Int2Type "
            "FpLimits",
        ),
        "Use cuda::std::plus, cuda::maximum and the like.",
        library="CUB",
    ),
    "cub-macros": Shim(
        "cub_macros.h",
        (
            *("CUB_MAX", "CUB_MIN", "CUB_QUOTIENT_FLOOR", "CUB_QUOTIENT_CEILING"),
            *("CUB_ROUND_UP_NEAREST", "CUB_ROUND_DOWN_NEAREST"),
        ),
        "Use cuda::std::max, cuda::ceil_div and the like.",
        library="CUB",
    ),
    "cub-iterators": Shim(
        "cub_iterators.h",
        _in(
            "cub",
            "TransformInputIterator CountingInputIterator ConstantInputIterator "
            "DiscardOutputIterator",
        ),
        "Use Thrust's iterator of that kind.",
        loads_torch=True,  # or rather cuda_fp16.h, which the same #defines configure
        library="CUB",
    ),
    "thrust-functional": Shim(
        "thrust_functional.h",
        _in(
            "thrust", "unary_function binary_function identity unary_negate binary_negate not1 not2"
        ),
        "Delete the base class, or use cuda::std::identity or cuda::std::not_fn.",
        library="Thrust",
    ),
    "thrust-std": Shim(
        "thrust_std.h",
        _in(
            "thrust",
            "optional make_optional nullopt nullopt_t numeric_limits remove_cvref remove_cvref_t "
            "void_t",
        ),
        "Use std::numeric_limits, and the other names from cuda::std.",
        loads_torch=True,
        library="Thrust",
    ),
    "cudaThread": Shim(
        "cuda_thread.h",
        tuple(
            f"cudaThread{name}"
            for name in [
                "Synchronize",
                "Exit",
                "GetLimit",
                "SetLimit",
                "GetCacheConfig",
                "SetCacheConfig",
            ]
        ),
        "Use the cudaDevice function of that name.",
        library="CUDA",
    ),
    CUDA_SIGNATURES: Shim(
        "cuda_signatures.h",
        ("cudaStreamGetCaptureInfo_v2",),
        "Give the function its new parameters.",
        library="CUDA",
    ),
}

# A replacement header only includes what the removed one did. The names that it declared come
# from SHIMS, one by one, so that they cannot clash with a file's own.
_TH = ("float.h", "inttypes.h", "limits.h", "math.h", "stdio.h", "stdlib.h", "string.h")
_THC = (*_TH, "assert.h", "cuda.h", "cuda_runtime.h", "ATen/cuda/CUDAContext.h")
_TH_HEADERS = {
    **{f"TH/{name}": _TH for name in ("TH.h", "THBlas.h", "THGeneral.h")},
    **{f"THC/{name}": _THC for name in ("THC.h", "THCApply.cuh", "THCBlas.h")},
    "THC/THCCachingAllocator.h": (*_THC, "c10/cuda/CUDACachingAllocator.h"),
    **{f"THC/{name}": _THC for name in ("THCGeneral.h", "THCTensor.h")},
    **{f"THC/{name}": _THC for name in ("THCTensorMathReduce.cuh", "THCThrustAllocator.cuh")},
    "THC/THCAtomics.cuh": ("ATen/cuda/Atomic.cuh",),
    "THC/THCDeviceUtils.cuh": ("ATen/cuda/DeviceUtils.cuh",),
    "THC/THCNumerics.cuh": ("assert.h", "c10/util/Half.h", "ATen/cuda/NumericLimits.cuh"),
}
# Headers that CUDA 13 removed: the library, and what to include instead.
CUDA_HEADERS = {
    **{
        f"cub/iterator/{kind}_iterator.cuh": ("CUB", "cub/config.cuh")
        for kind in ("transform_input", "counting_input", "constant_input", "discard_output")
    },
    **{f"cub/util_{name}.cuh": ("CUB", "cub/config.cuh") for name in ("compiler", "deprecated")},
    **{
        f"thrust/{name}.h": ("Thrust", "thrust/version.h")
        for name in ("limits", "optional", "type_traits/remove_cvref", "type_traits/void_t")
    },
    **{
        f"{name}.h": ("CUDA", "cuda_runtime.h")
        for name in (
            *("cuda_surface_types", "cuda_texture_types"),
            *("surface_functions", "texture_fetch_functions"),
        )
    },
}
REPLACEMENT_HEADERS = {
    **_TH_HEADERS,
    # torch used to put TH/ and THC/ themselves on the include path.
    **{header.split("/")[1]: includes for header, includes in _TH_HEADERS.items()},
    "ATen/CUDAGeneratorImpl.h": ("ATen/cuda/CUDAGeneratorImpl.h",),
    "ATen/Error.h": ("c10/util/Exception.h",),
    "ATen/Half.h": ("c10/util/Half.h",),
    "ATen/cuda/CUDAGuard.h": ("c10/cuda/CUDAGuard.h",),
    "ATen/cuda/CUDAStream.h": ("c10/cuda/CUDAStream.h",),
    **{header: (instead,) for header, (_, instead) in CUDA_HEADERS.items()},
}

# Shims that wrap a header which still exists: its name, and our file.
WRAPPERS = {
    OWN_LERP: ("math.h", "math_without_lerp.h"),
    OWN_LERP_AND_STD: ("cmath", "cmath_without_lerp.h"),
    INTEGER_DIVISION: ("ATen/ops/div_ops.h", "truncating_div_ops.h"),
}

# Headers that are no longer included indirectly, and a pattern for the names in each.
INCLUDES = {
    **STANDARD_NAMES,
    "thrust/device_ptr.h": r"thrust::device_(ptr|pointer_cast)",
    "thrust/device_vector.h": r"thrust::device_vector",
    "thrust/execution_policy.h": r"thrust::(device|host|seq)",
    "thrust/extrema.h": r"thrust::(min|max|minmax)_element",
    "thrust/host_vector.h": r"thrust::host_vector",
    "thrust/pair.h": r"thrust::(make_)?pair",
    "thrust/reduce.h": r"thrust::reduce(_by_key)?",
    "thrust/remove.h": r"thrust::remove(_if)?",
    "thrust/scan.h": r"thrust::(in|ex)clusive_scan",
    "thrust/sequence.h": r"thrust::sequence",
    "thrust/sort.h": r"thrust::(stable_)?sort(_by_key)?",
    "thrust/tuple.h": r"thrust::((make_)?tuple|tie)",
    "thrust/unique.h": r"thrust::unique(_by_key)?",
    "ATen/AccumulateType.h": r"acc_type",
    "ATen/cuda/CUDAContext.h": r"getCurrent(CUDA\w+|DeviceProperties)|AT_CUDA_CHECK",
    "c10/cuda/CUDAGuard.h": r"(Optional)?CUDA(Stream)?Guard",
}

# Names that were removed with TH and THC, and that no header can restore.
TH_CHANGES = {
    r"THC?(uda)?(Float|Double|Half|Long|Int|Short|Char|Byte|Bool)?(Tensor|Storage)(_\w*)?": (
        "Port this code to at::Tensor: its methods replace the TH and THC tensor functions."
    ),
    r"THCDeviceTensor\w*|toDeviceTensor": "Use tensor.packed_accessor32<T, N>().",
    r"THCudaBlas_\w+": "Call cuBLAS with at::cuda::getCurrentCUDABlasHandle(), or use at::addmm.",
    r"THCThrustAllocator": "Use at::cuda::ThrustAllocator, from <ATen/cuda/ThrustAllocator.h>.",
    r"THCState_\w+": "Use the functions of <ATen/cuda/CUDAContext.h>.",
    r"THC(Random|Generator)\w*": "Use at::cuda::detail::getDefaultCUDAGenerator().",
}
# What CUDA 13 removed, and no header can restore. Used only after a compiler error.
CUDA_CHANGES = {
    r"cudaDeviceProp::(clockRate|memoryClockRate|computeMode|deviceOverlap|maxTexture1DLinear"
    r"|kernelExecTimeoutEnabled|singleToDoublePrecisionPerfRatio|cooperativeMultiDeviceLaunch)": (
        "Ask cudaDeviceGetAttribute for it."
    ),
    r"cudaLaunchCooperativeKernelMultiDevice": "Launch a cooperative kernel on each device.",
    r"cuda(Unb|B)indTexture\w*": "Use a texture object, from cudaCreateTextureObject.",
    r"cub::DeviceSpmv": "Use cusparseSpMV.",
    r"cub::GridBarrier\w*": "Use cooperative_groups::this_grid().sync().",
    r"thrust::(async|null_type|device_future|device_event)": (
        "Use the plain algorithm with thrust::cuda::par_nosync, and tuples without null_type."
    ),
}
# Used only after a compiler error: the source alone does not show that these names are torch's.
OTHER_CHANGES = {
    r"is_variable": "Delete the test: every tensor is a variable.",
    r"AT_PRIVATE_CASE_TYPE": "Use AT_DISPATCH_SWITCH and AT_DISPATCH_CASE.",
    r"RegisterOperators": "Use torch::RegisterOperators, or TORCH_LIBRARY.",
    r"i?rfft|i?fft": "Use the at::fft_ functions, which take and return complex tensors.",
    r"symeig|eig|solve|gesv|gels|lstsq|potrf": "Use the at::linalg_ function for it.",
}

# For reading logs: the names and headers above that are not recognisable as torch's.
OTHER_REMOVED_NAMES = "|".join(
    (
        *(name for s in SHIMS.values() if s.library != "torch" for name in s.names),
        *SHIMS[GLOG].names,
        *CUDA_CHANGES,
    )
)
