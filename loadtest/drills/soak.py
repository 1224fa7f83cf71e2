"""Locust's readers and editor for a long time, while the worker's memory is watched."""

import subprocess
import sys
import time
from pathlib import Path

import orjson

from loadtest.drills.site import Findings, Site

SAMPLES, GROWTH_LIMIT = 30, 0.05


def soak(site: Site, seconds: float = 1800, users: int = 25) -> Findings:
    """The first sixth is the warm-up, in which the caches fill."""
    locustfile, report = Path(__file__).parents[1] / "locustfile.py", site.folder / "locust.json"
    with site.redis(), site.service(core=None) as server, report.open("wb") as out:
        flags = f"--headless -u {users} -r {users} -t {seconds:.0f} --json --only-summary".split()
        flags += ["--stop-timeout", "60"]  # or a request that hangs at the end would not count
        command = [sys.executable, "-m", "locust", "-f", str(locustfile), "-H", server.url, *flags]
        with subprocess.Popen(command, stdout=out, stderr=subprocess.DEVNULL) as locust:
            try:
                memory = []
                for _ in range(SAMPLES):
                    time.sleep(seconds / SAMPLES)
                    memory.append(server.mebibytes())
                locust.wait(120)
            finally:
                locust.kill()
    routes = orjson.loads(report.read_bytes())
    warm = memory[SAMPLES // 6 - 1]
    growth = max(memory[SAMPLES // 6 :]) / warm - 1
    return {
        "requests": {f"{r['method']} {r['name']}": r["num_requests"] for r in routes},
        "mib": memory,
        "growth_percent": round(100 * growth, 2),
        "kept": {
            "no request fails": bool(routes) and not any(r["num_failures"] for r in routes),
            "memory grows by under 5%": growth < GROWTH_LIMIT,
        },
    }
