"""pyproject.toml, the lock and the page of licences agree."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
LOCK = (ROOT / "tools/requirements.lock").read_text()
LOCKED = re.findall(r"^([\w.-]+)==(\S+)", LOCK, re.MULTILINE)


def names_with_terms(section):
    """The names in backticks in the first column of one section of the licences page."""
    page = (ROOT / "docs/licences.md").read_text(encoding="utf-8")
    rows = page.split(f"\n## {section}\n")[1].split("\n## ")[0].splitlines()
    return {name for row in rows if row.startswith("|") for name in re.findall("`(.+?)`", row.split("|")[1])}


def test_the_lock_meets_every_requirement():
    for line in PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dev"]:
        wanted = Requirement(line)
        versions = [version for name, version in LOCKED if name == canonicalize_name(wanted.name)]
        assert versions and all(version in wanted.specifier for version in versions), f"{line}: run tools/lock.sh"


def test_only_what_an_extra_asks_for_is_left_out_of_a_users_install():
    marks = dict(re.findall(r"^([\w.-]+)==.*# (\w+)$", LOCK, re.MULTILINE))
    extras = PROJECT["optional-dependencies"]
    for_users = [*PROJECT["dependencies"], "pip"]
    for_developers = [line for line in extras["dev"] if line != "pip"]
    for lines, allowed in (
        (for_users, {None}),
        (extras["tts"], {"tts"}),
        (for_developers, {"tts", "dev"}),
    ):
        assert {marks.get(canonicalize_name(Requirement(line).name)) for line in lines} == allowed, "run tools/lock.sh"


def test_every_library_that_the_package_imports_is_declared():
    modules = set()
    for file in (ROOT / "espnet_ext").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules.update(each.name.partition(".")[0] for each in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    lines = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["tts"]
    declared, providers = {canonicalize_name(Requirement(line).name) for line in lines}, packages_distributions()
    libraries = modules - sys.stdlib_module_names - {"espnet_ext"}
    assert {"torch", "yaml", "typeguard"} <= libraries
    packages = {
        module: {canonicalize_name(name).removesuffix("-headless") for name in providers.get(module, ())}
        for module in libraries
    }
    assert {module for module in libraries if not packages[module] & declared} == set()


def test_every_dependency_has_a_lower_bound():
    bounds = {line: {each.operator for each in Requirement(line).specifier} for line in PROJECT["dependencies"]}
    assert [line for line, operators in bounds.items() if not operators & {">=", "=="}] == []


def test_the_lock_holds_only_released_versions_and_one_opencv():
    assert len(LOCKED) == len(LOCK.splitlines())
    assert [name for name, version in LOCKED if Version(version).is_prerelease] == []
    assert [name for name, _ in LOCKED if name.startswith("opencv")] == ["opencv-contrib-python"]


def test_every_direct_dependency_has_its_terms_listed():
    assert {Requirement(line).name for line in PROJECT["dependencies"]} <= names_with_terms("Libraries")


def test_every_recipes_corpus_has_its_terms_listed():
    corpora = {folder.name for folder in (ROOT / "egs2").iterdir() if folder.is_dir()} - {"TEMPLATE"}
    assert corpora <= names_with_terms("Corpora")
