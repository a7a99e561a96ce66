import contextlib
import itertools
import os

import pytest
from hypothesis import HealthCheck, settings

import kdrift_nb as kd
from kdrift_nb.cluster import transport
from kdrift_nb.sandbox.tools import fetch

pytest.register_assert_rewrite("tests.gitops", "tests.harness", "tests.stories")

from tests.gitops import argo, flux, without_leftover_kinds  # noqa: E402, F401 (fixtures)
from tests.harness import LoggedSandbox, Space, forget_the_users_project  # noqa: E402
from tests.helm import use_helm  # noqa: E402
from tests.proxy import Proxy  # noqa: E402
from tests.registries import (  # noqa: E402, F401 (fixtures)
    fetches_only_from_loopback,
    git_server,
    other_shelf,
    registry,
    registry_host,
    shelf,
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")
os.environ["CHECKPOINT_DISABLE"] = "1"
os.environ["GOGC"] = "400"  # The servers and the tools then collect their garbage less often.

_numbers = itertools.count()


@pytest.fixture(autouse=True)
def no_cluster_of_the_user(monkeypatch):
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    forget_the_users_project(monkeypatch)


@pytest.fixture(scope="session")
def sandbox():
    with LoggedSandbox() as running:
        yield running


@pytest.fixture(scope="session")
def old_sandbox():
    with LoggedSandbox(
        controllers=False, server=str(fetch("kubernetes-server 1.22.*") / "bin/kube-apiserver")
    ) as running:
        yield running


@pytest.fixture
def space(sandbox, tmp_path, monkeypatch):
    """A new namespace and folder. The test fails if an audit in it sent anything but reads and dry-runs."""
    found = Space(sandbox, f"t{next(_numbers)}", tmp_path)
    found.enter(monkeypatch)
    yield found
    found.assert_nothing_was_written()


@pytest.fixture(scope="session")
def shared_space(sandbox, tmp_path_factory):
    """`space` for a fixture whose audits several tests share: `with shared_space() as space:`."""

    @contextlib.contextmanager
    def open_space(name=None):
        found = Space(sandbox, name or f"t{next(_numbers)}", tmp_path_factory.mktemp("space"))
        with pytest.MonkeyPatch.context() as monkeypatch:
            found.enter(monkeypatch)
            yield found
        found.assert_nothing_was_written()

    return open_space


@pytest.fixture
def proxy(space, monkeypatch):
    """Audits go through it from here on, and pause less between tries."""
    monkeypatch.setattr(transport, "FIRST_PAUSE", 0.005)
    with contextlib.closing(Proxy(space.sandbox)) as running:
        monkeypatch.setenv("KUBECONFIG", str(space.kubeconfig("auditor", cluster={"server": running.url})))
        yield running


@pytest.fixture(scope="session")
def demo():
    return kd.demo().audit()


@pytest.fixture(params=[3, 4], ids=["helm3", "helm4"])
def helm_version(request, space, monkeypatch):
    """That version is `helm`, for set-up and for previews."""
    use_helm(request.param, space)
    monkeypatch.setenv("PATH", space.env["PATH"])
    return request.param
