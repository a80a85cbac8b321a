import pytest


@pytest.fixture
def leakproof(serve, store):
    """A service whose experiments are deleted after the test, which fails if they leave a key."""

    service = serve()
    yield service
    names = list(service.get("/config")["experiments"])
    service.put_config({}).raise_for_status()
    for name in names:
        service.admin("DELETE", f"/experiments/{name}").raise_for_status()
    assert store.client.keys("*") == store.client.keys("*{catalog}*")
