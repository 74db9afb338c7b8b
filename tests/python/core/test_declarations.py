import functools
import subprocess
import sys

import pytest

import dpverify as dv


def layout(k, owners, rank):
    return range(rank, k, owners)


def test_a_decorator_hands_back_the_function_and_loads_nothing_heavy():
    code = (
        "import sys, dpverify as dv\n"
        "def f(k, owners, rank): return [k]\n"
        "assert dv.partition(f) is f and dv.partition(balanced=True)(f) is f and dv.mean and dv.optimizer\n"
        "assert dv.forall(over={'xs': dv.integers('2 * k')})(lambda k, xs: True)\n"
        "assert not {'numpy', 'z3', 'torch', 'dpverify.ir', 'dpverify.loading.decide'} & set(sys.modules)\n"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("decorator", "keywords", "message"),
    [
        (dv.partition, {"equal_length": True}, "no keyword 'equal_length'; the nearest is 'equal_lengths'"),
        (dv.partition, {"balanced": "yes"}, "balanced must be True or False, not 'yes'"),
        (dv.partition, {"owners": "0..4"}, "owners cannot be 0"),
        (dv.partition, {"k": "9..1"}, "the range 9..1 is empty"),
        (dv.partition, {"k": [1.5]}, "k must be a range"),
        (dv.partition, {"over": ["batch"]}, "over must map parameter names to ranges"),
        (dv.partition, {"over": {"batch": "1..2"}}, "unexpected keyword argument 'batch'"),
        (dv.partition, {"over": {"k": "1..2"}}, "over cannot name 'k'"),
        (dv.partition, {"requires": lambda rank: rank}, "requires asks for 'rank', but may ask only for k, owners"),
        (dv.partition, {"requires": True}, "requires must be a function"),
        (dv.partition, {"gather": lambda shards: shards}, "gather is called with (shards, k)"),
        (dv.partition, {"allow_remainder": True, "must_cover": lambda k: []}, "give one of them"),
        (dv.mean, {"over": {"batch": "1"}}, "may name only 'microbatches'"),
        (dv.mean, {"over": {"microbatches": "1.."}}, "needs an upper end"),
        (dv.mean, {}, "is called with (sums, counts)"),
        (dv.optimizer, {}, "is called with (params, state, shared, means, rate)"),
    ],
)
def test_a_wrong_declaration_says_what_is_wrong_and_where(decorator, keywords, message):
    with pytest.raises(dv.InputError) as raised:
        decorator(**keywords)(layout)
    assert message in raised.value.cause
    assert raised.value.file == __file__


def test_parameters_in_another_order_are_refused():
    with pytest.raises(dv.InputError, match="in that order"):
        dv.partition(lambda k, rank, owners: [])


def test_a_function_object_is_checked_by_its_latest_declaration():
    def everything(k, owners, rank):
        return range(k)

    assert not dv.check(dv.partition(everything)).ok
    assert dv.check(dv.partition(allow_repeats=True)(everything), k="1..64", owners="1..16").ok


def test_stacked_and_wrapped_declarations_are_all_checked():
    @functools.cache
    @dv.partition(owners=1)
    @dv.partition(owners=2)
    def everything(k, owners, rank):
        return range(k)

    report = dv.check(everything, only="*/exclusive")
    assert [(result.subject, result.verdict) for result in report.results] == [
        ("everything", "proved"),
        ("everything#2", "refuted"),
    ]


def test_an_undeclared_function_is_an_error():
    with pytest.raises(dv.InputError, match="nothing to check: layout has no .*@dv.partition"):
        dv.check(layout)
