"""Install the marking page, the first time, and open it. If this Python will not do, it fetches one that will.

python start.py

Your classes are kept in the folder `classes`. Any options are passed on to run_aes.py.
"""

from __future__ import annotations  # this file must run on an old Python too

import hashlib
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import webbrowser
from pathlib import Path

HERE = Path(__file__).resolve().parent
REQUIREMENTS = HERE / "requirements.txt"
INSTALLED = "installed-requirements.txt"  # a copy, so that a new release installs what it needs

# What the pinned torch and onnxruntime have wheels for.
OLDEST_PYTHON, NEWEST_PYTHON, FETCHED_PYTHON = (3, 11), (3, 14), "3.13"
OLDEST_MACOS, OLDEST_GLIBC = 14, (2, 28)
LONGEST_WINDOWS_FOLDER = 65  # torch has a file 190 characters below it, and Windows allows 260


def _output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def what_is_lacking() -> str | None:
    """Say what this computer needs, if no Python would do."""
    if sys.platform == "darwin":  # an old or an emulated Python misreports both of these
        if _output_of("/usr/sbin/sysctl", "-n", "hw.optional.arm64") != "1":
            return "a Mac with Apple silicon. PyTorch is no longer made for Intel Macs"
        if int(_output_of("/usr/bin/sw_vers", "-productVersion").split(".")[0]) < OLDEST_MACOS:
            return f"macOS {OLDEST_MACOS} or later"
    if sys.platform == "linux":
        library, version = platform.libc_ver()
        if library != "glibc" or tuple(map(int, version.split(".")[:2])) < OLDEST_GLIBC:
            return "a Linux with glibc 2.28 or later"
    return None if platform.machine().endswith("64") else "a 64-bit computer"


def this_python_will_do() -> bool:
    builds = {"darwin": "arm64", "win32": "AMD64"}
    is_native = builds.get(sys.platform, platform.machine()) == platform.machine() and sys.maxsize > 2**32
    return OLDEST_PYTHON <= sys.version_info[:2] <= NEWEST_PYTHON and is_native


def environment_folder() -> Path:
    beside = HERE / ".venv"
    if sys.platform != "win32" or len(str(beside)) <= LONGEST_WINDOWS_FOLDER or (beside / INSTALLED).is_file():
        return beside
    at_home = Path.home() / ".essay-scoring" / hashlib.sha256(bytes(HERE)).hexdigest()[:6]
    if len(str(at_home)) > LONGEST_WINDOWS_FOLDER:
        sys.exit(r"This folder's path is too long for Windows. Move it to C:\essay-scoring, and run this again.")
    return at_home


def python_in(environment: Path) -> str:
    return str(environment / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python"))


def _create(environment: Path) -> None:
    if this_python_will_do():
        subprocess.run([sys.executable, "-m", "venv", str(environment)], check=True)
        return
    print(f"Python {platform.python_version()} will not do, so uv will fetch Python {FETCHED_PYTHON}.", flush=True)
    wanted = {"darwin": "cpython-{}-macos-aarch64-none", "win32": "cpython-{}-windows-x86_64-none"}.get(
        sys.platform, "{}"
    )
    with tempfile.TemporaryDirectory() as scratch:
        python, make = python_in(Path(scratch)), ["venv", "--seed", "--python", wanted.format(FETCHED_PYTHON)]
        subprocess.run([sys.executable, "-m", "venv", scratch], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "uv"], check=True)
        subprocess.run([python, "-m", "uv", *make, str(environment)], check=True)


def install(environment: Path) -> None:
    """Remove an environment that fails to install, so that the next try starts afresh."""
    installed, python = environment / INSTALLED, python_in(environment)
    if Path(python).exists() and installed.is_file() and installed.read_bytes() == REQUIREMENTS.read_bytes():
        return
    print("Installing. This takes some minutes, and is needed only once.", flush=True)
    try:
        if not Path(python).exists():
            shutil.rmtree(environment, ignore_errors=True)
            _create(environment)
        subprocess.run([python, "-m", "pip", "install", "--requirement", str(REQUIREMENTS)], check=True)
    except BaseException as error:
        shutil.rmtree(environment, ignore_errors=True)
        if not isinstance(error, (subprocess.CalledProcessError, OSError)):
            raise
        sys.exit(
            "It could not be installed, and the lines above say why. It needs the internet this once. If Python is "
            f"the cause, install Python {FETCHED_PYTHON} from https://www.python.org/downloads/ and run this with that."
        )
    installed.write_bytes(REQUIREMENTS.read_bytes())


def main() -> int:
    lacking = what_is_lacking()
    if lacking:
        sys.exit(f"This needs {lacking}.")
    environment = environment_folder()
    install(environment)
    command = [python_in(environment), str(HERE / "run_aes.py"), "--serve", str(HERE / "classes"), *sys.argv[1:]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        for line in server.stdout or []:
            print(line, end="", flush=True)
            address = re.match(r"Open (http://\S+/) in a browser", line)
            if address:
                webbrowser.open(address[1])
    return server.returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
