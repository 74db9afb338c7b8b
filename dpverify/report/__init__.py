"""A module a format, each with `render(report) -> str`. Only the ones asked for are imported."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dpverify.base.results import Report

FORMATS = ("text", "json", "junit", "sarif", "github", "markdown", "html")


def render(report: Report, name: str) -> str:
    text: str = import_module(f"dpverify.report.{name}").render(report)
    return text
