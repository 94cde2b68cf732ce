"""Writes the API reference, as reStructuredText, from the docstrings of the public names."""

import importlib
import inspect
import pkgutil
import re
import textwrap
from collections import defaultdict

import rushlight

# Top-level functions and methods share a page by family, which is the package that defines them.
FAMILIES = {
    "creation": "Making tensors",
    "random": "Random numbers",
    "conversion": "Conversion",
    "elementwise": "Elementwise ops",
    "reductions": "Reductions and sorting",
    "shaping": "Shapes and views",
    "indexing": "Indexing",
    "linalg": "Products and solvers",
    "nn": "Neural-network ops",
    "signal": "Signals",
    "quantized": "Quantized tensors",
    "_files": "Saving and loading",
    "exchange": "Exchange",
    "storage": "Storage",
    "controls": "Controls",
    "profiling": "Controls",
    "capturing": "Controls",
    "printing": "Controls",
    "_stand_in": "Standing in for PyTorch",
}
OTHERS = "Attributes and types"
# The other modules are small, or there so that PyTorch programs run, and share a page.
MODULES = "linalg fft special nn nn.functional nn.init cuda interop serialization testing"
MODULES += " autograd func optim optim.lr_scheduler nn.utils utils.data multiprocessing"
STANDARD = "array_api array_api.linalg array_api.fft"


def public_members(holder):
    names = (name for name in dir(holder) if not name.startswith("_"))
    find = getattr if inspect.ismodule(holder) else inspect.getattr_static  # Some load on demand.
    members = {name: find(holder, name) for name in names}
    return {name: thing for name, thing in members.items() if not inspect.ismodule(thing)}


def is_function(thing):
    return inspect.isfunction(thing) or type(thing) is type(rushlight.add)  # It may be compiled.


def function_of(thing):
    return getattr(thing, "fget", thing) if isinstance(thing, property) else thing


def is_documented(thing):
    is_ours = (getattr(function_of(thing), "__module__", None) or "").startswith("rushlight")
    return is_ours and (inspect.isclass(thing) or is_function(function_of(thing)))


def prose(text):
    """Return a paragraph with its `code` marked, and nothing else taken for markup."""
    pieces = " ".join(text.split()).split("`")
    pieces[::2] = [re.sub(r"([\\*|_])", r"\\\1", piece) for piece in pieces[::2]]
    # An escaped space, which shows as nothing, lets code touch the word beside it.
    pieces[1::2] = [f"\\ ``{piece}``\\ " for piece in pieces[1::2]]
    return "".join(pieces).removesuffix("\\ ")


def body(thing):
    paragraphs = []
    for text in (inspect.getdoc(thing) or "").split("\n\n"):
        if text.startswith((">>>", " ")) or (paragraphs and paragraphs[-1].startswith(".. code")):
            code = textwrap.indent(re.sub(r" *# doctest:.*", "", text), "   ")
            paragraphs.append(f".. code-block:: pycon\n\n{code}")
        elif text.startswith("- "):
            paragraphs += [f"- {prose(item)}" for item in re.split(r"(?m)^- ", text)[1:]]
        else:
            paragraphs.append(prose(text))
    return "\n\n".join(paragraphs)


def signature(thing, is_method):
    """Return the parameters, without the annotations, most of which name private aliases."""
    if isinstance(thing, property):
        return ""
    try:
        parameters = list(inspect.signature(thing).parameters.values())[is_method:]
    except ValueError:  # A class that is built in at bottom.
        return ""
    bare = [each.replace(annotation=each.empty) for each in parameters]
    return re.sub(r"=<[^>]*>+", "=...", str(inspect.Signature(bare)))


def entry(names, thing, module, is_member=False):
    """Return one description, under each of a thing's names."""
    is_method = is_member or "." in names[0]
    kind = "class" if inspect.isclass(thing) else "method" if is_method else "function"
    blocks = [body(thing)]
    if inspect.isclass(thing) and thing is not rushlight.Tensor:
        members = own_members(thing).items()
        blocks += [entry([name], each, module, is_member=True) for name, each in members]
    lines = [names[0] + signature(thing, is_method), *names[1:], f":module: {module}", "", ""]
    text = textwrap.indent("\n".join(lines) + "\n\n".join(blocks), "   ").lstrip()
    return f".. py:{'attribute' if isinstance(thing, property) else kind}:: {text}"


def family_of(thing):
    if inspect.isclass(thing):
        thing = next(filter(is_function, vars(thing).values()), thing)
    # Its `__module__` may be the public one.
    scope = getattr(inspect.unwrap(function_of(thing)), "__globals__", {})
    path = scope.get("__name__", "").split(".")[1:3]
    return next((FAMILIES[each] for each in path if each in FAMILIES), OTHERS)


def own_members(cls):
    """Return a class's methods, less those that a public base class documents."""
    bases = [base for base in (rushlight.Tensor, rushlight.nn.Module) if base is not cls]
    inherited = {name for base in bases if issubclass(cls, base) for name in dir(base)}
    members = public_members(cls).items()
    return {name: each for name, each in members if name not in inherited and is_documented(each)}


def entries(members, module):
    """Return the descriptions of some members. An in-place form goes with its plain one."""
    names = defaultdict(list)
    for name, thing in members.items():
        if is_documented(thing):
            names[thing].append(name)
    by_name = {thing.__name__: thing for thing in names if is_function(thing)}
    for thing in list(names):
        plain = re.fullmatch(r"Do `(\w+)` in place.*", thing.__doc__ or "")
        if plain and plain[1] in by_name:
            names[by_name[plain[1]]] += names.pop(thing)
    for thing, own in names.items():  # Its own name leads, then its aliases.
        own.sort(key=lambda name: name.rpartition(".")[2] != getattr(thing, "__name__", ""))
    ordered = sorted(names, key=lambda thing: names[thing][0].rpartition(".")[2].lower())
    ordered.sort(key=lambda thing: thing is not rushlight.Tensor)
    blocks = [entry(names[thing], thing, module) for thing in ordered]
    if others := [f"``{name}``" for name, thing in members.items() if not is_documented(thing)]:
        blocks.append(f".. rubric:: Constants and other names\n\n{', '.join(others)}")
    return blocks


def heading(title, underline="="):
    return f"{title}\n{underline * len(title)}"


def module_section(name, underline):
    module = importlib.import_module(name)
    return [heading(name, underline), body(module), *entries(public_members(module), name)]


def pages():
    """Return the text of each page by name, under the caption of its group."""
    methods = {f"Tensor.{name}": each for name, each in public_members(rushlight.Tensor).items()}
    families = {title: {} for title in [OTHERS, *FAMILIES.values()]}
    for name, thing in (public_members(rushlight) | methods).items():
        families[OTHERS if thing is rushlight.Tensor else family_of(thing)][name] = thing
    by_family = {
        title.lower().replace(" ", "-"): [heading(title), *entries(members, "rushlight")]
        for title, members in families.items()
        if members
    }
    main = [f"rushlight.{name}" for name in f"{MODULES} {STANDARD}".split()]
    by_module = {name: module_section(name, "=") for name in main}
    found = [each.name for each in pkgutil.walk_packages(rushlight.__path__, "rushlight.")]
    rest = [name for name in found if "._" not in name and name not in main]
    sections = (block for name in rest for block in module_section(name, "-"))
    by_module["other-modules"] = [heading("Other modules"), *sections]
    return {
        caption: {name: "\n\n".join(blocks) + "\n" for name, blocks in group.items()}
        for caption, group in [
            ("API: functions and methods", by_family),
            ("API: modules", by_module),
        ]
    }
