"""Runs the latest release's manual on today's code: its pages, docstrings, names and signatures.

    python tools/run_released_manual.py
    python tools/run_released_manual.py --clusters     # the Dask and Spark pages too

Each must work, or be listed in `CHANGED` with words from the changelog's row for it.
"""

from __future__ import annotations

import argparse
import contextlib
import doctest
import importlib
import inspect
import io
import json
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterator
from inspect import Parameter
from pathlib import Path
from typing import Any

import numpy

import release
import rushlight

CLUSTER_PAGES = ("dask.md", "spark.md")
_BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?", re.MULTILINE | re.DOTALL)
_REPORT = "faults.json"
# Words from a row of the changelog, and the names and the blocks of pages that need its step.
_ROWS = {
    "A `Parameter` really requires gradients": """
        rushlight.nn:BatchNorm1d rushlight.nn:BatchNorm2d rushlight.nn:BatchNorm3d
        rushlight.nn:Embedding rushlight.nn:GroupNorm rushlight.nn:LayerNorm rushlight.nn:Module
        rushlight.nn:MultiheadAttention.forward rushlight.nn:PReLU rushlight.nn:RMSNorm
    """,
    "`conj`, `H`, `mH` and `adjoint` give views": "rushlight:is_conj",
    "Some errors are worded differently": """
        rushlight:Tensor.backward rushlight.autograd:grad tour.md:64
    """,
    "`Sequential.extend`": "rushlight.nn:Sequential.extend",
    "`rushlight._graph`": "adding-an-op.md:15 adding-an-op.md:53",
}
CHANGED = {name: words for words, names in _ROWS.items() for name in names.split()}


def _is_ours(thing: Any) -> bool:
    return (getattr(thing, "__module__", None) or "").startswith("rushlight")


def _public_things() -> Iterator[tuple[str, Any]]:
    found = [module.name for module in pkgutil.walk_packages(rushlight.__path__, "rushlight.")]
    for home in ["rushlight", *[name for name in found if "._" not in name]]:
        for name, thing in list(vars(importlib.import_module(home)).items()):
            if not name.startswith("_"):
                yield f"{home}:{name}", thing
                for member in dir(thing) if inspect.isclass(thing) and _is_ours(thing) else ():
                    if not member.startswith("_"):
                        part = inspect.getattr_static(thing, member)
                        yield f"{home}:{name}.{member}", getattr(part, "fget", part)


def _parameters(name: str, thing: Any) -> list[list[str]] | None:
    """Return the parameters that go by position, and those that go by name. `**` is any name."""
    is_method = "." in name.partition(":")[2]
    try:
        found = list(inspect.signature(thing).parameters.values())[is_method:]
    except (TypeError, ValueError):
        return None
    kinds = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    return [
        [each.name for each in found if each.kind <= Parameter.POSITIONAL_OR_KEYWORD],
        [each.name for each in found if each.kind in kinds]
        + ["**" for each in found if each.kind is Parameter.VAR_KEYWORD],
    ]


def survey() -> dict[str, dict[str, Any]]:
    """Describe each public name. A docstring that several share is given once."""
    described, seen = {}, set()
    for name, thing in _public_things():
        described[name] = {"text": "", "parameters": None}
        if _is_ours(thing) and (inspect.isfunction(thing) or inspect.isclass(thing)):
            text = "" if thing in seen else inspect.getdoc(thing) or ""
            described[name] = {"text": text, "parameters": _parameters(name, thing)}
            seen.add(thing)
    return described


def _fault_of_examples(text: str, name: str, scope: dict[str, Any]) -> str:
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    example.globs, report = scope, []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    runner.run(example, out=report.append, clear_globs=False)
    return "".join(report)


def _fault_of_name(name: str, text: str, parameters: list[list[str]] | None) -> str:
    try:
        thing = pkgutil.resolve_name(name)
    except (AttributeError, ImportError) as error:
        return str(error)
    if parameters and (today := _parameters(name, thing)):
        if "**" not in today[1] and (lost := sorted({*parameters[1]} - {"**", *today[1]})):
            return f"it no longer takes {lost}"
        if any(a != b and a in today[0] for a, b in zip(parameters[0], today[0], strict=False)):
            return f"it took {parameters[0]}, and now takes {today[0]}"
    return _fault_of_examples(text, name, {"rushlight": rushlight, "numpy": numpy})


def faults_in_page(page: Path) -> Iterator[tuple[str, str]]:
    """Run the blocks in order, in one namespace. One that fails does not stop the rest."""
    text, scope = page.read_text(), {"__name__": "__main__"}
    for block in _BLOCK.finditer(text):
        (code, expected), line = block.groups(), text.count("\n", 0, block.start(1)) + 1
        name, fault = f"{page.name}:{line}", ""
        try:
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                if code.startswith(">>>"):
                    fault = _fault_of_examples(code, name, scope)
                else:
                    exec(compile("\n" * (line - 1) + code, page, "exec"), scope)
        except Exception:
            fault = traceback.format_exc()
        check = doctest.OutputChecker().check_output
        if not (fault or expected is None or check(expected, printed.getvalue(), doctest.ELLIPSIS)):
            fault = f"it printed:\n{printed.getvalue()}"
        yield name, fault


def _in_new_process(page: Path) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"}
        command = [sys.executable, __file__, "--page", page]
        subprocess.run(command, cwd=folder, env=environment, check=True)
        return json.loads(Path(folder, _REPORT).read_text())


def faults(with_clusters: bool) -> dict[str, str]:
    """Return what goes wrong with each name and page, which for most is nothing."""
    with release.unpacked() as old:
        names = json.loads(release.run_on(old, __file__, "--survey"))
        pages = [
            page
            for page in [old / "README.md", *sorted(old.glob("docs/*.md"))]
            if "```python" in page.read_text() and (with_clusters or page.name not in CLUSTER_PAGES)
        ]
        blocks = {name: fault for page in pages for name, fault in _in_new_process(page).items()}
    examples = sum(">>>" in each["text"] for each in names.values())
    print(f"{len(names):,} names, {examples:,} examples, {len(blocks)} blocks of pages")
    return blocks | {name: _fault_of_name(name, **each) for name, each in names.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--clusters", action="store_true", help="run the Dask and Spark pages too")
    parser.add_argument("--survey", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--page", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.page:
        Path(_REPORT).write_text(json.dumps(dict(faults_in_page(options.page))))
        return 0
    if options.survey:
        print(json.dumps(survey()))
        return 0
    changelog, wrong = (release.ROOT / "CHANGELOG.md").read_text(), 0
    for name, fault in faults(options.clusters).items():
        if name in CHANGED and not fault:
            fault = "it works, so take it out of CHANGED"
        elif name in CHANGED:
            fault = "" if CHANGED[name] in changelog else f"the changelog lacks {CHANGED[name]!r}"
        if fault:
            print(f"{name}: {fault}")
            wrong += 1
    print(f"{len(CHANGED)} listed as changed, {wrong} wrong")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
