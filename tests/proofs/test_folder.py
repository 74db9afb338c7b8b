"""Writing a folder of proofs, and solving its files."""

import pytest

from dpverify.base.errors import InputError
from dpverify.base.queries import Query
from dpverify.base.suite import Options
from dpverify.ir import functions
from dpverify.parallel.algebra import polynomials
from dpverify.proofs import arithmetic, folder, reals
from dpverify.proofs.document import Document, by_file, queries_in
from dpverify.solver.lemmas import LEMMAS
from dpverify.solver.smtlib import symbol


@pytest.fixture(params=[False, True], ids=["z3", "cvc5"])
def use_cvc5(request):
    return request.param and bool(pytest.importorskip("cvc5"))


def texts(*documents):
    return {name: document.text for name, document in by_file(documents).items()}


def test_export_removes_only_its_own_old_files(tmp_path):
    (tmp_path / "theirs.smt2").write_text("(check-sat)")
    folder.write(str(tmp_path), texts(Document("a/old", "a claim", [])))
    folder.write(str(tmp_path), texts(Document("a/new", "a claim", [])))
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.new.smt2", "theirs.smt2"]


@pytest.mark.parametrize("name", ["index.md", "manifest.json"])
def test_export_does_not_replace_the_users_own_file(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="will not replace it"):
        folder.write(str(tmp_path), {name: ""})


def test_any_subjects_get_files_of_their_own():
    names = ["f/covered", "F/covered", "../f#2/covered", "é/covered", "ü/covered"]
    assert list(texts(*(Document(name, "", []) for name in names))) == [
        "f.covered.smt2",
        "F.covered.2.smt2",
        "...f_2.covered.smt2",
        "_.covered.smt2",
        "_.covered.2.smt2",
    ]


def test_the_users_text_stays_a_comment():
    text = Document("f\n(assert false)", "a\r(assert false)", [], ["b\n(push 1)\n(assert false)"]).text
    assert [line for line in text.splitlines() if not line.startswith(";")] == ["(set-logic ALL)"]


@pytest.mark.parametrize(
    ("script", "opposite"),
    [("(declare-const x Int)(assert (> x 0))\n", True), ("(assert nonsense)(assert false)\n", False)],
    ids=["satisfiable", "unreadable"],
)
def test_a_query_that_is_not_unsat_is_reported(use_cvc5, script, opposite):
    files = texts(Document("a/b", "a false claim", [Query("no", script)]))
    assert [(doubt.file, doubt.opposite) for doubt in folder.solve(files, Options(), use_cvc5)] == [
        ("a.b.smt2", opposite)
    ]


def test_every_lemma_is_proved(use_cvc5):
    files = texts(*arithmetic.documents(), *reals.documents())
    assert set(LEMMAS) <= {query.says for document in arithmetic.documents() for query in document.queries}
    assert all(map(queries_in, files.values()))
    assert list(folder.solve(files, Options(), use_cvc5)) == []


def test_a_false_lemma_is_not_proved(monkeypatch):
    monkeypatch.setitem(LEMMAS, "quotient-of-sum", lambda a, d, b: (a + d) // b <= a // b + d // b)
    doubts = folder.solve(texts(arithmetic.documents()[0]), Options(), use_cvc5=False)
    assert [doubt.opposite for doubt in doubts] == [True]


def test_each_function_with_facts_has_a_lemma():
    names = {value for name, value in vars(functions).items() if name.isupper() and not name.startswith("_")}
    (lemmas,) = (document.text for document in arithmetic.documents() if document.name == "arithmetic/functions")
    assert names and [name for name in names if symbol(name) not in lemmas] == []


def test_a_false_fact_about_reals_is_not_proved(monkeypatch):
    monkeypatch.setattr(reals, "function_facts", lambda op, own, args: [f"(>= {own} 0.0)"])
    monkeypatch.setattr(polynomials, "_product_sign", lambda a, b: a & b or a)
    doubts = folder.solve(texts(*reals.documents()), Options(), use_cvc5=False)
    assert [doubt.opposite for doubt in doubts] == [True, True]
