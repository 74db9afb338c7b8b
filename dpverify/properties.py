"""The contracts: what the ownership map and each routine must do, as named claims with a sentence each."""

from __future__ import annotations

from dpverify import model
from dpverify.ir.claims import (
    CALL,
    PLUS_ZERO,
    CallCount,
    Claim,
    Holds,
    Law,
    Property,
    Safe,
    bits,
    divide,
    old,
    out,
    running_sum,
)
from dpverify.ir.terms import FALSE, TRUE, ZERO, Sort, Term, app, below, eq, ite, var
from dpverify.model import (
    MEANS_IN_FRAME,
    RATE_IN_FRAME,
    SHARED_IN_FRAME,
    coordinate,
    g,
    in_frame,
    in_owned,
    k,
    owners,
    p,
    per,
    q,
    rate,
    role,
    s,
    samples,
    shared,
)

c, i, row, index, owner, other, copy = map(var, ("c", "i", "row", "index", "owner", "other", "copy"))

mine = model.owns(owners, role, c)
slot_of_c = (c % owners, c // owners)


def _property(name: str, sentence: str, *claims: Claim) -> Property:
    subject, _, prop = name.partition("/")
    return Property(subject, prop, sentence, claims)


def _in_bounds(routine: str) -> Property:
    sentence = "every access is word-aligned and inside its region, and no size is divided by zero"
    return _property(f"{routine}/in-bounds", sentence, Safe())


def unchanged(routine: str, may_change: dict[str, Term]) -> list[Holds]:
    """Each region is as it was, except in the modes where it `may_change`."""
    return [
        Holds(
            name,
            i,
            old(name, i, copy),
            f"not {routine}'s to change",
            {copy: region.copies, i: region.words},
            ~may_change.get(name, FALSE),
            copy,
        )
        for name, region in model.REGIONS.items()
        if may_change.get(name) is not TRUE
    ]


def _only_changes(routine: str, sentence: str, may_change: dict[str, Term], *kept: Holds) -> Property:
    return _property(f"{routine}/changes-nothing-else", sentence, *unchanged(routine, may_change), *kept)


# ---- Ownership. These speak of dpoOwns and dpoPerOwner as the source has them.


def _owns(who: Term, what: Term) -> Term:
    return app("dpoOwns", Sort.BOOL, who, what)


def _count(who: Term) -> Term:
    """How many coordinates an owner has: `ownership/padding-past-k` shows that this is right."""
    return k // owners + ite(who < k % owners, 1, 0)


_slots = app("dpoPerOwner", Sort.INT)
_held = coordinate(owner, index)
_each_slot = {owner: owners, index: _slots}

OWNERSHIP = (
    _property("ownership/no-error", "dpoOwns and dpoPerOwner never divide by zero", Safe()),
    _property(
        "ownership/owned-exactly-once",
        "each coordinate below k has exactly one owner, its remainder by owners, who has a slot for it",
        Law(
            below(c % owners, owners) & _owns(c % owners, c),
            "coordinate {c} is not owned by the owner whose slots hold it",
            {c: k},
            slot=slot_of_c,
        ),
        Law(
            eq(owner, other),
            "coordinate {c} is owned by both owner {owner} and owner {other}",
            {c: k, owner: owners, other: owners},
            _owns(owner, c) & _owns(other, c),
            slot_of_c,
        ),
        Law(below(c // owners, _slots), "coordinate {c} has no slot: dpoPerOwner is too small", {c: k}, slot=slot_of_c),
    ),
    _property(
        "ownership/slots-one-to-one",
        "(owner, index) -> owner + index*owners is one-to-one, reaches each coordinate, and is undone by mod and div",
        Law(
            eq(_held % owners, owner) & eq(_held // owners, index),
            "mod and div do not lead back to owner {owner}'s slot {index}",
            _each_slot,
            slot=(owner, index),
        ),
        Law(
            eq(coordinate(*slot_of_c), c) & below(c // owners, _slots),
            "coordinate {c} has no slot: dpoPerOwner is too small",
            {c: k},
            slot=slot_of_c,
        ),
    ),
    _property(
        "ownership/padding-past-k",
        "an owner's slots hold its own coordinates first, and are padding exactly when the coordinate is k or more",
        Law(
            eq(_held < k, index < _count(owner)) & ((_held >= k) | _owns(owner, _held)),
            "owner {owner}'s slot {index} is not padding, yet holds a coordinate that it does not own",
            _each_slot,
            slot=(owner, index),
        ),
    ),
    _property(
        "ownership/balanced",
        "owners' counts differ by at most 1, and dpoPerOwner is k / owners, rounded up",
        Law(
            _count(owner) <= _count(other) + 1, "owner {owner} has 2 more than {other}", {owner: owners, other: owners}
        ),
        Law(below(_slots * owners - k, owners), "dpoPerOwner is not k / owners, rounded up", {}),
    ),
)

# ---- dpContribute

CONTRIBUTE = (
    _in_bounds("dpContribute"),
    _property(
        "dpContribute/frame-holds-sample",
        "`contribution` runs once a sample, in order, with the parameters and that sample in its frame",
        CallCount("contribution", samples),
        Holds(
            "contribution",
            c,
            ite(eq(p, 0), old("parameters", c), old("assemble.result", c)),
            "parameter {c} for sample {call}",
            {c: k},
            when="contribution",
            slot=slot_of_c,
        ),
        Holds(
            "contribution",
            k + i,
            old("samples", CALL * s + i),
            "word {i} of sample {call}",
            {i: s},
            when="contribution",
        ),
    ),
    _property(
        "dpContribute/numerators",
        "leaf[c] is +0 plus each sample's gradient, added in sample order",
        Holds(
            "leaf",
            c,
            running_sum(samples, lambda j: out("contribution", j, k + s + c)),
            "the numerator of coordinate {c}",
            {c: k},
            slot=slot_of_c,
        ),
    ),
    _property(
        "dpContribute/mass",
        "leaf[k] is +0 plus 1.0 once a sample",
        Holds("leaf", k, running_sum(samples, lambda j: old("one")), "the mass"),
    ),
    _only_changes("dpContribute", "only the leaf and the frame change", {"leaf": TRUE, "contribution": TRUE}),
)

# ---- dpoProject

_dealt = Holds(
    "gradient[].leaf",
    index,
    old("leaf", _held),
    "owner {owner}'s slot {index}",
    {owner: g * owners, index: per},
    _held < k,
    owner,
    slot=(owner, index),
)

PROJECT = (
    _in_bounds("dpoProject"),
    _property("dpoProject/numerators", "if g, gradient[o].leaf[index] is leaf[o + index*owners]", _dealt),
    _property(
        "dpoProject/padding-zero",
        "if g, each slot whose coordinate is k or more holds +0",
        _dealt._replace(value=PLUS_ZERO, what="padding", where=_held >= k),
    ),
    _property(
        "dpoProject/mass",
        "if g, each owner's leaf ends with the mass",
        Holds("gradient[].leaf", per, old("leaf", k), "the mass", {owner: g * owners}, copy=owner, slot=(owner, per)),
    ),
    _only_changes("dpoProject", "only the gradients' leaves change", {"gradient[].leaf": TRUE}),
)

# ---- dpoMeans

_mean = Holds(
    "update",
    MEANS_IN_FRAME + c,
    ite(
        eq(g, 0),
        divide(old("sum.result", c), old("sum.result", k)),
        divide(old("gradient[].result", c // owners, role), old("gradient[].result", per, role)),
    ),
    "the mean of coordinate {c}",
    {c: k},
    eq(g, 0) | mine,
    slot=slot_of_c,
)

MEANS = (
    _in_bounds("dpoMeans"),
    _property(
        "dpoMeans/total-mass",
        "the mean of each coordinate (if g, each owned one) is its summed numerator over the total mass",
        _mean,
    ),
    _only_changes("dpoMeans", "only the update's frame changes", {"update": TRUE}),
)

# ---- dpoUpdate

_parameter = Holds("parameters", c, ZERO, "parameter {c}", {c: k}, mine & eq(p, 0), slot=slot_of_c)
_owned_word = Holds(
    "owned", in_owned(row, c), ZERO, "row {row} of coordinate {c}", {c: k, row: q + p}, mine, slot=slot_of_c
)
_shared_word = Holds("shared", i, ZERO, "shared word {i}", {i: shared})
_kept_in_frame = ((_parameter, c), (_owned_word, in_frame(row, c)), (_shared_word, SHARED_IN_FRAME + i))

UPDATE = (
    _in_bounds("dpoUpdate"),
    _property(
        "dpoUpdate/frame-holds-inputs",
        "`update` runs once, with each owned coordinate's words and mean, the shared words and the rate in its frame",
        CallCount("update"),
        _mean._replace(where=mine, when="update"),
        *(
            home._replace(region="update", word=word, value=old(home.region, home.word), when="update")
            for home, word in _kept_in_frame
        ),
        Holds("update", RATE_IN_FRAME, bits(rate), "the rate", when="update"),
    ),
    _property(
        "dpoUpdate/results-kept",
        "what `update` wrote for each owned coordinate and shared word stands in `owned`, `shared` and `parameters`",
        *(home._replace(value=out("update", 0, word)) for home, word in _kept_in_frame),
    ),
    _property(
        "dpoUpdate/retired",
        "if p, the gathered parameters are overwritten with +0",
        Holds("assemble.result", c, PLUS_ZERO, "a retired parameter", {c: k}, eq(p, 1), slot=slot_of_c),
    ),
    _only_changes(
        "dpoUpdate",
        "only the frame, the parameters, the shared words and owned slots other than padding change",
        {"update": TRUE, "parameters": TRUE, "shared": TRUE, "owned": TRUE, "assemble.result": eq(p, 1)},
        Holds(
            "owned",
            row * per + index,
            old("owned", row * per + index),
            "padding",
            {row: q + p, index: per},
            coordinate(role, index) >= k,
            slot=(role, index),
        ),
    ),
)

# ---- dpoOffer

OFFER = (
    _in_bounds("dpoOffer"),
    _property(
        "dpoOffer/values",
        "assemble.leaf[c] is parameter c; if p, only for an owned c, and +0 for the others",
        Holds(
            "assemble.leaf",
            c,
            ite(eq(p, 0), old("parameters", c), ite(mine, old("owned", in_owned(0, c)), PLUS_ZERO)),
            "the offer for coordinate {c}",
            {c: k},
            slot=slot_of_c,
        ),
    ),
    _property(
        "dpoOffer/ownership-words",
        "assemble.leaf[k + c] is the integer 1 for an owned c, else 0",
        Holds(
            "assemble.leaf",
            k + c,
            bits(ite(mine, 1, 0)),
            "the ownership word of coordinate {c}",
            {c: k},
            slot=slot_of_c,
        ),
    ),
    _only_changes("dpoOffer", "only assemble.leaf changes", {"assemble.leaf": TRUE}),
)

CONTRACTS = (*OWNERSHIP, *CONTRIBUTE, *PROJECT, *MEANS, *UPDATE, *OFFER)
SAFETY = {prop.subject: prop for prop in CONTRACTS if [type(claim) for claim in prop.claims] == [Safe]}
