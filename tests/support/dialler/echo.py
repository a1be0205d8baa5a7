"""A program for `will_run`. It answers what it is sent on a port with the value of that, as a Python expression."""

import os
import socket
import sys


def call(host, port, text):
    with socket.create_connection((host, port), 10) as link:
        link.sendall(text.encode())
        return link.recv(999).decode()


server = socket.create_server((os.environ.get("POD_IP", ""), int(sys.argv[1])))
print("listening")
while True:
    with server.accept()[0] as link:
        try:
            link.sendall(str(eval(link.recv(9999) or "0")).encode())
        except OSError as error:
            link.sendall(f"error: {error}".encode())
