"""Publishers' sites under their real addresses: a proxy on loopback answers for each host."""

import contextlib
import hashlib
import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

HOSTS = (
    *("wheels.test", "github.com", "api.github.com", "data.pyg.org", "download.pytorch.org"),
    *("download.openmmlab.com", "dl.fbaipublicfiles.com", "docs.gsplat.studio", "whl.natten.org"),
    *("nvidia-kaolin.s3.us-east-2.amazonaws.com", "nerfacc-bucket.s3.us-west-2.amazonaws.com"),
    *("k2-fsa.github.io", "data.dgl.ai", "wheels.astral.sh", "miropsota.github.io"),
    *("pozzettiandrea.github.io", "comfy-org.github.io", "pypi.org"),
)


def certificate(folder):
    names = ",".join(f"DNS:{host}" for host in HOSTS)
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test"
    files = ["-keyout", folder / "key.pem", "-out", folder / "cert.pem"]
    uses = ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=critical,CA:FALSE"]
    argv = [*request.split(), *uses, *files]
    subprocess.run(argv, check=True, capture_output=True)
    return folder / "cert.pem"


class _Handler(BaseHTTPRequestHandler):
    host = None  # once a tunnel is open

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        self.host = self.path.partition(":")[0]
        with contextlib.suppress(OSError):
            self.request = self.server.tls.wrap_socket(self.request, server_side=True)
            self.setup()
            self.handle_one_request()
        self.close_connection = True

    def do_GET(self):
        url = f"https://{self.host}{self.path}" if self.host else self.path
        self.server.asked.append(url)
        page = self.server.pages.get(url, (404, {}, b""))
        page = page(self) if callable(page) else page
        status, headers, body = page if isinstance(page, tuple) else (200, {}, page)
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Web(ThreadingHTTPServer):
    """A page is its body, a tuple of status, headers and body, or a function of the request."""

    def __init__(self, cert):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.cert = cert
        self.proxy = f"http://127.0.0.1:{self.server_port}"
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(cert, cert.with_name("key.pem"))
        self.pages = {}
        self.asked = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    @property
    def downloads(self):
        return [url for url in self.asked if url.endswith(".whl")]

    def _files(self, files, folder="https://wheels.test/files"):
        for name, data in files.items():
            url = f"{folder}/{quote(name)}"
            self.pages[url] = data
            yield url, hashlib.sha256(data).hexdigest()

    def links(self, url, files, folder="https://wheels.test/files"):
        anchors = (
            f'<a href="{to}#sha256={hashed}">a file</a>'
            for to, hashed in self._files(files, folder)
        )
        page = f"<html><body>{'<br>'.join(anchors)}</body></html>"
        self.pages[url] = (200, {"Content-Type": "text/html"}, page)

    def index(self, url, files):
        listed = [{"url": to, "hashes": {"sha256": hashed}} for to, hashed in self._files(files)]
        self.pages[url] = json.dumps({"meta": {"api-version": "1.0"}, "files": listed})

    def release(self, project, tag, files):
        """Returns it as GitHub's API lists it."""
        folder = f"https://github.com/{project}/releases/download/{tag}"
        assets = [
            {"browser_download_url": to, "digest": f"sha256:{hashed}"}
            for to, hashed in self._files(files, folder)
        ]
        release = {"tag_name": tag, "assets": assets}
        self.pages[f"https://api.github.com/repos/{project}/releases/tags/{tag}"] = json.dumps(
            release
        )
        return release
