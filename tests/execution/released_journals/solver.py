"""The solver of the command journals here. It lists each call in `calls.txt`, and waits while `hold` exists."""

import sys
import time
from pathlib import Path

here = Path(__file__).parent
gap = float(Path("case.inp").read_text().split()[1])
with (here / "calls.txt").open("a") as calls:
    print(sys.argv[1], file=calls)
while int(sys.argv[1]) >= 4 and (here / "hold").exists():
    time.sleep(0.05)
Path("result.txt").write_text(f"leak = {gap**2!r}\n")
