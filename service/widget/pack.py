"""Write `packed.js` from the widget's sources. This needs Node, which serving does not."""

import hashlib
import json
import subprocess

from service.widget import PACKED

ESBUILD = "esbuild@0.28.2", "--minify", "--charset=utf8"
TERSER = "terser@5.51.4", "--module", "--ecma=2020", "--compress", "passes=3", "--mangle"


def banner() -> str:
    """The first line, by which a test tells that the sources have not changed since."""
    sources = sorted({*PACKED.parent.glob("*.js"), *PACKED.parent.glob("*.css")} - {PACKED})
    text = "".join(source.read_text("utf-8") for source in sources)
    return f"// make widget {hashlib.sha256(text.encode()).hexdigest()[:12]}\n"


def _npx(*command: str, given: str = "") -> str:
    run = ["npx", "--yes", *command]
    return subprocess.check_output(run, input=given, cwd=PACKED.parent, encoding="utf-8")


if __name__ == "__main__":
    style = f"--define:RAIL_CSS={json.dumps(_npx(*ESBUILD, 'rail.css').strip())}"
    joined = _npx(*ESBUILD, "widget.js", "--bundle", "--format=esm", style)
    PACKED.write_text(banner() + _npx(*TERSER, given=joined), "utf-8")
