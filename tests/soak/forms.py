"""Rewrites an expression to reach the same op in another way."""

import ast

import torch

import rushlight

_NAMESPACES = ("lib", "lib.linalg", "lib.fft", "lib.special")
# In PyTorch, these give other numbers with `out=` than without.
_FAULTY = ("fftfreq", "ihfftn")


def _both_have(name, *, as_method):
    owners = (rushlight.Tensor, torch.Tensor) if as_method else (rushlight, torch)
    return all(callable(getattr(owner, name, None)) for owner in owners)


def _parts(node):
    """Return a call's namespace, name and arguments as a function's, or None if it is no op."""
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
        return None
    owner, name = ast.unparse(node.func.value), node.func.attr
    arguments = [ast.unparse(each) for each in (*node.args, *node.keywords)]
    if owner == "F" or name in _FAULTY or any(each.startswith("*") for each in arguments):
        return None
    return (owner, name, arguments) if owner in _NAMESPACES else ("lib", name, [owner, *arguments])


def _spellings(namespace, name, arguments):
    first, *rest = arguments
    if namespace != "lib" or _both_have(name, as_method=False):
        call = f"{namespace}.{name}({', '.join(arguments)}"
        yield f"{call})"
        yield f"{call}, out=gapped({call})))"
    if namespace == "lib" and _both_have(f"{name}_", as_method=True):
        yield f"spare({first}).{name}_({', '.join(rest)})"
    if namespace == "lib" and _both_have(f"{name}_", as_method=False):
        yield f"lib.{name}_({', '.join([f'spare({first})', *rest])})"


def respelt(text, random):
    """Make one of the calls a function, or give it `out=`, or do it in place on a copy."""
    if "is_ours" in text or "out=" in text:
        return text
    ways = [
        f"{text[: node.col_offset]}{spelling}{text[node.end_col_offset :]}"
        for node in ast.walk(ast.parse(text))
        if (parts := _parts(node))
        for spelling in _spellings(*parts)
    ]
    return random.choice(ways or [text])


def redirected(text, target):
    """Write the outermost call's result to `target`, or with none, over its first argument."""
    parts = _parts(ast.parse(text, mode="eval").body)
    if parts is None or "out=" in text or "is_ours" in text:
        return None
    namespace, name, arguments = parts
    copies = [each if "=" in each else f"copied({each})" for each in arguments]
    if target and (namespace != "lib" or _both_have(name, as_method=False)):
        return f"{namespace}.{name}({', '.join(copies)}, out=fitting(writable({target}), {text}))"
    if namespace == "lib" and arguments[0].isalnum() and _both_have(f"{name}_", as_method=True):
        return f"writable({arguments[0]}).{name}_({', '.join(copies[1:])})"
    return None


def replayed(text, name):
    return f"replayed(lambda {name}: {text}, {name})"


def pulled(text, name):
    return f"pulled(lambda {name}: {text}, {name})"
