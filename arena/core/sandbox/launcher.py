"""Gives up rights, and then becomes another program, which can never get them back.

This file runs as a script, and imports nothing of arena's. Its arguments are the paths that stay
open, as JSON, and the program's command line. The numbers are those of <linux/landlock.h>,
<linux/capability.h> and <seccomp.h>.
"""

import ctypes
import errno
import json
import os
import struct
import sys

_CREATE_RULESET = 444
_ADD_RULE = 445
_RESTRICT_SELF = 446
_PATH_BENEATH = 1
_SET_NO_NEW_PRIVS = 38

_EXECUTE = 1 << 0
_WRITE_FILE = 1 << 1
_READ_FILE = 1 << 2
_READ_DIR = 1 << 3
_MAKE_DEVICES = 1 << 6 | 1 << 11
_TRUNCATE = 1 << 14
_OF_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_RIGHTS = {"read": _EXECUTE | _READ_FILE | _READ_DIR, "list": _READ_DIR, "write": ~_MAKE_DEVICES}
_RIGHTS_BY_VERSION = {1: 13, 2: 14, 3: 15, 4: 15}  # how many there are; later versions have 16
_TCP = 0b11  # binding and connecting, from version 4
_SCOPES = 0b11  # abstract sockets and signals, from version 6

_CAPABILITIES_V3 = 0x20080522
_READ_ANY_FILE = 1 << 2  # Landlock still applies

_ALLOW = 0x7FFF0000
_ERRNO = 0x00050000
_NOT_EQUAL = 1
# Landlock does not cover these ways of reaching the network or other processes.
_REFUSED = (
    *("socket", "connect", "bind", "io_uring_setup", "open_by_handle_at", "setsid"),
    *("shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl"),
    *("msgget", "msgsnd", "msgrcv", "msgctl", "mq_open", "mq_unlink"),
    *("add_key", "request_key", "keyctl", "setpriority", "ioprio_set"),
)
# The first argument of these is a process, where 0 is the caller.
_ONLY_ON_ITSELF = (
    *("prlimit64", "sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler"),
)
# Nor does it cover a file's mode, owner and times. Copying a file sets them, so these seem to work.
_IGNORED = (
    *("chmod", "fchmod", "fchmodat", "fchmodat2", "chown", "fchown", "lchown", "fchownat"),
    *("utime", "utimes", "futimesat", "utimensat"),
    *("setxattr", "lsetxattr", "fsetxattr", "setxattrat"),
    *("removexattr", "lremovexattr", "fremovexattr", "removexattrat"),
)


class _Comparison(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("first", ctypes.c_uint64),
        ("second", ctypes.c_uint64),
    )


def landlock_version() -> int:
    """The version of Landlock that the kernel offers, or 0."""
    if sys.platform != "linux":
        return 0
    return max(0, int(ctypes.CDLL(None).syscall(_CREATE_RULESET, None, 0, 1)))


def libseccomp() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libseccomp.so.2")
    except OSError:
        return None


def _call(function: str, *arguments: object) -> int:
    """Call the C library, with whole numbers as wide as a pointer."""
    widened = [ctypes.c_long(one) if isinstance(one, int) else one for one in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*widened)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def _restrict_paths(rules: dict[str, list[str]], version: int) -> None:
    handled = (1 << _RIGHTS_BY_VERSION.get(version, 16)) - 1
    network = _TCP if version >= 4 else 0
    scopes = _SCOPES if version >= 6 else 0
    attributes = struct.pack("=QQQ", handled, network, scopes)
    ruleset = _call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for kind, paths in rules.items():
        for path in filter(os.path.exists, paths):
            rights = _RIGHTS[kind] & handled
            if not os.path.isdir(path):  # noqa: PTH112 (pathlib is slow to import)
                rights &= _OF_A_FILE
            rule = struct.pack("=Qi", rights, os.open(path, os.O_PATH))
            _call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)


def _drop_capabilities() -> None:
    """Root keeps only the right to read, since Python may be installed in somebody's home."""
    header = ctypes.create_string_buffer(struct.pack("=Ii", _CAPABILITIES_V3, 0))
    held = ctypes.create_string_buffer(24)
    _call("capget", header, held)
    kept = struct.unpack_from("=I", held)[0] & _READ_ANY_FILE
    _call("capset", header, struct.pack("=6I", kept, kept, 0, 0, 0, 0))


def _filter_system_calls(library: ctypes.CDLL) -> None:
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(_ALLOW))

    def answer(name: str, error: int, *conditions: _Comparison) -> None:
        number = library.seccomp_syscall_resolve_name(name.encode())
        if number == -1:  # newer than the library
            return
        array = (_Comparison * len(conditions))(*conditions)
        if library.seccomp_rule_add_array(context, _ERRNO | error, number, len(array), array):
            raise OSError(f"seccomp refused the rule for {name}")

    for name in _REFUSED:
        answer(name, errno.EACCES)
    for name in _ONLY_ON_ITSELF:
        answer(name, errno.EPERM, _Comparison(0, _NOT_EQUAL, 0, 0))
    for name in _IGNORED:
        answer(name, 0)
    # One of a pair of datagram sockets could send to any address. 0xF masks the type, and 7 is
    # "equal under the mask".
    answer("socketpair", errno.EACCES, _Comparison(1, 7, 0xF, 2))
    if library.seccomp_load(context):
        raise OSError("seccomp refused the filter")


def main() -> None:
    rules, *program = sys.argv[1:]
    version = landlock_version()
    if version:
        library = libseccomp()
        _call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _restrict_paths(json.loads(rules), version)
        _drop_capabilities()
        if library:
            _filter_system_calls(library)
    os.execv(program[0], program)


if __name__ == "__main__":
    main()
