"""The Markdown of one part of docs/survey.md."""

import re
from collections import Counter

from bench.page import table
from bench.processes import ROOT

PAGE = ROOT / "docs" / "survey.md"
UNCONFIRMED = "**No plain script confirms this.**"
_METHODS = {"enumerated": ", by running each size"}


def part(wrappers, confirmations):
    """`confirmations` has an entry for the name of each refuted wrapper."""
    counts = Counter(wrapper.verdict for wrapper in wrappers)
    packages = {wrapper.package for wrapper in wrappers}
    summary = (
        f"Of {len(wrappers)} wrappers from {len(packages)} packages, {counts['proved']} are proved, "
        f"{counts['refuted']} refuted and {counts['undecided']} undecided."
    )
    rows = [(w.package, _link(f"`{w.name}`", w.file), _cell(w.claim), w.verdict, _sizes(w)) for w in wrappers]
    sections = [summary, table(("package", "wrapper", "claim", "verdict", "sizes"), rows)]
    sections += [_refutation(w, confirmations[w.name]) for w in wrappers if w.verdict == "refuted"]
    if undecided := [(f"`{w.name}`", *_obstacle(w)) for w in wrappers if w.verdict == "undecided"]:
        sections += ["### Undecided", table(("wrapper", "properties", "reason"), undecided)]
    return "\n\n".join(sections)


def _sizes(wrapper):
    """Where it fails, or else the sizes that each property is shown for."""
    if refuted := wrapper.having("refuted"):
        return f"fails at {_values(refuted[0])}"
    scopes = {}
    for result in wrapper.results:
        if scope := ", ".join(f"{name} {_range(sizes)}" for name, sizes in result.get("scope", {}).items()):
            scopes.setdefault(scope + _METHODS.get(result.get("method"), ""), []).append(result["property"])
    said = [
        scope if len(names) == len(wrapper.results) else f"{scope} ({', '.join(names)})"
        for scope, names in scopes.items()
    ]
    conditions = (text for result in wrapper.results for text in result.get("preconditions", ()))
    required = dict.fromkeys(found[1] for text in conditions if (found := re.fullmatch("Only (where .*) holds.", text)))
    return _cell("; ".join([*said, *required])) if said else "none"


def _range(sizes):
    """With a large end such as 9007199254740991 written as 2^53 - 1."""

    def short(found):
        end = int(found[0])
        power = (end + 1).bit_length() - 1
        return {0: f"2<sup>{power}</sup>", -1: f"2<sup>{power}</sup>−1"}.get(end - 2**power, found[0])

    return re.sub(r"\d{6,}", short, sizes)


def _values(result):
    return ", ".join(f"{name}={value}" for name, value in result["counterexample"]["values"].items())


def _refutation(wrapper, confirmation):
    result = wrapper.having("refuted")[0]
    lines = [
        f"### Refuted: `{wrapper.name}` ({wrapper.package})",
        f"`{result['property']}` fails at {_values(result)}.",
    ]
    if not confirmation:
        return "\n\n".join([*lines, UNCONFIRMED])
    script = _link("A plain script", confirmation.script)
    return "\n\n".join([*lines, confirmation.text, f"{script} prints:", f"```text\n{confirmation.output}\n```"])


def _obstacle(wrapper):
    """The properties that are undecided, and the first one's reason without its advice."""
    results = wrapper.having("undecided")
    reason = re.sub(r"bench/survey/\S+: |; (give a short|raise --timeout)[^;]*", "", results[0]["reason"])
    names = "all" if results == wrapper.results else ", ".join(f"`{result['property']}`" for result in results)
    return names, _cell(reason.replace("<", "&lt;").replace("__", r"\_\_"))


def _link(text, file):
    return f"[{text}](../{file.relative_to(ROOT).as_posix()})"


def _cell(text):
    return " ".join(text.split()).replace("|", r"\|")
