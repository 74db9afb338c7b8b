"""A large library is imported once for all processes, unless that would give one of them another's values."""

import pytest

from tests.parallel.scripts.training import check

pytestmark = pytest.mark.slow
RANK = "import os\nVALUE = int(os.environ.get('RANK', 0))"
CACHED = "import functools, os\n@functools.cache\ndef rank(): return int(os.environ.get('RANK', 0))"
BY_RANK = {  # the text of the library, and of the other files
    "directly": (RANK, {}),
    "in a plain folder": (
        "from large.folder.inner import VALUE",
        {"site-packages/large/folder/inner": RANK},
    ),
    "from a copy": ("import os\nVALUE = int(dict(os.environ).get('RANK', 0))", {}),
    "through another library": (
        "from middle import VALUE",
        {"site-packages/middle": "from bottom import VALUE", "site-packages/bottom": RANK},
    ),
    "through a cache": ("import memo\nVALUE = memo.rank()", {"site-packages/memo": CACHED}),
    "through an import that fails without it": (
        "try:\n    from strict import VALUE\nexcept KeyError:\n    VALUE = 0",
        {"site-packages/strict": "import os\nVALUE = int(os.environ['RANK'])"},
    ),
    "through a module that the script's folder hides": (
        "from data import VALUE",
        {"site-packages/data": "VALUE = 0", "job/data": RANK},
    ),
}


@pytest.fixture
def verdicts(tmp_path, monkeypatch):
    def verdicts(text, others):
        parts = {f"site-packages/large/part{number}": "" for number in range(50)}
        for name, source in {**parts, "site-packages/large/__init__": text, "job/empty": "", **others}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path / "site-packages")
        imports = "import large\nfrom large import VALUE"
        results = check(tmp_path / "job", "--against --one", setup=imports, after="model[0].bias.data += VALUE")
        return {name: result.verdict for name, result in results.items()}

    return verdicts


@pytest.mark.parametrize("way", BY_RANK)
def test_a_library_that_reads_its_rank_is_imported_by_each_rank(verdicts, way):
    assert verdicts(*BY_RANK[way])["replicas-agree"] == "refuted"


@pytest.mark.parametrize("value", ["len(sys.argv[1:])", "len(sys.argv)"])
def test_a_library_that_reads_the_arguments_is_imported_again_for_the_reference(verdicts, value):
    assert verdicts(f"import sys\nVALUE = {value}", {})["equals-reference"] == "refuted"


def test_a_library_that_reads_neither_changes_no_verdict(verdicts):
    assert set(verdicts("VALUE = 1", {}).values()) == {"proved"}
