"""Install the marking page beside this file, the first time, and open it. It needs only Python 3.11 or later.

python start.py

Your classes are kept in the folder `classes`. Any options are passed on to run_aes.py.
"""

import re
import subprocess
import sys
import venv
import webbrowser
from pathlib import Path

HERE = Path(__file__).resolve().parent
ENVIRONMENT = HERE / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
REQUIREMENTS = HERE / "requirements.txt"
INSTALLED = ENVIRONMENT / "installed-requirements.txt"  # a copy, so that a new release installs what it needs


def install() -> None:
    if INSTALLED.is_file() and INSTALLED.read_bytes() == REQUIREMENTS.read_bytes():
        return
    print("Installing. This takes some minutes, and is needed only once.", flush=True)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    if subprocess.run([PYTHON, "-m", "pip", "install", "--requirement", REQUIREMENTS]).returncode:
        sys.exit("It could not be installed. The lines above say why. Mend that, and run this again.")
    INSTALLED.write_bytes(REQUIREMENTS.read_bytes())


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 - this file is run before anything has checked that
        sys.exit("This needs Python 3.11 or later, from https://www.python.org/downloads/")
    install()
    command = [str(PYTHON), str(HERE / "run_aes.py"), "--serve", str(HERE / "classes"), *sys.argv[1:]]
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
