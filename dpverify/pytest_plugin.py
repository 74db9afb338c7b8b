"""`pytest --dpverify`. Pytest imports this on every run of every project, so it only declares the options."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("dpverify")
    group.addoption("--dpverify", action="store_true", help="prove each declared property, as a test")
    group.addoption(
        "--dpverify-k", metavar="RANGE", help="numbers of coordinates (default: pyproject.toml's, else 1..)"
    )
    group.addoption(
        "--dpverify-owners", metavar="RANGE", help="numbers of owners (default: pyproject.toml's, else 1..)"
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "dpverify: a property that `pytest --dpverify` collected")
    if config.getoption("dpverify"):
        from dpverify.cli.pytest_items import Collection

        config.pluginmanager.register(Collection(config))
