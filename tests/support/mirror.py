"""A server on loopback that is laid out as the projects' release hosts are, and as a Go module proxy is."""

import hashlib
import http.server
import io
import json
import tarfile
import threading
import zipfile
from urllib.parse import urlsplit


def program(name, version, platform):
    return f"#!/bin/sh\necho {name} {version} {platform}\n".encode() + b"#" * 5000


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tarred(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        mirror, path = self.server, urlsplit(self.path).path
        mirror.asked.append(self.path)
        body = mirror.files.get(path)
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        if mirror.cuts.get(path):
            mirror.cuts[path] -= 1
            body = body[: len(body) // 2]
        self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


class Mirror(http.server.ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.asked = {}, []
        self.cuts = {}  # for a path, how many more of its transfers end half-way
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def variables(self):
        return {
            "KUBE_HARNESS_KUBERNETES_MIRROR": f"{self.url}/k8s",
            "KUBE_HARNESS_GITHUB_MIRROR": f"{self.url}/github/",
            "KUBE_HARNESS_CONDA_MIRROR": f"{self.url}/conda",
            "GOPROXY": f"{self.url}/go",
        }

    def publish(self, version, platform):
        """All that the projects release for a platform. Returns the path of each program's file."""
        system, architecture = platform.split("/")
        paths = {}

        self.files[f"/k8s/release/stable-{version.rpartition('.')[0]}.txt"] = f"v{version}".encode()
        servers = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"] if system == "linux" else []
        for name in ["kubectl", *servers]:
            path = paths[name] = f"/k8s/release/v{version}/bin/{platform}/{name}"
            self.files[path] = program(name, version, platform)
            self.files[f"{path}.sha256"] = sha256(self.files[path]).encode()

        stem = f"etcd-v3.6.17-{system}-{architecture}"
        inside = {f"{stem}/etcdctl": b"another", f"{stem}/etcd": program("etcd", "3.6.17", platform)}
        file, content = (f"{stem}.zip", zipped(inside)) if system == "darwin" else (f"{stem}.tar.gz", tarred(inside))
        paths["etcd"] = self._release("etcd-io/etcd", "v3.6.17", file, content, "SHA256SUMS")

        file, content = f"kind-{system}-{architecture}", program("kind", "0.33.0", platform)
        paths["kind"] = self._release("kubernetes-sigs/kind", "v0.33.0", file, content, f"{file}.sha256sum")

        file = f"kustomize_v5.8.1_{system}_{architecture}.tar.gz"
        content = tarred({"kustomize": program("kustomize", "5.8.1", platform)})
        tag = "kustomize/v5.8.1"
        paths["kustomize"] = self._release("kubernetes-sigs/kustomize", tag, file, content, "checksums.txt")
        return paths

    def publish_module(self, module, version, files):
        folder = f"/go/{module}/@v"
        self.files[f"{folder}/list"] = self.files.get(f"{folder}/list", b"") + f"{version}\n".encode()
        self.files[f"{folder}/{version}.info"] = json.dumps({"Version": version}).encode()
        self.files[f"{folder}/{version}.mod"] = files["go.mod"].encode()
        self.files[f"{folder}/{version}.zip"] = zipped({f"{module}@{version}/{name}": files[name] for name in files})

    def _release(self, repository, tag, file, content, checksums):
        folder = f"/github/{repository}/releases/download/{tag}"
        self.files[f"{folder}/{file}"] = content
        another = f"{'0' * 64}  {file}.sig\n"
        self.files[f"{folder}/{checksums}"] = f"{another}{sha256(content)}  {file}\n".encode()
        return f"{folder}/{file}"
