import pytest

from dpverify.proofs import folder


@pytest.fixture
def unsolved(monkeypatch):
    """For a test of what is stale, which need not wait for the queries to be solved again."""
    monkeypatch.setattr(folder, "solve", lambda *_: [])
