"""Writes `errand.types` from the OpenAPI document on standard input, and `_sync` from `_async`.

With `--check` it writes nothing, and fails if a file is stale.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

from write_types import write_types

COMMAND = "npm run generate-python"
PACKAGE = Path(__file__).parent.parent / "src" / "errand"
NOT_GENERATED = {"__init__.py", "runtime.py"}

TO_BLOCKING = {
    r"\basync (?=def|for|with)|\bawait ": "",
    r"\bAsync(?=[A-Z])": "",
    r"\b_async\b": "_sync",
    r"\b__a(enter|exit)__": r"__\1__",
    r"\ba(close|closing|read|iter_bytes)\b": r"\1",
    r"\basync(contextmanager)": r"\1",
    r"\b(Generator\[\w+, None)\]": r"\1, None]",
}


def to_blocking(source: str) -> str:
    for pattern, replacement in TO_BLOCKING.items():
        source = re.sub(pattern, replacement, source)
    return source


def tidy(path: Path, source: str) -> str:
    for command in (["check", "--fix-only", "--select", "I"], ["format"]):
        source = subprocess.run(
            [Path(sys.executable).with_name("ruff"), *command, "--quiet", "--stdin-filename", path],
            input=source,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            check=True,
        ).stdout
    return source


def main() -> None:
    types = write_types(json.load(sys.stdin.buffer))
    sources = {PACKAGE / "types.py": ("the OpenAPI document", types)}
    for path in (PACKAGE / "_async").glob("*.py"):
        if path.name not in NOT_GENERATED:
            blocking = to_blocking(path.read_text("utf-8"))
            sources[PACKAGE / "_sync" / path.name] = (f"_async/{path.name}", blocking)

    for path, (origin, source) in sources.items():
        text = tidy(path, f"# `{COMMAND}` writes this file from {origin}.\n{source}")
        if "--check" not in sys.argv:
            path.write_text(text, "utf-8")
        elif not path.exists() or path.read_text("utf-8") != text:
            sys.exit(f"{path} is stale. Run `{COMMAND}`, and commit what it writes.")


main()
