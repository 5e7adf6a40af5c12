"""A real S3 server, SeaweedFS, on loopback and with its credentials checked.

Its store refuses most writes for 15 s after it starts. So the store runs throughout, and what tests
stop and start is its S3 gateway.
"""

import itertools
import json
import os
import shutil
import socket
import subprocess
from contextlib import suppress

from harness import AWS_KEYS, free_ports, wait_for

BUCKET = "lake"
SERVICES = ["master", "volume", "filer", "s3"]


class SeaweedFS:
    def __init__(self, folder):
        """Launches the store, and does not wait for it."""
        from pyarrow import fs  # slow to load, and most runs of a few tests do without it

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
        self._selector = fs.FileSelector
        self._numbers = itertools.count()
        self._gateway = None
        self._store = self._launch("server", self._store_flags())

    def _launch(self, command, flags):
        arguments = [f"-{name}={value}" for name, value in flags.items()]
        env = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}  # one volume, not seven
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(
                ["weed", command, "-ip.bind=127.0.0.1", *arguments],
                cwd=self.folder,
                env=env,
                stdout=log,
                stderr=log,
            )

    def _store_flags(self):
        flags = {
            "ip": "127.0.0.1",
            "dir": self.folder,
            "master.telemetry": "false",
            "volume.max": 100,
            "volume.minFreeSpace": 0,
            "filer": "true",
            "filer.localSocket": "filer.sock",
        }
        for name in ["master", "volume", "filer"]:
            flags |= {f"{name}.port": self.ports[name], f"{name}.port.grpc": self.ports[name] + 1}
        return flags

    def _gateway_flags(self):
        identity = {
            "name": "weir",
            "credentials": [{"accessKey": self.key, "secretKey": self.secret}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        return {
            "filer": f"127.0.0.1:{self.ports['filer']}.{self.ports['filer'] + 1}",
            "config": "s3.json",
            "port": self.ports["s3"],
            "port.grpc": self.ports["s3"] + 1,
            "port.iceberg": 0,
            "localSocket": "s3.sock",
        }

    def _serves(self):
        assert self._store.poll() is self._gateway.poll() is None, (self.folder / "log").read_text()
        with suppress(OSError):
            socket.create_connection(("127.0.0.1", self.ports["s3"])).close()
            self.files.create_dir(BUCKET)
            for _ in range(2):  # the very first write gets through early
                self.write("ready", b"ready")
            return True
        return False

    def start(self):
        """Returns once it takes writes."""
        if not self._gateway:
            self._gateway = self._launch("s3", self._gateway_flags())
            wait_for(self._serves, timeout=120)

    def stop(self):
        """SIGKILL. The data stays."""
        if self._gateway:
            self._gateway.kill()
            self._gateway.wait()
            self._gateway = None

    def remove(self):
        self.stop()
        self._store.kill()
        self._store.wait()
        shutil.rmtree(self.folder)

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
        found = self.files.get_file_info(self._selector(base, True, recursive=True))
        return sorted(entry.path[len(base) + 1 :] for entry in found if entry.is_file)
