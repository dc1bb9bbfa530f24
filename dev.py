"""From a fresh clone to a result in one command: `python dev.py example | test | lint`.

Each makes `.venv` beside this file and installs what it needs there. Further arguments go to pytest.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PROGRAMS = HOME / ("Scripts" if os.name == "nt" else "bin")

FIT = ["examples/wing.csv", "--outputs", "cl,cd", "-o", "wing.locum", "--report", "wing.html"]
TASKS = {  # the extras to install, and the commands to run
    "example": ("", [["python", "examples/make_wing_table.py"], ["locum", "fit", *FIT]]),
    "test": ("[test]", [["pytest", "-n", "auto", "--dist", "worksteal", *sys.argv[2:]]]),
    "lint": ("[test,lint]", [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]]),
}


def run(program, *arguments):
    environment = os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"}
    if status := subprocess.call([PROGRAMS / program, *arguments], cwd=ROOT, env=environment):
        sys.exit(status)


def install(extras):
    """Install once, and again when the project's requirements or the version of Python change."""
    made_by = HOME / f"python-{sys.version_info.major}.{sys.version_info.minor}"
    if not made_by.exists():
        venv.create(HOME, clear=True, with_pip=True, symlinks=os.name != "nt")
        made_by.touch()
    stamp, wanted = HOME / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    if not stamp.exists() or stamp.read_bytes() != wanted:
        print(f"Installing locum{extras} into {HOME.name} ...", flush=True)
        run("python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-e", f".{extras}")
        stamp.write_bytes(wanted)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    extras, commands = TASKS[sys.argv[1]]
    install(extras)
    for command in commands:
        run(*command)
