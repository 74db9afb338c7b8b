import re
from dataclasses import replace

import pytest

from dpverify.base.results import Counterexample, Origin, Report, Result, Row, Slot, SlotTable, Verdict, name_of
from dpverify.report import FORMATS, render, text

RED = """\
Checked 1 listing for k 1.., owners 1..

refuted    step/equal          at k=3, owners=2, g=1
refuted    spread/zero         at k=3, owners=2, g=1
refuted    spread/rows         at k=3, owners=2, g=1
undecided  step/again          rests on spread/zero
undecided  hashed/covered      shown only for k 1..8
proved     ownership/once      k 1.., owners 1..
proved     ownership/balanced  k 1.., owners 1..
proved     split/once          k 1..64, owners 1..16 (enumerated: each size in turn)
vacuous    split/padding       not counted: no size in the range has padding

spread.txt:42: row[1] is padding and should be +0, but holds the mass
  42 | (dpCopy to from dpWord tail))
  breaks    spread/zero, spread/rows, step/equal
  smallest  k=3, owners=2, g=1
  cell      row[1]
  expected  +0
  found     the mass
  position  line 4 of the file, which numbers it 42

  The rows
      slot      0     1     2
   owner 0      0 {   2} mass
   owner 1      1 [mass]   +0
  expected           +0
    no one  <    >
  expected      3
            [ ] wrong  < > lost  { } doubled

  to see it again:
    dpverify trace spread
      --k 3

undecided hashed/covered
  hash() has no model

Assumptions
  dpoOwns

Preconditions
  The total mass is positive. [ownership]

Refuted: 1 fault breaks 3 properties, 2 undecided, 3 proved (1 enumerated), 1 vacuous
"""


def test_a_fault_is_explained_once(red):
    assert render(red, "text") == RED


def test_colour_adds_nothing_but_colour(red):
    coloured = text.render(red, colour=True)
    assert "\x1b[" in coloured
    assert re.sub("\x1b\\[[0-9;]+m", "", coloured) == RED


def test_one_line_that_fails_in_two_ways_is_one_fault(red):
    first = red.results[1]
    values = {"k": 1, "owners": 3, "role": 2, "q": 0, "g": 0, "p": 0}
    second = replace(first, counterexample=replace(first.counterexample, message="out of bounds", values=values))
    told = render(replace(red, results=(second, first)), "text")
    assert told.count("spread.txt:42") == 1
    assert "smallest  k=3, owners=2" in told
    assert "also      at k=1, owners=3, role=2, others 0: out of bounds" in told


def test_a_call_over_several_lines_is_quoted_whole(red, tmp_path):
    (tmp_path / "spread.txt").write_text("\n\n\n42\t(dpCopy\n43\t  (at to 1)\n\n44\t  tail))\n45 (next)")
    assert "  42 | (dpCopy\n  43 |   (at to 1)\n     |\n  44 |   tail))\n  breaks" in render(red, "text")


def test_a_window_says_what_it_leaves_out():
    rows = (Row("owner 9", (Slot("70", "70"), Slot("99", "80", "wrong")), first=7, more=True),)
    assert text.draw(SlotTable("Slots", rows, hidden_rows=9))[1:5] == [
        "    slot        7   8",
        " owner 9  ...  70 [99] ...",
        "expected           80",
        "               and 9 more rows",
    ]


def test_windows_that_start_apart_each_say_where():
    rows = (Row("a", (Slot("1", "1"),)), Row("b", (Slot("9", "9"),), first=5), Row("c", ()))
    drawn = "\n".join(text.draw(SlotTable("Slots", rows)))
    assert "(from slot 5)" in drawn
    assert "(nothing)" in drawn
    assert "    slot  " not in drawn


def test_a_missing_source_does_not_stop_the_report(red, tmp_path):
    (tmp_path / "spread.txt").unlink()
    for name in FORMATS:
        assert "holds the mass" in render(red, name)


def test_a_size_that_may_not_be_least_is_not_called_smallest(red):
    result = replace(red.results[1], counterexample=replace(red.results[1].counterexample, smallest=False))
    assert "smallest" not in render(replace(red, results=(result,)), "text")


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_lists_every_property(red, name):
    written = render(red, name)
    assert all(result.subject in written and result.property in written for result in red.results)


@pytest.mark.parametrize("name", FORMATS)
def test_no_format_passes_on_a_control_character(hostile, hostile_origin, name):
    for report in (hostile, hostile_origin):
        assert render(report, name).replace("\n", "").isprintable()


def test_exit_codes(red, green):
    only = {verdict: tuple(r for r in red.results if r.verdict is verdict) for verdict in Verdict}
    assert [Report("", only[verdict]).exit_code for verdict in Verdict] == [1, 3, 0, 2]
    assert Report("", ()).exit_code == 2
    assert green and green.ok and not red and not red.ok


def test_known_failures_pass_but_are_never_called_proved(red):
    failing = frozenset(name_of(result) for result in red.results[:5])
    excused = replace(red, known_failures=failing)
    assert (excused.exit_code, excused.verdict) == (0, "refuted")
    assert render(excused, "text").endswith(
        "Passed with known failures: 3 proved (1 enumerated), 1 vacuous, 5 known failures\n"
    )
    assert replace(red, known_failures=failing - {"hashed/covered"}).exit_code == 3
    assert replace(excused, mended=("ownership/once",)).exit_code == 1


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "json"])
@pytest.mark.parametrize("values", [{"dp": 2, "tp": 8}, {}], ids=["a mesh", "no sizes"])
def test_sizes_that_no_result_uses_are_not_mentioned(name, values):
    example = Counterexample(values, "train.py", 3, "it differs", smallest=False)
    scope = {axis: str(size) for axis, size in values.items()}
    results = (
        Result("step", "no-error", Verdict.PROVED, method="whole-tensor", scope=scope),
        Result("step", "equals-reference", Verdict.REFUTED, counterexample=example),
    )
    written = render(Report("1 function", results), name)
    assert not re.search(r"\bk\b|owners|all sizes|1\.\.", written)
    assert ("at dp=2, tp=8" in written) == bool(values)
    if name != "sarif":
        assert ("dp 2, tp 8 (whole tensors, each size in turn)" if values else "all inputs (whole tensors)") in written


MODEL = """\
Checked 2 functions in train.py

proved     step/no-error           dp 1,2, tp 8 (whole tensors, each size in turn)
refuted    step/equals-reference   at dp=2, tp=8
undecided  other/equals-reference  shown for no size

llama/modeling.py:3: model.layers.31.mlp.down_proj (forward, rank 0) gives a partial sum over tp.
  It is never reduced, and model.norm uses it at modeling.py:65.
  3 | return self.down_proj(self.up_proj(x))
  wrong     291 of 291 gradients, the first being model.embed_tokens.weight
  ran       with the same operations at smaller sizes, in float64: 0.4172 against 1.9035
  operation mm
  breaks    step/equals-reference
  smallest  dp=2, tp=8

undecided other/equals-reference
  train.py:2: lm_head (backward, rank 5) could not be matched to the reference.
    2 | return model(tokens).sort()
    operation sort
  no rule fits

Refuted: 1 fault breaks 1 property, 1 undecided, 1 proved
"""


def test_origins(model):
    assert render(model, "text") == MODEL


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "json"])
def test_every_format_names_both_origins(model, name):
    written = render(model, name)
    for told in MODEL.splitlines()[6:8] + MODEL.splitlines()[16:17]:
        assert all(part.strip() in written for part in told.split(": "))
    assert "291 of 291 gradients" in written and "no rule fits" in written


def test_an_origin_with_no_module_or_relation(model):
    origin = Origin("gone.py", 9, 1, "div", phase="optimizer", wrong=tuple("abcde"))
    example = Counterexample({}, "gone.py", 9, "a[0] is 2, but the reference has 1", origin=origin)
    assert text.account(replace(model.results[1], counterexample=example)).splitlines() == [
        "gone.py:9: div (optimizer, rank 1) differs from the reference.",
        "  wrong     a, b, c and 2 more",
        "  seen      a[0] is 2, but the reference has 1",
        "  breaks    step/equals-reference",
    ]


def test_two_modules_that_fail_at_one_line_are_two_faults(model):
    _, refuted, undecided = model.results
    origin = replace(refuted.counterexample.origin, module="model.layers.7.mlp.down_proj")
    results = (
        refuted,
        replace(refuted, subject="second", counterexample=replace(refuted.counterexample, origin=origin)),
        undecided,
        replace(undecided, subject="third", origin=origin),
    )
    told = render(replace(model, results=results), "text")
    assert "2 faults break 2 properties" in told
    assert told.count("no rule fits") == 2
