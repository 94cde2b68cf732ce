"""The manual's code runs, and its site is checked. tests/clusters/ runs the cluster pages."""

import re

import pytest

import api_reference
import build_manual
import rushlight
from pages import BLOCK, CLUSTER_PAGES, ROOT, run_page
from support import run_python

PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if page not in CLUSTER_PAGES and BLOCK.search(page.read_text())
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path):
    run_page(page, tmp_path)


@pytest.mark.parametrize(
    "blocks",
    [
        "```python\n1 / 0\n```\n",
        "```python\n>>> 1 + 1\n3\n```\n",
        "```python\nprint(1 + 1)\n```\n\n```text\n3\n```\n",
    ],
)
def test_a_wrong_page_fails(blocks, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(blocks)
    with pytest.raises(AssertionError, match=r"page\.md"):
        run_page(page, tmp_path)


@pytest.mark.parametrize(
    ("link", "is_sound"),
    [
        ("[a](other.md#a-heading) [b](#manual) [c](../script.py) `[d](x.md)`", True),
        ("[a](absent.md)", False),
        ("[a](other.md#absent)", False),
        ("[a](#absent)", False),
        ("[a](../absent.py)", False),
        ("![a](absent.png)", False),
    ],
)
def test_the_site_fails_on_a_broken_link(link, is_sound, tmp_path):
    docs = tmp_path / "docs"
    docs.mkdir()
    table = "| Page |\n| --- |\n| [Other](other.md) |"
    (docs / "index.md").write_text(f"# Manual\n\n{link}\n\n## Pages\n\n{table}\n")
    (docs / "other.md").write_text("# Other\n\n## A heading\n\nMarmalade.\n")
    (tmp_path / "script.py").write_text("pass\n")
    assert (build_manual.build(docs, tmp_path / "site", {}) == 0) == is_sound
    if is_sound:
        assert "marmalad" in (tmp_path / "site/searchindex.js").read_text()


def test_the_missing_names_are_current():
    """It needs a new process, since importing more of PyTorch adds names to its modules."""
    source = "import missing_names as names; assert names.page() == names.PAGE.read_text()"
    done = run_python(f"import sys; sys.path.append({str(ROOT / 'tools')!r}); {source}")
    assert done.returncode == 0, f"run tools/missing_names.py\n{done.stderr}"


def test_the_reference_has_every_function_and_method():
    pages = api_reference.pages()["API: functions and methods"].values()
    described = re.findall(r"(?:^\.\. py:\w+:: |^   )([\w.]+)", "".join(pages), re.MULTILINE)
    for prefix, holder in [("", rushlight), ("Tensor.", rushlight.Tensor)]:
        members = api_reference.public_members(holder)
        names = {prefix + name for name in members if api_reference.is_documented(members[name])}
        assert len(names) > 400 and names <= set(described)
