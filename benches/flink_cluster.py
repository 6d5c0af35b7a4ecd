"""A Flink cluster on loopback: a JobManager and two TaskManagers, each a process that Flink's own script starts."""

import json
import os
import re
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

import flink

JAR = Path(__file__).resolve().parent.parent / "target/flink/weir-flink.jar"
LOOPBACK = "127.0.0.1"
PATIENCE_SECONDS = int(os.environ.get("WEIR_PATIENCE_SECONDS", "120"))
ENDS = {"FINISHED", "FAILED", "CANCELED"}

T = TypeVar("T")


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as server:
        return int(server.getsockname()[1])


def wait_for(look: Callable[[], T | None], what: str) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.1)
    return found


class Refused(Exception):
    """`flink run` has not submitted the job. The message is all that it printed."""


class Cluster:
    """Runs while it is entered, and keeps its settings, logs and temporary files in `folder`."""

    def __init__(self, folder: Path, settings: Mapping[str, object]) -> None:
        self.folder, self.port = folder, free_port()
        self.processes: list[subprocess.Popen[bytes]] = []
        self.http = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        hosts = ["jobmanager.rpc.address", "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host"]
        opened_modules = re.findall(r"--add-\S+", (flink.home() / "conf/config.yaml").read_text())
        config = {
            **dict.fromkeys([*hosts, "rest.address", "rest.bind-address"], LOOPBACK),
            "rest.port": self.port,
            "jobmanager.rpc.port": free_port(),
            "jobmanager.memory.heap.size": "512m",
            "io.tmp.dirs": str(folder / "tmp"),
            "env.java.opts.all": " ".join([*opened_modules, f"-Djava.io.tmpdir={folder / 'tmp'}"]),
            "env.java.opts.client": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            "env.java.opts.jobmanager": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            "cluster.registration.error-delay": "200ms",
            "heartbeat.interval": "1s",
            "metrics.fetcher.update-interval": "200ms",
            "web.refresh-interval": "100ms",
            **settings,
        }
        for part in ("conf", "lib", "log", "plugins", "tmp"):
            (folder / part).mkdir(parents=True)
        (folder / "conf/config.yaml").write_text("".join(f"{k}: {json.dumps(v)}\n" for k, v in config.items()))
        for pattern in ("conf/log4j*", "lib/flink-dist*", "lib/flink-connector-files*", "lib/log4j*"):
            for file in flink.home().glob(pattern):
                (folder / file.parent.name / file.name).symlink_to(file)
        places = {f"FLINK_{part.upper()}_DIR": str(folder / part) for part in ("conf", "lib", "log", "plugins")}
        # Flink's script takes $HOST for the JobManager's address, and conda sets that to a compiler's target.
        self.environment = {**os.environ, **places, "FLINK_PID_DIR": str(folder / "tmp"), "HOST": LOOPBACK}

    def __enter__(self) -> Self:
        try:
            self._start("jobmanager")
            self.task_managers = [self._start("taskmanager") for _ in range(2)]
            self._await_task_managers()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            self._kill(process)

    def replace_task_manager(self, number: int) -> None:
        """Kills one without warning, and starts another."""
        self._kill(self.task_managers[number])
        self.task_managers[number] = self._start("taskmanager")

    def rest(self, path: str, body: object = None, method: str | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"http://{LOOPBACK}:{self.port}{path}", data, method=method)
        with self.http.open(request, timeout=PATIENCE_SECONDS) as response:
            return json.load(response)

    def submit(self, *arguments: object) -> "Job":
        """Submits a job with `flink run`, which takes these arguments."""
        command = [str(word) for word in (flink.home() / "bin/flink", "run", "--detached", *arguments)]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True, check=False)
        submitted = re.search(r"submitted with JobID (\w+)", done.stdout)
        if not submitted:
            raise Refused(done.stdout + done.stderr)
        return Job(self, submitted[1])

    def cancel_all(self) -> None:
        for job in self.rest("/jobs")["jobs"]:
            if job["status"] not in ENDS:
                self.rest(f"/jobs/{job['id']}", method="PATCH")
                Job(self, job["id"]).end()

    def _start(self, role: str) -> subprocess.Popen[bytes]:
        with (self.folder / f"log/{role}-{len(self.processes)}.out").open("wb") as log:
            command: list[str | Path] = [flink.home() / f"bin/{role}.sh", "start-foreground"]
            process = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)
        self.processes.append(process)
        return process

    def _kill(self, process: subprocess.Popen[bytes]) -> None:
        # The script has replaced itself with the JVM.
        process.kill()
        process.wait()

    def _await_task_managers(self) -> None:
        def are_there() -> bool:
            if any(process.poll() is not None for process in self.processes):
                raise RuntimeError(f"Flink has not started; see {self.folder / 'log'}")
            try:
                return bool(self.rest("/overview")["taskmanagers"] == len(self.task_managers))
            except OSError:
                return False

        wait_for(are_there, "the TaskManagers")


class Job:
    def __init__(self, cluster: Cluster, job_id: str) -> None:
        self.cluster, self.id = cluster, job_id

    def get(self, path: str = "") -> Any:
        return self.cluster.rest(f"/jobs/{self.id}{path}")

    def end(self) -> str:
        """Waits for the job to end, and gives its last state."""
        return wait_for(lambda: str(state) if (state := self.get("/status")["status"]) in ENDS else None, "the end")

    def finish(self) -> None:
        if self.end() != "FINISHED":
            raise RuntimeError(self.failures())

    def failures(self) -> str:
        return "\n".join(entry["stacktrace"] for entry in self.get("/exceptions")["exceptionHistory"]["entries"])

    def until(self, look: Callable[[], T | None], what: str) -> T:
        """As `wait_for`, while the job is running."""

        def look_while_running() -> T | None:
            if self.get("/status")["status"] in ENDS:
                raise RuntimeError(f"the job has ended before {what}\n{self.failures()}")
            return look()

        try:
            return wait_for(look_while_running, what)
        except TimeoutError as timeout:
            raise TimeoutError(f"{timeout}\n{self.failures()}") from None

    def metric(self, name: str) -> int:
        """The sum over all tasks of the metrics whose names end so."""
        total = 0.0
        for vertex in self.get()["vertices"]:
            path = f"/vertices/{vertex['id']}/subtasks/metrics"
            for metric in (metric["id"] for metric in self.get(path) if metric["id"].endswith(name)):
                total += sum(found["sum"] for found in self.get(f"{path}?get={metric}"))
        return int(total)

    def stop(self, savepoints: Path, drain: bool = False) -> str:
        """Stops the job with a savepoint, and gives its path."""
        body = {"targetDirectory": savepoints.resolve().as_uri(), "drain": drain}
        request = self.cluster.rest(f"/jobs/{self.id}/stop", body)["request-id"]
        outcome = wait_for(lambda: self.get(f"/savepoints/{request}").get("operation"), "the savepoint")
        if "location" not in outcome:
            raise RuntimeError(outcome["failure-cause"]["stack-trace"])
        self.finish()
        return str(outcome["location"])
