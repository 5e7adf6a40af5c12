"""A real S3 server, SeaweedFS, on loopback and with its credentials checked."""

import itertools
import json
import os
import socket
import subprocess
from contextlib import suppress

from harness import AWS_KEYS, free_ports, wait_for

BUCKET = "lake"
SERVICES = ["master", "volume", "filer", "s3"]


class SeaweedFS:
    def __init__(self, folder):
        from pyarrow import fs  # slow to load, and most runs of a few tests do without it

        self.selector = fs.FileSelector
        self.folder = folder
        first = free_ports(2 * len(SERVICES))
        self.ports = {name: first + 2 * index for index, name in enumerate(SERVICES)}
        self.endpoint = f"http://127.0.0.1:{self.ports['s3']}"
        self.env = AWS_KEYS | {"AWS_ENDPOINT_URL": self.endpoint, "AWS_REGION": "us-east-1"}
        self.key, self.secret = AWS_KEYS["AWS_ACCESS_KEY_ID"], AWS_KEYS["AWS_SECRET_ACCESS_KEY"]
        self.files = fs.S3FileSystem(
            access_key=self.key,
            secret_key=self.secret,
            region="us-east-1",
            endpoint_override=self.endpoint,
            allow_bucket_creation=True,
        )
        self.process = None
        self._numbers = itertools.count()

    def _command(self):
        identity = {
            "name": "weir",
            "credentials": [{"accessKey": self.key, "secretKey": self.secret}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        flags = {
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "dir": self.folder,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 100,
            "volume.minFreeSpace": 0,
            "volume.preStopSeconds": 0,
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.localSocket": "s3.sock",
            "s3.port.iceberg": 0,
        }
        for name, port in self.ports.items():
            flags |= {f"{name}.port": port, f"{name}.port.grpc": port + 1}
        return ["weed", "server", *(f"-{name}={value}" for name, value in flags.items())]

    def _serves(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(OSError):
            socket.create_connection(("127.0.0.1", self.ports["s3"])).close()
            self.files.create_dir(BUCKET)
            self.write("ready", bytes(4096))
            return True
        return False

    def start(self):
        """Returns once it takes writes."""
        if not self.process:
            # It would make seven volumes, and hold writes for 15 s before the second.
            env = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
            with (self.folder / "log").open("ab") as log:
                self.process = subprocess.Popen(
                    self._command(), cwd=self.folder, env=env, stdout=log, stderr=log
                )
            wait_for(self._serves, timeout=120)

    def stop(self):
        """SIGKILL. The data stays."""
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def prefix(self):
        """A fresh one, in BUCKET."""
        return f"table-{next(self._numbers)}"

    def write(self, key, data):
        with self.files.open_output_stream(f"{BUCKET}/{key}", compression=None) as file:
            file.write(data)

    def read(self, key):
        with self.files.open_input_stream(f"{BUCKET}/{key}", compression=None) as file:
            return file.read()

    def keys(self, prefix):
        """Those under `prefix/`, without it."""
        base = f"{BUCKET}/{prefix}"
        found = self.files.get_file_info(self.selector(base, True, recursive=True))
        return sorted(entry.path[len(base) + 1 :] for entry in found if entry.is_file)
