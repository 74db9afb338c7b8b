"""Users' own definitions, and bad input."""

import pytest

import dpverify as dv
from dpverify import model
from dpverify.base.errors import InputError
from dpverify.ir.unroll import unroll
from dpverify.listings.language.source import load

SIZES = {"k": 5, "owners": 3, "role": 1, "q": 2, "shared": 1, "s": 2, "samples": 2, "g": 1, "p": 1}


def fn(names, body):
    return "".join(f"(lambda unrestricted {name} : T . " for name in names.split()) + body + ")" * len(names.split())


def recursion(zero, step, n):
    return f"(nat-eliminate Motive {zero} {fn('previous earlier', step)} {n})"


MINUS = f"def minus = {fn('a b', recursion('a', recursion('0', 'previous', 'earlier'), 'b'))}\n"
SAME = f"def same = {fn('a b', '(naturalMultiply (naturalLess a (succ b)) (naturalLess b (succ a)))')}\n"
COUNTING_MOD = recursion("0", "(naturalMultiply (succ earlier) (naturalLess (succ earlier) n))", "c")

DEFINITIONS = {
    "naturalAdd": fn("a b", recursion("a", "(succ earlier)", "b")),
    "naturalMultiply": fn("a b", recursion("0", "(naturalAdd earlier a)", "b")),
    "dpoPerOwner": fn("k n", "(naturalDivideUnchecked (minus (naturalAdd k n) 1) n)"),
    "dpoOwns": fn("n r c", "(same r (minus c (naturalMultiply n (naturalDivideUnchecked c n))))"),
    "dpoOwns ": fn("n r c", f"(same r {COUNTING_MOD})"),
    "dpoSlotOf": fn("k p w c", "(naturalAdd c (naturalMultiply k (minus (succ w) p)))"),
    "dpoWhen": fn("p body tail", recursion("tail", "(body tail)", "p")),
    "dpoUnless": fn("p body", recursion("body", fn("tail", "tail"), "p")),
    "dpEach": fn("n f tail", "(stdListFold Nat Nat f tail (stdListNaturalsBelow n))"),
    "dpEach ": fn("n f", recursion(fn("tail", "tail"), fn("tail", "(earlier (f previous tail))"), "n")),
}


def commands(source, name):
    return [str(command) for command in unroll(source.program_at(name, SIZES), model.environment(SIZES))]


@pytest.mark.parametrize("name", DEFINITIONS)
def test_a_helper_defined_anew_is_used_and_proved(listing, name):
    plain = load([listing()])
    path = listing(extra=f"{MINUS}{SAME}def {name} = {DEFINITIONS[name]}")
    report, own = dv.check(path), load([path])
    assert report.ok, report
    assert not any(name.strip() in result.assumptions for result in report.results)
    assert all(commands(own, routine) == commands(plain, routine) for routine in model.ROUTINES)


def test_a_wrong_helper_replaces_ours_in_the_built_in_routines_too(tmp_path):
    path = tmp_path / "owns.txt"
    path.write_text(f"def dpoOwns = {fn('n r c', '(naturalLess r 2)')}")
    report = dv.check(path)
    refuted = {f"{r.subject}/{r.property}": r.counterexample for r in report.results if r.counterexample}
    assert refuted["ownership/owned-exactly-once"].message == "coordinate 0 is owned by both owner 0 and owner 1"
    assert refuted["dpoOffer/ownership-words"].values["owners"] == 2
    assert "dpoOffer from the built-in model" in report.description


def test_a_wrong_helper_is_one_fault_and_does_not_hide_another(listing, command):
    floor = f"def dpoPerOwner = {fn('k n', '(naturalDivideUnchecked k n)')}"
    asked = "--owners", "2", "--only", "ownership", "--only", "dpoProject", "--only", "dpContribute"
    assert "Refuted: 1 fault " in command("check", listing(extra=floor), *asked)[1]
    both = listing("(fill sums (succ k)", "(fill sums k", extra=floor)
    assert "Refuted: 2 faults " in command("check", both, *asked)[1]


def test_loops_that_run_backwards_add_samples_in_the_wrong_order(listing):
    path = listing(extra=f"def dpEach = {fn('n f tail', recursion('tail', '(f previous earlier)', 'n'))}")
    verdicts = {f"{r.subject}/{r.property}": r for r in dv.check(path, only=["dpContribute", "dpoProject"]).results}
    assert verdicts["dpContribute/frame-holds-sample"].counterexample.values["samples"] == 2
    assert verdicts["dpoProject/numerators"].verdict == "proved"


def test_a_recursion_with_no_closed_form_is_undecided_if_right_and_refuted_if_wrong(listing):
    cutOff = f"def cutOff = {fn('c n', COUNTING_MOD.replace('(succ earlier) n', '(succ previous) n'))}"
    right = listing("(word theirs per)", "(word theirs (cutOff per (succ per)))", extra=cutOff)
    (result,) = dv.check(right, only="dpoProject/mass", k="1..3", owners="1..2").results
    assert result.verdict == "undecided"
    assert "no closed form" in result.reason
    wrong = listing("(word theirs per)", "(word theirs (cutOff per 3))", extra=cutOff)
    assert dv.check(wrong, only="dpoProject/mass", owners="1").results[0].counterexample.values["k"] == 3


def test_going_to_the_tail_from_inside_a_loop_ends_the_routine(listing):
    path = listing("            next)))))\n        tail)", "            tail)))))\n        tail)")
    assert dv.check(path, only="dpoOffer/ownership-words").results[0].counterexample.values["k"] == 2


def test_the_systems_indices_are_not_taken_for_sizes(listing):
    report = dv.check(listing("(fill theirs per", "(fill theirs c"), only="dpoProject")
    assert {r.verdict for r in report.results} == {"undecided"}


def test_a_listing_may_call_the_built_in_means(listing):
    assert dv.check(listing("def dpoMeans =", "def spare ="), only="dpoUpdate").ok
    wrong = listing("def dpoMeans =", "def spare =", "layout me frame\n", "layout me common\n")
    assert dv.check(wrong, only="dpoUpdate").verdict == "refuted"


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("(fill theirs per", "(fill theirs pre", 55, "unknown name `pre`; the nearest is `per`"),
        ("(dpoGradientAt layout owner)", "(dpoGradiantAt layout owner)", 54, "the nearest is `dpoGradientAt`"),
        ("(fill theirs per", "((fill theirs per", 47, "dpoProject ends with 1 `(` still open"),
        ("(fill theirs per", "(fill theirs per)", 60, "dpoProject has a `)` too many"),
        ("(word all k)", "(word all k k)", 73, "word takes 2 arguments, but is given 3"),
        ("(succ q)", "(naturalAdd q)", 87, "naturalAdd with only 1 of its 2 arguments"),
        ("(dpS c u system)", "(dpS u c system)", 30, "argument 1 of dpS should be the system's index c"),
        ("def put =", "def word =", 7, "word is defined twice"),
        ("def dpoOffer =", "def dpoOffer :=", 111, "it is in no definition"),
        ("unrestricted s = (dpS", "unrestricted s (dpS", 30, "`=` is missing"),
    ],
)
def test_bad_input_gets_one_message_with_its_place(listing, command, old, new, line, cause):
    path = listing(old, new)
    code, printed = command("check", path)
    assert code == 2
    assert f"{path}:{line}: " in printed and cause in printed
    assert len(printed.splitlines()) == 1


def test_a_misspelt_routine_is_a_warning_and_under_strict_an_error(listing):
    path = listing("def dpoProject =", "def dpoProjct =")
    source = load([path])
    assert source.builtin == ("dpoProject",)
    assert "the nearest known name is `dpoProject`" in source.warnings[0]
    with pytest.raises(InputError, match="dpoProjct"):
        load([path], strict=True)


@pytest.mark.parametrize("text", ["Only prose.", "def other = 1", f"def dpoSlotOf = {DEFINITIONS['dpoWhen']}"])
def test_a_file_with_nothing_to_check_is_refused(tmp_path, command, text):
    (tmp_path / "notes.txt").write_text(text)
    assert command("check", tmp_path / "notes.txt")[0] == 2


def test_trace_prints_each_command_and_stops_at_a_fault(listing, command):
    code, printed = command("trace", "dpoProject", "--k", "1", "--owners", "2")
    assert code == 0
    assert [line.split("  ")[1] for line in printed.splitlines()[1:]] == [
        "gradient[0].leaf[0] = leaf[0]",
        "gradient[0].leaf[1] = leaf[1]",
        "gradient[1].leaf[0] = +0",
        "gradient[1].leaf[1] = leaf[1]",
    ]
    code, printed = command("trace", "dpoProject", listing("(word theirs per)", "(word theirs (succ per))"))
    assert code == 1
    assert "writes gradient[0].leaf[3]" in printed
    assert command("trace", "dpoProject", "--set", "role=3")[0] == 2
