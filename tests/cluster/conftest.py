"""One Flink cluster for all these tests. `make test-flink` builds the jar and the operators first."""

import pytest

from flink_cluster import Cluster

SMALL = {
    "taskmanager.numberOfTaskSlots": 2,
    "taskmanager.memory.task.heap.size": "384m",
    "taskmanager.memory.managed.size": "16m",
    "taskmanager.memory.jvm-metaspace.size": "512m",
    "taskmanager.load-balance.mode": "SLOTS",
    "env.java.opts.taskmanager": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}


@pytest.fixture(scope="session")
def running_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("flink"), SMALL) as cluster:
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    yield running_cluster
    running_cluster.cancel_all()
    assert [process.poll() for process in running_cluster.task_managers] == [None, None], "a TaskManager has died"
