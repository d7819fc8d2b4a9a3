"""SeaweedFS as an S3 server, with one bucket and one user."""

import json
import secrets
import signal
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection

from tooling import downloads
from tooling.servers.server import HOST, Server, free_ports
from tooling.shell import Command

BUCKET = "streaming"
PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


class S3(Server):
    name = "s3"
    stop_signal = signal.SIGTERM
    kill_signal = signal.SIGKILL

    def create(self) -> dict[str, str]:
        ports = dict(zip(PORTS, free_ports(len(PORTS)), strict=True))
        key, secret = secrets.token_hex(10), secrets.token_hex(20)
        user = {"name": "streaming", "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]}
        self.data.mkdir(exist_ok=True)
        (self.folder / "s3-users.json").write_text(json.dumps({"identities": [user]}))
        (self.folder / "s3-ports.json").write_text(json.dumps(ports))
        endpoint = f"http://{HOST}:{ports['s3.port']}"
        return {"S3_ENDPOINT": endpoint, "S3_BUCKET": BUCKET, "S3_KEY": key, "S3_SECRET": secret}

    def command(self) -> Command:
        return [
            downloads.seaweedfs() / "weed",
            "-logtostderr",
            "server",
            f"-dir={self.data}",
            f"-ip={HOST}",
            f"-ip.bind={HOST}",
            *(f"-{name}={port}" for name, port in self._ports().items()),
            "-master.telemetry=false",
            "-master.peers=none",
            "-master.volumeSizeLimitMB=1024",
            "-volume.max=100",
            "-volume.minFreeSpace=0",
            "-volume.preStopSeconds=0",
            "-filer.localSocket=filer.sock",
            "-s3",
            "-s3.config=s3-users.json",
            "-s3.localSocket=s3.sock",
            "-s3.iam=false",
            "-s3.port.iceberg=0",
        ]

    def is_ready(self, log: str) -> bool:
        return "Start Seaweed S3 API Server" in log and self._has_bucket()

    def _has_bucket(self) -> bool:
        """A bucket is a folder of the filer, which this makes if it is missing."""
        with closing(HTTPConnection(HOST, self._ports()["filer.port"], timeout=10)) as filer, suppress(OSError):
            filer.request("POST", f"/buckets/{BUCKET}/")
            return filer.getresponse().status in (HTTPStatus.CREATED, HTTPStatus.CONFLICT)
        return False

    def _ports(self) -> dict[str, int]:
        return dict(json.loads((self.folder / "s3-ports.json").read_text()))
