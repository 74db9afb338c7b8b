"""Runs a function of the rank on real ranks."""

from dpverify.parallel.capture.ranks import launch
from dpverify.parallel.capture.ranks.process import Program
from dpverify.parallel.capture.ranks.rank import Settings


def settings_for(function, **options):
    file = function.__code__.co_filename
    return Settings(lambda path: path == file, (file, 0), **options)


def run(function, owners=2, observer=None, **options):
    program = Program(lambda arguments, _: function(arguments["rank"]), {}, {}, observer)
    return launch.run_ranks(program, owners, settings_for(function, **options))


def results(function, owners=2, **options):
    outcome = run(function, owners, **options)
    problems = [outcome.mismatch, *(ending.error or ending.stopped or ending.misuse for ending in outcome.ranks)]
    assert not any(problems), problems
    return [ending.result for ending in outcome.ranks]


def offset(function, place):
    """How many lines below the function's `def` a place is."""
    assert place[0] == function.__code__.co_filename
    return place[1] - function.__code__.co_firstlineno
