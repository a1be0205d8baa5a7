"""Does what it is asked on port 8080, and answers with the outcome."""

import http.server
import json
import os
import runpy
import socket
import ssl
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

held = []


def tcp(host, port, text="hello"):
    with socket.create_connection((host, int(port)), 10) as link:
        link.sendall(text.encode())
        return link.recv(999).decode()


def mapped(host, port):
    with socket.socket(socket.AF_INET6) as link:
        link.connect((f"::ffff:{host}", int(port)))
        link.sendall(b"hello")
        return link.recv(999).decode()


def udp(host, port, how="connect"):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
        link.settimeout(10)
        if how == "connect":
            link.connect((host, int(port)))
            link.send(b"hello")
        elif how == "sendto":
            link.sendto(b"hello", (host, int(port)))
        else:
            link.sendmsg([b"hello"], [], 0, (host, int(port)))
        return link.recv(999).decode()


def fetch(url, method="GET", body=None, authority=None):
    tls = ssl.create_default_context(cadata=authority)
    request = urllib.request.Request(url, body.encode() if body else None, method=method)
    try:
        with urllib.request.urlopen(request, timeout=10, context=tls) as reply:
            return [reply.status, reply.read().decode()]
    except urllib.error.HTTPError as reply:
        return [reply.status, reply.read().decode()]


def hold(host, port):
    held.append(socket.create_connection((host, int(port)), 10))


def wait_for_the_end():
    with held.pop() as link:
        return link.recv(1).decode()


def look_up(name):
    return sorted(socket.gethostbyname_ex(name)[2])


def child(*words):
    return subprocess.run([sys.executable, __file__, *words], capture_output=True, text=True).stdout.strip()


def evaluate(expression):
    return eval(expression)


def outcome(deed, *arguments):
    try:
        return globals()[deed](*arguments)
    except OSError as error:
        return f"error: {error}"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        reply = json.dumps(outcome(*json.loads(self.rfile.read(int(self.headers["Content-Length"]))))).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


if sys.argv[1:]:
    sys.exit(print(outcome(*sys.argv[1:])))
server = http.server.ThreadingHTTPServer(("", 8080), Handler)
client = runpy.run_path(Path(__file__).parents[1] / "puppet" / "main.py")["Client"](os.environ["KUBECONFIG"])
watch = client.open("GET", "/api/v1/pods?watch=true")
server.serve_forever()
