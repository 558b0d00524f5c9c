from contextlib import closing

import pytest

pytest.register_assert_rewrite("harness")

from harness import Etcd, Host  # noqa: E402


@pytest.fixture
def host(tmp_path):
    with closing(Host(tmp_path)) as host:
        yield host


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """A service with no set-up, shared by a file's tests."""
    with closing(Host(tmp_path_factory.mktemp("service"))) as host:
        yield host.serve()


@pytest.fixture
def etcd(tmp_path):
    with closing(Etcd(tmp_path)) as etcd:
        etcd.wait_until_healthy()
        yield etcd
