"""Reports made by hand, so that a format is tested apart from the prover."""

from dataclasses import replace

import pytest

from dpverify.base.results import Counterexample, Origin, Report, Result, Row, Slot, SlotTable, Survey, Verdict

EVERY = {"k": "1..", "owners": "1.."}
LISTING = """Copies a row (and pads it).
40def spread =
41  (lambda unrestricted k : Nat .
42    (dpCopy to from dpWord tail))
"""


@pytest.fixture
def green():
    proved = Result("ownership", "once", Verdict.PROVED, "One owner each.", "symbolic", EVERY, ("dpoOwns",))
    return Report(
        "1 listing",
        (
            replace(proved, preconditions=("The total mass is positive.",)),
            replace(proved, property="balanced", preconditions=("The total mass is positive.",), seconds=0.25),
            replace(proved, subject="split", method="enumerated", scope={"k": "1..64", "owners": "1..16"}),
            Result("split", "padding", Verdict.VACUOUS, reason="no size in the range has padding"),
        ),
        targets=("spread.txt",),
        directory="/project",
    )


@pytest.fixture
def red(green, tmp_path, monkeypatch):
    """One fault that breaks three properties, and two undecided results of which one only rests on it."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spread.txt").write_text(LISTING)
    rows = (
        Row("owner 0", (Slot("0", "0"), Slot("2", "2", "doubled"), Slot("mass", "mass"))),
        Row("owner 1", (Slot("1", "1"), Slot("mass", "+0", "wrong"), Slot("+0", "+0", "padding"))),
        Row("no one", (Slot("", "3", "lost"),)),
    )
    example = Counterexample(
        {"k": 3, "owners": 2, "g": 1},
        "spread.txt",
        42,
        "row[1] is padding and should be +0, but holds the mass",
        file_line=4,
        cell="row[1]",
        expected="+0",
        found="the mass",
        layout=SlotTable("The rows", rows),
        commands=("copy row[0] <- leaf[1]", "copy row[1] <- leaf[3]"),
        call="dpverify trace spread\n  --k 3",
    )
    step = replace(example, file="elsewhere.txt", file_line=None, message="it differs", data={"cause": "spread/zero"})
    results = (
        Result("step", "equal", Verdict.REFUTED, "The steps agree.", counterexample=step),
        Result("spread", "zero", Verdict.REFUTED, "Padding is +0.", counterexample=example),
        Result("spread", "rows", Verdict.REFUTED, "Rows are right.", counterexample=example),
        Result("step", "again", Verdict.UNDECIDED, reason="rests on spread/zero"),
        Result("hashed", "covered", Verdict.UNDECIDED, scope={"k": "1..8"}, reason="hash() has no model"),
    )
    fails = ((False, False, False), (False, None, True))
    return replace(green, results=results + green.results, surveys={1: Survey((1, 2, 3), (1, 2), fails)})


def llama_modules(layers):
    """Sixteen paths a layer. The list of layers is never called, so it has no path of its own."""
    attention = [
        f".self_attn.{name}" for name in ("q_proj", "k_proj", "v_proj", "q_norm", "k_norm", "rotary", "o_proj")
    ]
    mlp = [f".mlp.{name}" for name in ("gate_proj", "act_fn", "up_proj", "down_proj")]
    layer = ["", ".input_layernorm", ".self_attn", *attention, ".post_attention_layernorm", ".mlp", *mlp]
    stack = [f"model.layers.{number}{name}" for number in range(layers) for name in layer]
    return ("", "model", "model.embed_tokens", *stack, "model.norm", "lm_head")


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A model at its real size, with a fault in an installed package and an unmatched operation in the user's file."""
    library = tmp_path / "site-packages" / "llama" / "modeling.py"
    library.parent.mkdir(parents=True)
    library.write_text("class MLP:\n    def forward(self, x):\n        return self.down_proj(self.up_proj(x))\n")
    (tmp_path / "repository" / ".git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "repository")
    (tmp_path / "repository" / "train.py").write_text("def step(model):\n    return model(tokens).sort()\n")
    origin = Origin(
        str(library),
        3,
        0,
        "mm",
        "model.layers.31.mlp.down_proj",
        relation="gives a partial sum over tp",
        consequence="It is never reduced, and model.norm uses it at modeling.py:65.",
        wrong=("model.embed_tokens.weight", "lm_head.weight"),
        summary="291 of 291 gradients, the first being model.embed_tokens.weight",
        modules=llama_modules(126),
    )
    ran = "with the same operations at smaller sizes, in float64: 0.4172 against 1.9035"
    example = Counterexample({"dp": 2, "tp": 8}, origin.file, 3, origin.relation, origin=origin, ran=ran)
    unmatched = Origin("train.py", 2, 5, "sort", "lm_head", "backward", modules=llama_modules(2))
    declared = {"file": "train.py", "line": 1}
    results = (
        Result("step", "no-error", Verdict.PROVED, method="whole-tensor", scope={"dp": "1,2", "tp": "8"}, **declared),
        Result("step", "equals-reference", Verdict.REFUTED, counterexample=example, **declared),
        Result("other", "equals-reference", Verdict.UNDECIDED, reason="no rule fits", origin=unmatched, **declared),
    )
    return Report("2 functions in train.py", results, ("train.py",))


@pytest.fixture
def awkward():
    return "<b>&amp;%0A,a:b|`](x){0}\n::error::x\r\x00\x1b[31m\u202e\udcff\uffff]]>```end"


@pytest.fixture
def hostile(awkward, tmp_path, monkeypatch):
    """Every text that a user can choose is markup in some format."""
    monkeypatch.chdir(tmp_path)
    file = awkward.replace("\x00", "")
    (tmp_path / file).write_text("</td><script>alert(1)</script> ``` \x07\n")
    layout = SlotTable(awkward, (Row(awkward, (Slot(awkward, awkward + "!", "wrong"),)),))
    texts = dict.fromkeys(("cell", "expected", "found", "call"), awkward)
    example = Counterexample({"k": 1, "owners": 2}, file, 1, awkward, layout=layout, commands=(awkward,), **texts)
    results = (
        Result(awkward, "a", Verdict.REFUTED, awkward, counterexample=example, notes=(awkward,)),
        Result(awkward, "b", Verdict.UNDECIDED, awkward, reason=awkward, file=file, line=1),
        Result(awkward, "c", Verdict.PROVED, awkward, "symbolic", EVERY, (awkward,), (awkward,)),
    )
    return Report(awkward, results, (file,), awkward, warnings=(awkward,), mended=(awkward,), config_file=file)


@pytest.fixture
def hostile_origin(hostile, awkward):
    """The same, with origins."""
    refuted, undecided, proved = hostile.results
    texts = dict.fromkeys(("module", "relation", "consequence", "summary"), awkward)
    modules = (awkward, f"{awkward}.{awkward}", *(f"<b>{number}" for number in range(9)))
    origin = Origin(undecided.file, 1, 0, awkward, wrong=(awkward,), modules=modules, **texts)
    example = replace(refuted.counterexample, origin=origin, ran=awkward, message=f"{awkward}!")
    return replace(
        hostile, results=(replace(refuted, counterexample=example), replace(undecided, origin=origin), proved)
    )
