import os
import shutil
from pathlib import Path

import pytest

from ninjafix.system.cache import clear_caches
from tests.support import web as sites
from tests.support.environments import Env, project, wheel


@pytest.fixture
def light(request, env, tmp_path):
    """The active environment, with a torch that is quick to import. Its parameter may be "uv"."""
    if getattr(request, "param", "pip") == "uv":
        shutil.rmtree(env.prefix)
        env = Env(env.prefix, uv=True)
        settings = Path(os.environ["HOME"], ".config/uv/uv.toml")
        settings.parent.mkdir(parents=True)
        settings.write_text(f"no-index = true\nfind-links = ['{tmp_path / 'index'}']\n")
    return env.lighten(tmp_path / "shared")


@pytest.fixture
def publish(tmp_path, binaries):
    """Puts a wheel of ops on the index."""

    def add(version, kind="good", files=(), index="index", name="ops", **more):
        files = {"_C.so": binaries[kind], "core.py": "VALUE = 1\n", **dict(files)}
        return wheel(tmp_path / index, name, files, version, **more)

    return add


@pytest.fixture
def stale(light, publish):
    """ops 1.0 is stale, and came from the index. That also has 2.0, which fits."""
    light.unzip(publish("1.0", "stale", {"old.py": "OLD = 1\n", "both.py": "VERSION = 1\n"}))
    publish("2.0", files={"new.py": "NEW = 1\n", "both.py": "VERSION = 2\n"})
    return light


@pytest.fixture
def install_stale(light, monkeypatch):
    """Installs from source, as if against an older torch."""

    def install(*arguments, **variables):
        with monkeypatch.context() as then:
            for name, value in {"STALE": "1", **variables}.items():
                then.setenv(name, value)
            light.install(*arguments)

    return install


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return sites.certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def web(certificate, monkeypatch):
    """All HTTPS goes to it. pip has an index of its own in `tmp_path / "index"`, and no other."""
    with sites.Web(certificate) as server:
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        for name in ("HTTPS_PROXY", "HTTP_PROXY"):
            monkeypatch.setenv(name, server.proxy)
        for name in ("PIP_CERT", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
            monkeypatch.setenv(name, str(certificate))
        monkeypatch.setenv("PIP_NO_INDEX", "0")
        for name in ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX"):
            monkeypatch.setenv(name, "https://wheels.test/empty/")
        clear_caches()
        yield server
        server.shutdown()


@pytest.fixture
def source(tmp_path):
    """It notes each run of its setup.py, and can be told to use PEP 517."""
    folder = project(tmp_path / "source")
    start = f"import os, torch\nopen({str(tmp_path / 'runs')!r}, 'a').write('x')\nos.environ.get('OPS_OPTION')"
    (folder / "setup.py").write_text(start + (folder / "setup.py").read_text())
    return folder


@pytest.fixture
def ran(tmp_path):
    """Whether setup.py has run since the last call."""

    def ask():
        has_run = (tmp_path / "runs").exists()
        (tmp_path / "runs").unlink(missing_ok=True)
        return has_run

    return ask


@pytest.fixture
def install(ninjafix, light, tmp_path):
    def run(*arguments, options=("--download",), into=light, status=0, **more):
        if "uv" in into.pip:
            arguments = ("-f", tmp_path / "index", *arguments)
        command = (*into.pip, "--no-build-isolation", *arguments)
        return ninjafix("run", *options, "--", *command, status=status, **more)

    return run


@pytest.fixture
def second(tmp_path, light):
    env = Env(tmp_path / "second")
    shutil.copy(light.site / "shared.pth", env.site)
    return env
