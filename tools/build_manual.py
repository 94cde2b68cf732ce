"""Builds the manual's site in build/manual, and fails on a broken link or anchor.

The pages in docs/ are plain Markdown, so that they read well on a git host too. What only the site
needs is added to a copy: the API reference, the sidebar, which follows the headings and links of
docs/index.md, and a page for each file outside docs/ that is linked to.
"""

import argparse
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from sphinx.cmd.build import build_main

import api_reference

ROOT = Path(__file__).parents[1]
LINK = re.compile(r"(?<=\]\()(?![a-z]+:|#)([^)#\s]+)")
CODE = re.compile(r"(^```.*?^```|`[^`\n]*`)", re.MULTILINE | re.DOTALL)


class Copy:
    """The pages, as Sphinx reads them."""

    def __init__(self, docs, folder):
        self.docs, self.folder, self.places = docs, folder, {}
        for path in sorted(docs.glob("*.md")):
            self.add(path)

    def add(self, path):
        """Copy a file, and all that it links to, and return its new name."""
        if path in self.places:
            return self.places[path]
        name = os.path.relpath(path, self.docs).replace("../", "").replace("/", "-")
        is_image = path.suffix in (".png", ".svg", ".jpg")
        name = self.places[path] = name if is_image or path.suffix == ".md" else f"{name}.md"
        if is_image:
            shutil.copy(path, self.folder / name)
            return name
        text = path.read_text()
        if path.suffix == ".md":
            text = self.relinked(text, path.parent)
        else:
            language = "python" if path.suffix == ".py" else "text"
            title = os.path.relpath(path, self.docs.parent)
            text = f"---\norphan: true\n---\n# {title}\n\n`````{language}\n{text}`````\n"
        (self.folder / name).write_text(text)
        return name

    def relinked(self, text, origin):
        def relink(link):
            target = (origin / link[0]).resolve()
            return self.add(target) if target.is_file() else link[0]  # Sphinx reports the rest.

        pieces = CODE.split(text)
        pieces[::2] = [LINK.sub(relink, piece) for piece in pieces[::2]]
        return "".join(pieces)


def toctree(caption, entries):
    return f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n" + "\n".join(entries) + "\n```\n"


def sidebar(index):
    """Return a group for each section of the index that has a table of pages."""
    groups = ""
    for section in index.split("\n## ")[1:]:
        rows = re.findall(r"^\| \[([^]]+)\]\(([^)#]+)\.md\)", section, re.MULTILINE)
        if rows:
            groups += toctree(section.partition("\n")[0], [f"{t} <{name}>" for t, name in rows])
    return groups


def build(docs, site, reference):
    """Return 0 if the site was built with no warning."""
    with tempfile.TemporaryDirectory() as temporary:
        source = Path(temporary, "docs")
        (source / "api").mkdir(parents=True)
        Copy(docs.resolve(), source)
        index = (source / "index.md").read_text()
        index += sidebar(index)
        for caption, pages in reference.items():
            index += toctree(caption, [f"api/{name}" for name in pages])
            for name, text in pages.items():
                (source / "api" / f"{name}.rst").write_text(text)
        (source / "index.md").write_text(index)
        shutil.rmtree(site, ignore_errors=True)
        options = ["--quiet", "--fail-on-warning", "--conf-dir", ROOT / "tools/manual"]
        options += ["--doctree-dir", Path(temporary, "doctrees")]
        return build_main([*map(str, options), str(source), str(site)])


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    site = ROOT / "build/manual"
    if build(ROOT / "docs", site, api_reference.pages()):
        sys.exit("The manual has the faults above.")
    print(f"Open {(site / 'index.html').as_uri()}")
