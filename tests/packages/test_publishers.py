"""Choosing a wheel by its name, from sites that are laid out as each project's own files say."""

import base64
import io
import json
import time
import zipfile
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ninjafix.config import load_places
from ninjafix.machine.python import Python
from ninjafix.model.errors import DownloadError, PolicyError
from ninjafix.model.host import Installers
from ninjafix.model.versions import parse_version
from ninjafix.packages import https, listing
from ninjafix.packages.installer import Installer
from ninjafix.packages.installer_rules import InstallerRules
from ninjafix.packages.published import Publishers, Search
from ninjafix.packages.variants import distance, variant_of
from ninjafix.system.scratch import Scratch

PYTHON = Python("python", "3.11.7", "", [], [], [".cpython-311-x86_64-linux-gnu.so"])
TAG = "cp311-cp311-linux_x86_64"
OTHER_TAGS = ("cp310-cp310-linux_x86_64", "cp311-cp311-win_amd64", "cp311-cp311-linux_aarch64")
PAGE = "https://wheels.test/all.html"


def torch(release="2.10.0+cu128", cuda=(12, 8), abi=True):
    return SimpleNamespace(
        release=release,
        version=parse_version(release),
        cuda=cuda,
        hip=False,
        cxx11_abi=abi,
        is_nightly="a0" in release,
        description=release,
    )


def wheel_data(name, version="1.0"):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(f"{name.replace('-', '_')}-{version}.dist-info/METADATA", "")
    return data.getvalue()


def files(name, labels, tags=(TAG, *OTHER_TAGS), versions=("1.0", "0.9", "1.1")):
    stem = name.replace("-", "_")
    return {
        f"{stem}-{version}{label and '+'}{label}-{tag}.whl": wheel_data(name, version)
        for label in labels
        for tag in tags
        for version in versions
    }


@pytest.fixture
def find(web, tmp_path):
    """Returns the names of the wheels that would be tried, and what was said."""

    def run(name, *named, version="1.0", stack=None, options=(), download=True):
        said = []
        installer = Installer(Installers(uv="uv"), Scratch(tmp_path))
        machine = SimpleNamespace(torch=stack or torch(), python=PYTHON)
        rules = InstallerRules(installer, options)
        publishers = Publishers(named, download, rules, machine, said.append)
        found = [each.listed_as for each in publishers.wheels(Search(name, version))]
        return found, "\n".join(line for line in said if not line.startswith("Downloading"))

    return run


def labels(form):
    """Every mix of some versions of torch and CUDA, for one way of naming."""
    for version in ("2.1.0", "2.1.1", "2.9.1", "2.10.0", "2.11.0"):
        for cuda in ("11.8", "12.6", "12.8", "12.9", "13.0"):
            for abi in ("TRUE", "FALSE"):
                minor = version.rpartition(".")[0]
                yield form.format(
                    full=version,
                    minor=minor,
                    xyz=version.replace(".", ""),
                    xy=minor.replace(".", ""),
                    cuda=cuda,
                    cu=f"cu{cuda.replace('.', '')}",
                    major=cuda[:2],
                    abi=abi,
                )


DAO = "cu{major}torch{minor}cxx11abi{abi}"
PYG = "https://data.pyg.org/whl/torch-2.10.0+cu128.html"
# A package, a publisher or "" for its makers, the site, the way of naming, and the right label.
NAMINGS = [
    ("flash-attn", "", "Dao-AILab/flash-attention", DAO, "cu12torch2.10cxx11abiTRUE"),
    ("mamba-ssm", "", "state-spaces/mamba", DAO, "cu12torch2.10cxx11abiTRUE"),
    ("causal-conv1d", "", "Dao-AILab/causal-conv1d", "{cu}torch{minor}cxx11abi{abi}", "cu128torch2.10cxx11abiTRUE"),
    ("transformer-engine-torch", "", "NVIDIA/TransformerEngine", "cu{major}torch{full}+{cu}cxx11abi{abi}", "cu12torch2.10.0+cu128cxx11abiTRUE"),
    ("exllamav2", "", "turboderp-org/exllamav2", "{cu}.torch{full}", "cu128.torch2.10.0"),
    ("gptqmodel", "", "ModelCloud/GPTQModel", "{cu}torch{minor}", "cu128torch2.10"),
    ("nunchaku", "", "nunchaku-tech/nunchaku", "torch{minor}", "torch2.10"),
    ("nunchaku", "", "nunchaku-tech/nunchaku", "cu{cuda}torch{minor}", "cu12.8torch2.10"),
    ("torch-scatter", "", PYG, "pt{xy}{cu}", "pt210cu128"),
    ("pyg-lib", "", PYG, "pt{xy}{cu}", "pt210cu128"),
    ("natten", "", "https://whl.natten.org/", "torch{xyz}{cu}", "torch2100cu128"),
    ("k2", "", "https://k2-fsa.github.io/k2/cuda.html", "cuda{cuda}.torch{full}", "cuda12.8.torch2.10.0"),
    ("gsplat", "", "https://docs.gsplat.studio/whl/pt210cu128/gsplat/", "pt{xy}{cu}", "pt210cu128"),
    ("dgl", "", "https://data.dgl.ai/wheels/torch-2.10/cu128/repo.html", "{cu}", "cu128"),
    ("detectron2", "", "https://dl.fbaipublicfiles.com/detectron2/wheels/cu128/torch2.10/index.html", "{cu}", "cu128"),
    ("mmcv", "", "https://download.openmmlab.com/mmcv/dist/cu128/torch2.10.0/index.html", "", ""),
    ("pytorch3d", "", "https://dl.fbaipublicfiles.com/pytorch3d/packaging/wheels/py311_cu128_pyt2100/download.html", "", ""),
    ("kaolin", "", "https://nvidia-kaolin.s3.us-east-2.amazonaws.com/torch-2.10.0_cu128.html", "", ""),
    ("nerfacc", "", "https://nerfacc-bucket.s3.us-west-2.amazonaws.com/whl/torch-2.10.0_cu128.html", "pt{xy}{cu}", "pt210cu128"),
    ("xformers", "", "https://download.pytorch.org/whl/cu128/xformers/", "", ""),
    ("flash-attn-3", "", "https://download.pytorch.org/whl/cu128/flash-attn-3/", "", ""),
    ("apex", "astral", "https://wheels.astral.sh/simple/cu128/apex/", "cu.{cuda}.torch.{minor}", "cu.12.8.torch.2.10"),
    ("apex", "astral", "https://wheels.astral.sh/simple/cu128/apex/", "cu{cuda}torch{full}cxx11abi{abi}", "cu12.8torch2.10.0cxx11abiTRUE"),
    ("nvdiffrast", "miropsota", "https://miropsota.github.io/torch_packages_builder/nvdiffrast/", "729261cpt{full}{cu}", "729261cpt2.10.0cu128"),
    ("nvdiffrast", "pozzettiandrea", "https://pozzettiandrea.github.io/cuda-wheels/v2/nvdiffrast/", "{cu}torch{minor}", "cu128torch2.10"),
    ("sageattention", "comfy-org", "https://comfy-org.github.io/wheels/sageattention/", "{cu}torch{minor}", "cu128torch2.10"),
]  # fmt: skip


@pytest.mark.parametrize(("name", "publisher", "site", "form", "right"), NAMINGS)
def test_the_right_wheel_among_many(web, find, name, publisher, site, form, right):
    offered = {**files(name, set(labels(form))), **files("other", [right])}
    if publisher == "astral":
        web.index(site, offered)
    elif "://" in site:
        web.links(site, offered)
    else:
        web.release(site, "v1.0", offered)
    found, _ = find(name, *filter(None, [publisher]))
    assert found[0] == f"{name.replace('-', '_')}-1.0{right and '+'}{right}-{TAG}.whl"
    assert all(TAG in each and "-1.0" in each for each in found)


@pytest.mark.parametrize(
    ("publisher", "project", "name", "right"),
    [
        ("mjun0812", "mjun0812/flash-attention-prebuild-wheels", "flash-attn", "cu128torch2.10"),
        ("woct0rdho", "woct0rdho/SageAttention", "sageattention", "cu128torch2.9.0andhigher.post4"),
    ],
)
def test_releases_on_several_pages(web, find, publisher, project, name, right):
    api = f"https://api.github.com/repos/{project}/releases?per_page=20"
    wrong = ["cu130torch2.10", "cu128torch2.11.0andhigher.post4", "cu128torch2.9.0.post3"]
    first = json.dumps([web.release(project, "v0.2", files(name, wrong))])
    web.pages[api] = (200, {"Link": f'<{api}&page=2>; rel="next"'}, first)
    web.pages[f"{api}&page=2"] = json.dumps([web.release(project, "v0.1", files(name, [right]))])
    assert find(name, publisher)[0] == [f"{name.replace('-', '_')}-1.0+{right}-{TAG}.whl"]


@pytest.mark.parametrize(
    ("stack", "fitting", "unfit"),
    [
        (torch(), "cu126torch2.10 pt210cu129", "pt21cu128 torch210cu128 pt210cpu cu12torch25.10"),
        (torch("2.1.0+cu121", (12, 1), False), "torch210cu121 cu122torch2.1cxx11abiFALSE", "pt210cu121 cu12torch2.1cxx11abiTRUE"),
        (torch("1.13.1+cu117", (11, 7), False), "pt113cu117 torch1130cu116", "pt111cu117 cu102"),
        (torch("2.10.0+cpu", None), "pt210cpu cpu.torch2.10.0", "pt210cu128 rocm6.4torch2.10"),
        (torch("2.10.0a0+b558c98.nv25.11", (13, 0)), "cu13torch25.11cxx11abiTRUE", "cu13torch25.10 cu13torch2.10"),
    ],
)  # fmt: skip
def test_which_labels_fit(monkeypatch, stack, fitting, unfit):
    monkeypatch.setenv("NVIDIA_PYTORCH_VERSION", "25.11")
    every = f"{fitting} {unfit}".split()
    assert [e for e in every if distance(variant_of(e), stack, False)] == fitting.split()


def test_the_stable_abi_reaches_later_releases(web, find):
    offered = ["cu128torch2.9", "cu128torch2.8", "cu128torch2.11"]
    web.links(PAGE, {**files("flash-attn-3", offered), **files("ops", offered)})
    assert [name.split("-")[1] for name in find("flash-attn-3", PAGE)[0]] == [
        "1.0+cu128torch2.9",
        "1.0+cu128torch2.8",
    ]
    assert find("ops", PAGE)[0] == []


def drip(request):
    request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
    while True:
        request.wfile.write(b" ")
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("page", "why"),
    [
        ("", "has no wheel of ops 1.0"),
        ((403, {}, ""), "it answers 403"),
        ((429, {"Retry-After": 3600}, ""), "it answers 429"),
        ((503, {}, ""), "it answers 503"),
        ((301, {"Location": PAGE}, ""), "Exceeded 30 redirects"),
        ((302, {"Location": "http://wheels.test/plain.html"}, ""), "not HTTPS"),
        (f'<a href="http://wheels.test/ops-1.0-{TAG}.whl">', "not HTTPS"),
        (f'<a href="file:///ops-1.0-{TAG}.whl">', "not HTTPS"),
        (f'<a href="/files/ops-1.0-{TAG}.whl" data-yanked="">', "has no wheel"),
        (f'<a href="/files/ops-1.0-{TAG}.whl#sha256={"0" * 64}">', "its hash is not the one"),
        (f'<a href="/ops-1.0-{TAG}.whl">', "it answers 404"),
        ('{"files": 3}', "no list of files"),
        (b" " * 2000, "it sends more than"),
        (lambda request: time.sleep(3), "it does not answer"),
        (drip, "it does not answer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_publisher_costs_one_line(web, find, monkeypatch, page, why):
    monkeypatch.setattr(listing, "MAX_PAGE_BYTES", 1000)
    if callable(page):
        monkeypatch.setattr(https, "PATIENCE", 0.5)
    web.pages[PAGE] = page
    web.links("https://wheels.test/next.html", files("ops", [""], [TAG], ["1.0"]))
    found, said = find("ops", PAGE, "https://wheels.test/next.html")
    assert found == [f"ops-1.0-{TAG}.whl"]
    assert why in said and "\n" not in said
    assert all(url.startswith("https:") for url in web.asked)


def test_a_page_that_has_moved_and_has_relative_links(web, find):
    web.pages[PAGE] = (301, {"Location": "/new/list.html"}, "")
    web.pages["https://wheels.test/new/list.html"] = f"<A HREF='../ops-1.0%2Bpt210cu128-{TAG}.whl'>"
    web.pages[f"https://wheels.test/ops-1.0%2Bpt210cu128-{TAG}.whl"] = wheel_data("ops")
    assert find("ops", PAGE)[0] == [f"ops-1.0+pt210cu128-{TAG}.whl"]


def test_an_index_with_a_password(web, find):
    def guarded(body):
        login = f"Basic {base64.b64encode(b'me:secret').decode()}"
        return lambda request: body if request.headers["Authorization"] == login else (401, {}, "")

    web.pages["https://wheels.test/simple/my-ops/"] = guarded(f"<a href=my_ops-1.0-{TAG}.whl>")
    web.pages[f"https://wheels.test/simple/my-ops/my_ops-1.0-{TAG}.whl"] = guarded(
        wheel_data("my-ops")
    )
    assert find("My_Ops", "https://me:secret@wheels.test/simple")[0] == [f"my_ops-1.0-{TAG}.whl"]
    found, said = find("my-ops", "https://me:wrong@wheels.test/simple")
    assert not found and "401" in said and "wrong" not in said


def test_githubs_own_page_when_its_api_is_used_up(web, find):
    project = "Dao-AILab/causal-conv1d"
    web.pages[f"https://api.github.com/repos/{project}/releases/tags/v1.0"] = (403, {}, "")
    offered = files("causal-conv1d", ["cu12torch2.10cxx11abiTRUE"], [TAG], ["1.0"])
    web.links(f"https://github.com/{project}/releases/expanded_assets/v1.0", offered)
    assert find("causal-conv1d")[0] == list(offered)


def test_the_installers_proxy_and_certificates(web, find, monkeypatch):
    web.links(PAGE, files("ops", [""]))
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.delenv(name)
    assert "certificate verify failed" in find("ops", PAGE)[1]
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
    assert find("ops", PAGE, options=["--cert", str(web.cert), "--proxy", web.proxy])[0]


@pytest.mark.parametrize(
    "how",
    [
        {"download": False},
        {"options": ["--no-index"]},
        {"options": ["--no-binary", "a,Flash_Attn"]},
    ],
)
def test_nothing_is_asked_without_leave(web, find, how):
    assert find("flash-attn", PAGE, **how)[0] == web.asked == []


def test_another_publisher_is_named_and_not_asked(web, find):
    _, said = find("apex")
    assert "--wheels-from astral" in said and not web.asked


def test_places_in_options_and_policy_files(tmp_path):
    (tmp_path / "policy.toml").write_text('wheels-from = ["team", "Astral"]')
    places = load_places({"wheels_from": ["HTTPS://wheels.test/A"]}, tmp_path / "policy.toml")
    assert places == ("https://wheels.test/A", str(tmp_path / "team"), "astral")
    with pytest.raises(PolicyError, match="is not HTTPS"):
        load_places({"wheels_from": "http://127.0.0.1/wheels"})


PIECES = ['<a href="', "<base href=", "<![", "a.whl", "#sha256=", '">', "//[", "%", "{", "[", '"files":', '"assets":', '"url":', "1", "]", "}", "\0"]  # fmt: skip


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=20))
def test_any_page_is_a_list_or_an_error(pieces):
    try:
        assert all(link.name.endswith(".whl") for link in listing.links_in("".join(pieces), PAGE))
    except DownloadError as error:
        assert "no list of files" in str(error)
