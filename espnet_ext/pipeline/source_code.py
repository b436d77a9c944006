"""A fingerprint of a module's code, found without importing it."""

import ast
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from espnet_ext.errors import UserError
from espnet_ext.pipeline.fingerprint import content, fingerprint


def _find(name: str) -> ModuleSpec | None:
    parent = name.rpartition(".")[0]
    if not parent:
        return find_spec(name)
    places = (spec := _find(parent)) and spec.submodule_search_locations
    return PathFinder.find_spec(name, list(places)) if places else None


def _imports(tree: ast.Module, package: str | None) -> Iterator[str]:
    """``from a import b`` gives both a and a.b, since b may be a module."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{each.name}" for each in node.names))


def code_digest(module: str, is_library: Callable[[str], bool]) -> str:
    """With all that it imports, but for the top-level packages that are libraries. Comments and layout do not count."""
    digests: dict[str, str | None] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if name in digests or top in sys.stdlib_module_names or is_library(top):
            continue
        digests[name] = None
        if not ((spec := _find(name)) and spec.origin and (path := Path(spec.origin)).is_file()):
            continue
        if path.suffix != ".py":
            digests[name] = content(path)
            continue
        try:
            tree = ast.parse(path.read_bytes(), path)
        except SyntaxError as error:
            raise UserError(f"{path}, line {error.lineno}: {error.msg}.") from None
        digests[name] = fingerprint(ast.dump(tree))
        waiting += _imports(tree, spec.parent)
    return fingerprint({name: digest for name, digest in digests.items() if digest})
