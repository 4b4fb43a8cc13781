"""Save the top of a report as a picture: screenshot.py report.html picture.png. Needs Chromium."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

WINDOW = "1040,1135"  # down to the end of what fusing bought
COLOURS = 64  # enough for text, in a far smaller file

page, picture = (Path(name).resolve() for name in sys.argv[1:])
flags = ["headless", "hide-scrollbars", f"window-size={WINDOW}"]
flags += [
    "no-first-run",
    "disable-background-networking",
    "disable-component-update",
    "disable-sync",
]
if hasattr(os, "geteuid") and os.geteuid() == 0:
    flags.append("no-sandbox")  # Chromium does not start as root without it.
with tempfile.TemporaryDirectory() as profile:
    flags += [f"user-data-dir={profile}", f"screenshot={picture}"]
    command = ["chromium", *(f"--{flag}" for flag in flags), page.as_uri()]
    subprocess.run(command, check=True, capture_output=True)
Image.open(picture).convert("RGB").quantize(COLOURS).save(picture, optimize=True)
