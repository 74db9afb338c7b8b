"""One page that needs no network and no script. page.html.j2 lays it out and page.css styles it."""

from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from dpverify import __version__
from dpverify.base.results import Report, name_of, root_causes
from dpverify.report import modules, sources, wording
from dpverify.report.escape import visible

_CONTEXT = 5  # source lines on each side of a fault


def render(report: Report) -> str:
    folder = files("dpverify.report")
    environment = Environment(
        autoescape=True, finalize=_finalize, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string(folder.joinpath("page.html.j2").read_text("utf-8")).render(
        report=report,
        faults=wording.faults(report),
        fault_of={at: number for number, group in enumerate(root_causes(report.results), 1) for at in group},
        excerpt=lambda example: sources.excerpt(example, _CONTEXT),
        module_tree=modules.tree,
        name_of=name_of,
        wording=wording,
        version=__version__,
        style=Markup(folder.joinpath("page.css").read_text("utf-8")),
    )
    return page + "\n"


def _finalize(value: object) -> object:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value
