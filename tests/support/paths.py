"""Where the tests' own files are."""

import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests/data"
SUPPORT = ROOT / "tests/support"
NODE_MODULES = ROOT / "tests/node_modules"
NOTE_SERVER = [sys.executable, str(SUPPORT / "note_server.py")]
