"""Running other people's code so that it can touch nothing but a folder of its own.

Linux does the isolating, with Landlock and seccomp. Neither needs privileges, so both work inside
an ordinary container. This module says what is allowed, and launcher.py applies that.
"""

import json
import os
import site
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from arena.core.sandbox import launcher

_ARENA = Path(__file__).resolve().parents[2]
_SYSTEM = (
    *("/bin", "/lib", "/lib32", "/lib64"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/os-release", "/etc/passwd"),
    *("/proc/cpuinfo", "/proc/meminfo", "/proc/self", "/proc/stat"),
    *("/sys/devices/system/cpu", "/sys/devices/system/node"),
    *("/dev/random", "/dev/urandom", "/dev/zero"),
)
# Never a whole prefix: people keep their work in /usr/src, or make their project's folder a venv.
_IN_A_PREFIX = ("bin", "lib", "lib64", "libexec", "share", "pyvenv.cfg")
_INHERITED_VARIABLES = (
    *("PATH", "LANG", "LC_ALL", "KERAS_BACKEND"),
    *("PYTHONHOME", "LD_LIBRARY_PATH"),
)
_FIRST_WITH_SCOPES = 6  # the version of Landlock that can stop signals


def command(arguments: Sequence[str], folder: Path, readable: Sequence[Path] = ()) -> list[str]:
    """The command line that runs Python with `arguments`, as confined as this machine allows.

    Args:
        arguments: What follows the interpreter's name.
        folder: The one place where it may write.
        readable: Files and folders that it may read, beyond Python and the system's libraries.
    """
    rules = {
        "read": list(map(str, [*_SYSTEM, *_libraries(), *readable])),
        "list": _import_folders(),
        "write": [str(folder), os.devnull],
    }
    launch = [sys.executable, "-I", "-S", launcher.__file__, json.dumps(rules)]
    return [*launch, sys.executable, *arguments]


def variables(folder: Path) -> dict[str, str]:
    """The environment variables of a process that is confined to `folder`."""
    inherited = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
    return {
        **inherited,
        "PYTHONPATH": os.pathsep.join(_import_folders()),
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "PYTHONUSERBASE": site.getuserbase(),  # where `pip install --user` puts libraries
    }


def shortfall() -> str | None:
    """One line on what this machine cannot keep code from doing, if there is anything."""
    version = launcher.landlock_version()
    if not version:
        return "This system has no Landlock, so the code runs as you, with no sandbox."
    if launcher.libseccomp() is None:
        return "libseccomp is not installed, so the code can use the network. Install libseccomp2."
    if version < _FIRST_WITH_SCOPES:
        return "Before Linux 6.12, the sandbox cannot keep code from signalling your processes."
    return None


def _libraries() -> Iterator[Path]:
    for prefix in {"/usr", "/usr/local", sys.prefix, sys.base_prefix}:
        yield from (Path(prefix, name) for name in _IN_A_PREFIX)
    yield _ARENA  # which may be installed in place
    for folder in map(Path, _import_folders()):
        if folder.name in ("site-packages", "dist-packages"):
            yield folder
        else:  # it may hold the database and the class too
            yield from (marker.parent for marker in folder.glob("*/__init__.py"))
            yield from folder.glob("*.dist-info")
    for folder in map(Path, _on_pythonpath()):
        if folder.is_absolute() and folder != Path.cwd():  # where the class may be
            yield from folder.glob("*.py")


def _on_pythonpath() -> list[str]:
    return os.environ.get("PYTHONPATH", "").split(os.pathsep)


def _import_folders() -> list[str]:
    """Where Python looks for libraries. The first place is that of the running script."""
    own = sys.path if sys.flags.safe_path else sys.path[1:]
    folders = [*own, *_on_pythonpath(), str(_ARENA.parent)]
    return [folder for folder in dict.fromkeys(folders) if Path(folder).is_absolute()]
