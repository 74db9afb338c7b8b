"""What an export was made from. Nothing in it depends on how a release proves, so any later one can check it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dpverify.base.errors import InputError
from dpverify.base.queries import Fingerprint, digest
from dpverify.base.ranges import Range
from dpverify.base.results import Result, name_of
from dpverify.base.suite import Options
from dpverify.proofs.document import FORMAT

MANIFEST = "manifest.json"


class Manifest(NamedTuple):
    asked: Mapping[str, Range]  # k and owners
    scopes: Mapping[str, Mapping[str, str]]  # of each result, by its name
    sources: Sequence[Fingerprint]
    files: Mapping[str, str]  # each one's digest, by name

    @staticmethod
    def of(files: Mapping[str, str], results: Sequence[Result], options: Options) -> Manifest:
        return Manifest(
            {"k": options.k, "owners": options.owners},
            {name_of(result): dict(result.scope) for result in results},
            sorted({source for result in results for source in result.sources}),
            {name: _digest(text) for name, text in files.items()},
        )

    @staticmethod
    def parse(text: str, path: str) -> Manifest:
        try:
            stored = json.loads(text)
            return Manifest(
                {name: Range.parse(stored["asked"][name], name) for name in ("k", "owners")},
                dict(stored["scopes"].items()),
                [Fingerprint(str(s["name"]), str(s["sha256"]), bool(s["installed"])) for s in stored["sources"]],
                dict(stored["files"].items()),
            )
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, InputError):
            raise InputError("this is not a manifest that `proofs export` wrote; export again", path) from None

    @property
    def text(self) -> str:
        """Its first line has the mark that every file of an export has."""
        fields = {
            "asked": {name: str(sizes) for name, sizes in self.asked.items()},
            "sources": [source._asdict() for source in self.sources],
            "scopes": self.scopes,
            "files": self.files,
        }
        return f'{{"what": "dpverify proofs, format {FORMAT}",{json.dumps(fields, indent=1)[1:]}\n'

    def changes(self, today: Manifest) -> Iterator[str]:
        """How today's source, targets or ranges differ from those of this export."""
        names = {source.name for source in today.sources}
        for source in self.sources:
            if source not in today.sources and (source.name in names or not source.installed):
                yield f"stale: {source.name} " + ("has changed" if source.name in names else "is no longer read")
        then, now = (dict.fromkeys(name.rpartition("/")[0] for name in m.scopes) for m in (self, today))
        yield from (f"stale: {subject} is not among the targets" for subject in then if subject not in now)
        yield from (f"stale: it has nothing on {subject}" for subject in now if subject not in then)
        wider = [name for name, sizes in today.asked.items() if sizes & self.asked[name] != sizes]
        if wider and any(today.scopes.get(name, scope) != scope for name, scope in self.scopes.items()):
            yield f"stale: it was made for {', '.join(f'{name} {self.asked[name]}' for name in wider)}"

    def damage(self, present: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """Each file that is not as it was written, and how."""
        for name in {**self.files, **present}:
            if name not in present:
                yield name, "missing"
            elif name not in self.files:
                yield name, "not an obligation of this source"
            elif _digest(present[name]) != self.files[name]:
                yield name, "stale or edited: it is not the file that was exported"


def _digest(text: str) -> str:
    return digest(text.encode(errors="backslashreplace"))
