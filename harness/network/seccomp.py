"""Has Linux hand a program's socket calls to us, with seccomp's user notification.

That takes no privilege and no namespace, works on a static binary, and holds for all that the program starts. A filter
belongs to a thread and is inherited. So a throwaway thread of ours takes it on and starts the program, and no launcher
is needed. If we die, the kernel fails the filtered calls, so the network stays closed.
"""

import asyncio
import contextlib
import ctypes
import errno
import fcntl
import functools
import os
import platform
import re
import select
import socket
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from harness.host import loop

T = TypeVar("T")

_CALLS = ("connect", "bind", "sendto", "sendmsg", "sendmmsg", "seccomp", "audit")  # the last is the machine's own code
_MACHINES = {"x86_64": (42, 49, 44, 46, 307, 317, 0xC000003E), "aarch64": (203, 200, 206, 211, 269, 277, 0xC00000B7)}
_NUMBERS = dict(zip(_CALLS, _MACHINES.get(platform.machine(), ()), strict=False))
_NAMES = {number: name for name, number in _NUMBERS.items()}
_IO_URING_SETUP, _PIDFD_GETFD = 425, 438  # the same on every machine
_FIRST_X32_CALL = 0x40000000
_OLDEST_KERNEL = (5, 9)

_SET_NO_NEW_PRIVILEGES, _SET_MODE_FILTER = 38, 1
_NEW_LISTENER, _WAIT_KILLABLE = 8, 32
_RECEIVE, _SEND, _IS_VALID, _ADD_FD = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_CONTINUE = _REPLACE_FD = 1
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _NOTIFY, _NO_SUCH_CALL = 0x7FFF0000, 0x7FC00000, 0x00050000 | errno.ENOSYS

_LIBC = ctypes.CDLL(None, use_errno=True)


class SystemCall:
    """One call of the program's. Its thread waits until `proceed` or `finish`."""

    def __init__(self, listener: "Listener", notice: bytes) -> None:
        self._listener = listener
        self._id, self._thread, _, number, _, _, *arguments = struct.unpack("=QIIiIQ6Q", notice)
        self.name = _NAMES[number]
        self.arguments: list[int] = arguments
        self._descriptor = arguments[0] & 0xFFFFFFFF

    def proceed(self) -> None:
        """Let the kernel carry it out."""
        self._answer(0, _CONTINUE)

    def finish(self, error: int = 0) -> None:
        """Make it return with this errno, or succeed, without the kernel."""
        self._answer(error, 0)

    def read(self, address: int, size: int) -> bytes:
        with self._memory() as memory:
            return os.pread(memory, size, address)

    def write(self, address: int, content: bytes) -> None:
        with self._memory() as memory:
            os.pwrite(memory, content, address)

    def protocol(self) -> str:
        """The kernel's name for the kind of its socket, such as TCP or UDPv6."""
        name = os.getxattr(f"/proc/{self._thread}/fd/{self._descriptor}", "system.sockprotoname")
        return name.rstrip(b"\0").decode()

    @contextlib.contextmanager
    def socket(self) -> Iterator[socket.socket]:
        """The program's own socket. It doesn't block while we have it."""
        descriptor = self._borrow_socket()
        was_blocking = os.get_blocking(descriptor)
        with socket.socket(fileno=descriptor) as borrowed:
            borrowed.setblocking(False)
            try:
                yield borrowed
            finally:
                os.set_blocking(descriptor, was_blocking)

    def _borrow_socket(self) -> int:
        process = os.pidfd_open(int(self._field("status", "Tgid")))
        try:
            self._require_waiting()
            return _system_call(_PIDFD_GETFD, process, self._descriptor, 0)
        except PermissionError:  # Docker's default profile
            return self._replace_socket()
        finally:
            os.close(process)

    def _replace_socket(self) -> int:
        """Put a new socket in the place of the program's. The options that it had set are lost."""
        protocol = self.protocol()
        family = socket.AF_INET6 if protocol.endswith("v6") else socket.AF_INET
        flags = int(self._field(f"fdinfo/{self._descriptor}", "flags"), 8)
        with socket.socket(family, socket.SOCK_DGRAM if protocol.startswith("UDP") else socket.SOCK_STREAM) as new:
            new.setblocking(not flags & os.O_NONBLOCK)
            request = struct.pack("=QIIII", self._id, _REPLACE_FD, new.fileno(), self._descriptor, flags & os.O_CLOEXEC)
            self._listener.control(_ADD_FD, request)
            return new.detach()

    def _field(self, file: str, name: str) -> str:
        text = "\n" + Path(f"/proc/{self._thread}/{file}").read_text(errors="replace")
        return text.partition(f"\n{name}:")[2].split()[0]

    @contextlib.contextmanager
    def _memory(self) -> Iterator[int]:
        memory = os.open(f"/proc/{self._thread}/mem", os.O_RDWR)
        try:
            self._require_waiting()
            yield memory
        finally:
            os.close(memory)

    def _require_waiting(self) -> None:
        """If the program has died, its id may be another's by now."""
        self._listener.control(_IS_VALID, struct.pack("=Q", self._id))

    def _answer(self, error: int, flags: int) -> None:
        with contextlib.suppress(OSError):  # it has been killed meanwhile
            self._listener.control(_SEND, struct.pack("=QqiI", self._id, 0, -error, flags))


class Listener:
    """Receives the calls of one program and its descendants, on the loop, until the last of them has ended."""

    def __init__(self, descriptor: int, handle: Callable[[SystemCall], None]) -> None:
        self._descriptor, self._handle = descriptor, handle
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)
        asyncio.get_running_loop().add_reader(descriptor, self._receive)

    def control(self, request: int, argument: bytes) -> bytes:
        if self._descriptor < 0:
            raise ProcessLookupError
        buffer = bytearray(argument)
        fcntl.ioctl(self._descriptor, request, buffer)
        return bytes(buffer)

    def _receive(self) -> None:
        for _, events in self._poll.poll(0):
            if events & select.POLLHUP:
                asyncio.get_running_loop().remove_reader(self._descriptor)
                os.close(self._descriptor)
                self._descriptor = -1
            elif events & select.POLLIN:
                try:
                    notice = self.control(_RECEIVE, bytes(80))
                except OSError:  # a signal came first
                    return
                self._handle(SystemCall(self, notice))


def start_filtered(start: Callable[[], T], handle: Callable[[SystemCall], None]) -> T:
    """Call `start`, which starts a program and no thread. `handle` gets that program's socket calls, on the loop."""

    def on_throwaway_thread() -> T:
        descriptor = _install_filter()
        loop.call(Listener, descriptor, handle)
        return start()

    loop.call(str)  # the loop's own thread must not be started from under the filter
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(on_throwaway_thread).result()


@functools.cache
def obstacle() -> str:
    """Why no program's calls can be filtered here. Empty if they can."""
    if sys.platform != "linux" or not _NUMBERS:
        return "that takes Linux on x86-64 or ARM64"
    version = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    if version < _OLDEST_KERNEL:
        return f"that takes Linux 5.9 or later, and this is {platform.release()}"
    waiting = functools.partial(subprocess.Popen, ["/bin/sh", "-c", "read -r _"], stdin=subprocess.PIPE)
    try:
        trial = start_filtered(waiting, SystemCall.proceed)
    except OSError as error:
        return (
            f"this system refuses a seccomp listener ({error.strerror}), as do gVisor, an emulated processor, "
            "and WSL with mirrored networking"
        )
    with trial:
        try:
            os.close(os.open(f"/proc/{trial.pid}/mem", os.O_RDWR))
        except OSError as error:
            return (
                f"this system lets no process read its child's memory ({error.strerror}); "
                "`sudo sysctl kernel.yama.ptrace_scope=1` allows that"
            )
    return ""


def _install_filter() -> int:
    instructions = _instructions()
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *each) for each in instructions))
    program = ctypes.create_string_buffer(struct.pack("HP", len(instructions), ctypes.addressof(code)))
    _LIBC.prctl(_SET_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    install = functools.partial(_system_call, _NUMBERS["seccomp"], _SET_MODE_FILTER)
    try:  # or each of the signals with which Go schedules would start a waiting call anew
        return install(_NEW_LISTENER | _WAIT_KILLABLE, ctypes.addressof(program))
    except OSError:  # before Linux 5.19
        return install(_NEW_LISTENER, ctypes.addressof(program))


def _instructions() -> list[tuple[int, int, int, int]]:
    """Classic BPF: an operation, how many to skip if true and if false, and an operand."""
    machine, number, sendto_address = 4, 0, 48  # offsets in struct seccomp_data
    code = [(_LOAD, 0, 0, machine), (_IF_EQUAL, 1, 0, _NUMBERS["audit"]), (_RETURN, 0, 0, _NO_SUCH_CALL)]
    code += [(_LOAD, 0, 0, number), (_IF_AT_LEAST, 0, 1, _FIRST_X32_CALL), (_RETURN, 0, 0, _NO_SUCH_CALL)]
    # An io_uring would dial unseen. Its users fall back to plain calls.
    code += [(_IF_EQUAL, 0, 1, _IO_URING_SETUP), (_RETURN, 0, 0, _NO_SUCH_CALL)]
    for name in ("connect", "bind", "sendmsg", "sendmmsg"):
        code += [(_IF_EQUAL, 0, 1, _NUMBERS[name]), (_RETURN, 0, 0, _NOTIFY)]
    # Every send() is a sendto() with no address, and must cost nothing.
    code += [(_IF_EQUAL, 1, 0, _NUMBERS["sendto"]), (_RETURN, 0, 0, _ALLOW)]
    for half in (sendto_address, sendto_address + 4):
        code += [(_LOAD, 0, 0, half), (_IF_EQUAL, 1, 0, 0), (_RETURN, 0, 0, _NOTIFY)]
    return [*code, (_RETURN, 0, 0, _ALLOW)]


def _system_call(number: int, *arguments: int) -> int:
    result: int = _LIBC.syscall(*map(ctypes.c_long, (number, *arguments)))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
