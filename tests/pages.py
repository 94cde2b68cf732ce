"""Runs the code in a page of the manual: `python tests/pages.py docs/tour.md`.

Its `python` blocks run in order, in one namespace. In a block of `>>>` lines, and where a `text`
block follows directly, the output is checked too, with `...` matching anything.
"""

import contextlib
import doctest
import io
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
CLUSTER_PAGES = [ROOT / "docs/dask.md", ROOT / "docs/spark.md"]
BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?", re.MULTILINE | re.DOTALL)


def run_page(page, folder):
    """Run a page in a new process, as a reader would, with `folder` as its working folder."""
    command = [sys.executable, __file__, str(page)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


def run_blocks(page):
    text, scope = page.read_text(), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        (code, expected), line = block.groups(), text.count("\n", 0, block.start(1))
        if code.startswith(">>>"):
            example = doctest.DocTestParser().get_doctest(code, {}, page.name, str(page), line)
            example.globs = scope
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert not runner.run(example, clear_globs=False).failed
            continue
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile("\n" * line + code, page, "exec"), scope)
        if expected is not None:
            output = printed.getvalue()
            is_right = doctest.OutputChecker().check_output(expected, output, doctest.ELLIPSIS)
            assert is_right, f"{page}:{line + 1} printed:\n{output}"


if __name__ == "__main__":
    run_blocks(Path(sys.argv[1]))
