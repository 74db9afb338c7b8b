"""Turns properties into pytest items.

The targets of `[tool.dpverify]` are collected under pyproject.toml. Where there are none, every .py file that
pytest visits is, and each folder of listings that is named. Naming a file collects that file instead.
"""

from __future__ import annotations

import glob
import os
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from dpverify.api import Gate, matches
from dpverify.base.errors import InputError
from dpverify.base.results import Report, Result, Verdict, name_of
from dpverify.cli.pytest_xdist import Workers
from dpverify.listings.language.source import holds_listings
from dpverify.loading.core.discover import NothingDeclared, source_of
from dpverify.project import config as project_config
from dpverify.report import text, wording

_PROGRAMS = ("__main__.py", "setup.py")  # importing one runs it


class Collection:
    """The hooks that are active under --dpverify."""

    def __init__(self, config: pytest.Config) -> None:
        try:
            self.project = project_config.load(str(config.rootpath))
            self.options = self.project.options(
                k=config.getoption("dpverify_k"), owners=config.getoption("dpverify_owners")
            )
        except InputError as error:
            raise pytest.UsageError(f"dpverify: {error}") from None
        given = config.args if config.args_source is pytest.Config.ArgsSource.ARGS else []
        self.named = {Path(os.path.abspath(arg.partition("::")[0])) for arg in given}
        self.table = Path(os.path.abspath(self.project.file)) if self.project.file and self.project.targets else None
        self.names_files = any(path.is_file() for path in self.named)
        if self.table and not self.names_files:
            config.args.append(str(self.table))
        folders = [] if self.table else [path for path in self.named if path.is_dir()]
        self.folders = {path for path in folders if holds_listings(str(path))}  # each is one target, its Python too
        self.found_any = False  # a property, or a file that may hold some and that --lf passed over
        self.workers = Workers(config)
        config.pluginmanager.register(self.workers)

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if file_path.suffix == ".py":
            visited = not (self.table or file_path.name in _PROGRAMS or self.folders & set(file_path.parents))
            wanted = (visited or file_path in self.named) and b"dpverify" in source_of(str(file_path))
        else:
            wanted = file_path in self.named or file_path == self.table
        return _File.from_parent(parent, path=file_path, collection=self) if wanted else None

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, pytest.CollectReport]:
        report: pytest.CollectReport = yield
        self.found_any |= isinstance(collector, _File) and not collector.was_read
        if report.passed and isinstance(collector, pytest.Directory) and collector.path in self.folders:
            report.result.append(_File.from_parent(collector, path=collector.path, collection=self))
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        if not (self.found_any or self.names_files or session.testsfailed):
            items.clear()
            self.workers.usage_error("--dpverify found nothing to check; list targets under [tool.dpverify]")

    def items(self, parent: pytest.Collector) -> Iterator[PropertyItem]:
        given = [] if parent.path == self.table else [os.path.relpath(parent.path)]
        try:
            gate = Gate(given, self.options, project=self.project)
        except InputError as error:
            if given and isinstance(error, NothingDeclared):
                return
            raise parent.CollectError(f"dpverify: {error}") from None
        for suite in gate.suites:
            for warning in suite.warnings:
                parent.warn(pytest.PytestWarning(f"dpverify: {warning}"))
        batch, seen = _Batch(gate, parent, self.workers), Counter[str]()
        for name in gate.names:
            seen[name] += 1
            self.found_any = True
            title = name + f"[{seen[name]}]" * (seen[name] > 1)
            yield PropertyItem.from_parent(parent, name=title, batch=batch, checks=name, occurrence=seen[name] - 1)


class _File(pytest.File):
    def __init__(self, *, collection: Collection, **node: Any) -> None:
        super().__init__(**node)
        self.collection, self.was_read = collection, False

    def collect(self) -> Iterator[PropertyItem]:
        self.was_read = True
        return self.collection.items(self)


class _Batch:
    """The selected properties of one target, checked together when the first is wanted, since they share work."""

    def __init__(self, gate: Gate, parent: pytest.Collector, workers: Workers) -> None:
        self.gate, self.session, self.directory = gate, parent.session, os.getcwd()
        self.key, self.workers = str(parent.path), workers

    @cached_property
    def report(self) -> Report | InputError:
        return self.workers.once(self.key, self._check)

    def _check(self) -> Report | InputError:
        selected = (item.checks for item in self.session.items if isinstance(item, PropertyItem) and item.batch is self)
        self.gate.options = replace(self.gate.options, only=tuple(map(glob.escape, selected)))
        try:
            return self.gate.check()
        except InputError as error:
            return error


class PropertyItem(pytest.Item):
    """Passes only if proved. A known failure is an xfail, and fails once it holds."""

    def __init__(self, *, batch: _Batch, checks: str, occurrence: int, **node: Any) -> None:
        super().__init__(**node)
        self.batch, self.checks, self.occurrence = batch, checks, occurrence
        self.add_marker("dpverify")

    def runtest(self) -> None:
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.batch.directory)  # an earlier test may have moved
            report = self.batch.report
            if isinstance(report, InputError):
                pytest.fail(f"dpverify: {report}", pytrace=False)
            self._judge(report, [r for r in report.results if name_of(r) == self.checks][self.occurrence])

    def _judge(self, report: Report, result: Result) -> None:
        if report.excuses(result):
            pytest.xfail(f"known failure: {wording.one_line(result)}")
        if result.verdict is Verdict.VACUOUS:
            pytest.skip(wording.one_line(result))
        if result.verdict is not Verdict.PROVED:
            pytest.fail(f"{result.verdict}: {text.account(result)}", pytrace=False)
        for entry in report.mended:
            if matches(self.checks, entry):
                pytest.fail(wording.mended(entry), pytrace=False)
        self.user_properties.append(("scope", wording.scope(result)))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
