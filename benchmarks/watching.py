"""Time, and memory other than mapped files, of a command's jobs. Linux only."""

import re
import subprocess
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil


def watch(command: list[str], folder: Path) -> tuple[float, dict[str, float]]:
    """Seconds, and the peak anonymous memory in GB of any one process, by rule."""
    peaks: dict[str, float] = defaultdict(float)
    start = time.perf_counter()
    with (folder / "output.log").open("w") as log:
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.Error, OSError):
                for job in [process, *process.children(recursive=True)]:
                    rule = re.search(r"/logs/(\w+)/", " ".join(f.path for f in job.open_files()))
                    own = re.search(
                        r"RssAnon:\s+(\d+)", Path(f"/proc/{job.pid}/status").read_text()
                    )
                    name = rule[1] if rule else "main"
                    peaks[name] = max(peaks[name], int(own[1]) * 1024 / 1e9 if own else 0)
            time.sleep(0.1)
    if process.returncode:
        raise RuntimeError((folder / "output.log").read_text())
    return time.perf_counter() - start, dict(peaks)
