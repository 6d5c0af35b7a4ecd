"""A `weir serve` on loopback, and a client of its API, for tests and benchmarks."""

import hashlib
import http.client
import json
import os
import re
import signal
import subprocess
import threading
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

ROOT = Path(__file__).resolve().parent.parent
WEIR = ROOT / "target/release/weir"


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)

    def ok(self) -> Any:
        """The body of a success."""
        assert self.status < 300, (self.status, self.body)
        return self.json() if self.body else None

    def refusal(self, status: int) -> str:
        """The message of a refusal with this status."""
        assert self.status == status, (self.status, self.body)
        return str(self.json()["error"])


class Server:
    def __init__(self, folder: Path, *flags: object) -> None:
        self.folder, self.flags, self.address = folder, [*map(str, flags)], "127.0.0.1:0"
        self.log = folder.with_suffix(".log")
        # Compiled code is shared between runs, as a Python operator takes ten seconds to compile.
        cache = ROOT / "target/served-code"
        cache.mkdir(exist_ok=True)
        folder.mkdir()
        (folder / "compiled").symlink_to(cache)
        self.start()
        self.admin = Client(self, (folder / "admin-token").read_text().strip())

    def start(self) -> None:
        """Start it, at the address that it had before."""
        command = [WEIR, "serve", "--data-dir", self.folder, "--listen", self.address, "--log-format", "json"]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen([*map(str, command), *self.flags], stderr=log)
        while not (listening := re.search(r'"url":"(.+?)"', self.log.read_text())):
            assert self.process.poll() is None, self.log.read_text()
            time.sleep(0.002)
        self.url: str = listening[1]
        self.address = self.url.split("://")[1]

    def end(self, how: signal.Signals = signal.SIGKILL) -> int:
        assert self.process.poll() is None, f"the server has died: {self.log.read_text()}"
        self.process.send_signal(how)
        status = self.process.wait()
        assert "panicked at host" not in self.log.read_text(), self.log.read_text()
        return status

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def tenant(self, name: str, **quotas: object) -> "Client":
        body = {"name": name, "quotas": {key.replace("_", "-"): str(value) for key, value in quotas.items()}}
        return Client(self, self.admin.request("POST", "tenants", body).ok()["token"])

    def resident_mib(self) -> int:
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Client:
    """Each thread has a connection of its own."""

    def __init__(self, server: Server, token: str) -> None:
        self.server, self.token, self.local = server, token, threading.local()

    @property
    def environment(self) -> dict[str, str]:
        return {**os.environ, "WEIR_URL": self.server.url, "WEIR_TOKEN": self.token}

    def request(self, method: str, route: str, body: object = None, **headers: str) -> Reply:
        content = body.encode() if isinstance(body, str) else body
        content = content if isinstance(content, bytes | None) else json.dumps(content).encode()
        sent = {"Authorization": f"Bearer {self.token}", **{k.replace("_", "-"): v for k, v in headers.items()}}
        # The server closes a connection that has been idle, and one that it has restarted since is gone.
        connection, process, used_at = getattr(self.local, "open", (None, None, 0.0))
        if connection is None or process is not self.server.process or time.monotonic() - used_at > 20:
            connection = http.client.HTTPConnection(self.server.address, timeout=120)
        self.local.open = (None, None, 0.0)
        connection.request(method, f"/v1/{route}", content, sent)
        response = connection.getresponse()
        reply = Reply(response.status, response.headers, response.read())
        if reply.status < 300:
            self.local.open = (connection, self.server.process, time.monotonic())
        return reply

    def upload(self, component: Path) -> str:
        content = component.read_bytes()
        digest = hashlib.sha256(content).hexdigest()
        if self.request("GET", f"components/{digest}").status == 404:
            self.request("PUT", f"components/{digest}", content).ok()
        return digest

    def deployment(self, job: Path | str) -> dict[str, object]:
        """Of a sample's folder, or of the text of a job file whose paths are absolute."""
        folder, text = (job, (job / "job.toml").read_text()) if isinstance(job, Path) else (Path(), job)
        paths = [operator["component"] for operator in tomllib.loads(text)["operators"].values()]
        return {"job": text, "components": {path: self.upload(folder / path) for path in paths}}

    def deploy(self, name: str, job: Path | str, **more: object) -> Reply:
        return self.request("PUT", f"jobs/{name}", {**self.deployment(job), **more})

    def post(self, name: str, input: str, records: str | bytes, **headers: str) -> Reply:
        return self.request("POST", f"jobs/{name}/inputs/{input}", records, **headers)

    def status(self, name: str) -> Any:
        return self.request("GET", f"jobs/{name}").ok()

    def state(self, name: str, state: str, key: str) -> Any:
        return self.request("GET", f"jobs/{name}/state/{state}/{key}").ok()["value"]

    def rows(self, name: str, output: str, count: int) -> list[Any]:
        """All the rows of an output, or of `dead-letters`, once it has this many."""
        route = f"jobs/{name}/{output if output == 'dead-letters' else f'outputs/{output}'}"
        rows: list[Any] = []
        cursor = ""
        while True:
            reply = self.request("GET", f"{route}?wait={60 if len(rows) < count else 0}{cursor}")
            assert reply.status == 200, reply.body
            if not reply.body:
                assert len(rows) >= count, self.status(name)
                return rows
            rows += map(json.loads, reply.body.splitlines())
            cursor = f"&cursor={reply.headers['Weir-Cursor']}"
