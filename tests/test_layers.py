"""Imports run one way, only the solver package sees a solver, and a green check loads nothing heavy."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from os.path import commonprefix
from pathlib import Path

import pytest

import dpverify

PACKAGE = Path(__file__).parents[1] / "dpverify"

# Each may import those on earlier lines, and no others. docs/architecture.md says what each does.
LAYERS = [
    "base",
    "ir",
    "solver",
    "listings loading",
    "layouts parallel",
    "proofs project",
    "api",
    "report __init__",
    "cli",
    "__main__ pytest_plugin",
]
STEP = ("model", "properties", "smt", "exec")  # the built-in step, which is a part of the listings' front end
LEVEL = {name: level for level, line in enumerate(LAYERS) for name in line.split()}


def part_of(top):
    return "listings" if top in STEP else top


def imports(path):
    """Every import at any depth, as the longest dotted name that it could mean."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}: a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): set(imports(path)) for path in PACKAGE.rglob("*.py")
}


def test_imports_run_one_way():
    upward = [
        (module, name)
        for module, names in MODULES.items()
        for name in names
        if name.startswith("dpverify.") and name != "dpverify.__version__"
        if (own := part_of(module.split(".")[0])) != (other := part_of(name.split(".")[1]))
        if LEVEL[other] >= LEVEL[own]
    ]
    assert not upward


def test_no_modules_import_each_other():
    def module_of(name):
        parts = name.split(".")[1:]
        return next((m for n in (len(parts), len(parts) - 1) if (m := ".".join(parts[:n])) in MODULES), None)

    graph = {m: {module_of(n) for n in names if n.startswith("dpverify.")} - {None} for m, names in MODULES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_no_two_folders_import_each_other():
    """At each depth, the folders and modules that share a parent form no cycle."""
    graph = {}
    for module, names in MODULES.items():
        own = module.removesuffix(".__init__").split(".")
        for other in (name.split(".")[1:] for name in names if name.startswith("dpverify.")):
            depth = len(commonprefix([own, other]))
            if module != "__init__" and own[0] not in STEP and depth < min(len(own), len(other)):
                graph.setdefault(".".join(own[: depth + 1]), set()).add(".".join(other[: depth + 1]))
    assert "layouts.interpreter" in graph["layouts.kinds"]
    TopologicalSorter(graph).prepare()  # raises CycleError, which names the cycle


def test_no_module_shadows_a_public_name():
    """Importing dpverify.check would turn dv.check into that module."""
    tops = {module.split(".")[0] for module in MODULES}
    assert "api" in tops and not tops & set(dpverify.__all__)


def test_only_the_solver_package_sees_a_solver():
    for module, names in MODULES.items():
        solvers = {name for name in names if name.split(".")[0] in ("z3", "cvc5") or ".solver.z3lib" in name}
        assert module.startswith("solver.") or not solvers, module


def test_the_executor_shares_nothing_with_the_prover():
    for module, names in MODULES.items():
        if module.startswith(("exec", "ir.vector", "listings.training")):
            assert not [name for name in names if name.startswith(("dpverify.solver", "dpverify.ir.claims"))], module


@pytest.mark.slow
def test_a_green_check_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "dpverify", "check"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}  # the workers' imports too
    assert run.returncode == 0 and "dpverify.smt" in loaded
    assert not loaded & {"numpy", "z3", "hypothesis", "rich", "jinja2", "pytest"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "status"),
    [
        ("tests/listings", 0),
        ("examples/blocks.py", 1),
        ("examples/trust_ratio.py", 1),
    ],
    ids=["listings", "a partition", "an optimizer"],
)
def test_torch_is_not_imported_unless_the_target_imports_it(tmp_path, target, status):
    """A stand-in for torch leaves a mark, whichever process imports it."""
    (tmp_path / "torch.py").write_text("open(__file__ + '.imported', 'w').close()")
    check = [sys.executable, "-m", "dpverify", "check", PACKAGE.parent / target]
    assert subprocess.run(check, cwd=tmp_path, capture_output=True).returncode == status
    assert not (tmp_path / "torch.py.imported").exists()
