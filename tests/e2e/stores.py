"""A place for one table, on disk or on S3, behind one interface.

location          the sink's `path`
env               for every weir process: `job.run(env=store.env)`
storage_options   for delta-rs, with `location`
names(under)      the table's files, or those in one folder of it, sorted
mirror()          a local folder with the table's files as they are now; only for reading
write(key, data)  adds a file, as another program would
"""

from functools import partial
from pathlib import Path

from harness import wait_for
from seaweed import BUCKET


def keys_in(folder):
    return sorted(str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file())


def write_file(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


class DiskStore:
    storage_options = None

    def __init__(self, folder):
        self.folder = folder
        self.location = str(folder)
        self.env = {}

    def names(self, under=""):
        return [str(Path(under, key)) for key in keys_in(self.folder / under)]

    def mirror(self):
        return self.folder

    def write(self, key, data):
        write_file(self.folder / key, data)


class S3Store:
    def __init__(self, folder, server):
        self.folder, self.server = folder, server
        self.prefix = server.prefix()
        self.location = f"s3://{BUCKET}/{self.prefix}"
        self.env = server.env
        self.storage_options = server.env | {"AWS_ALLOW_HTTP": "true"}

    def names(self, under=""):
        return [str(Path(under, key)) for key in self.server.keys(Path(self.prefix, under))]

    def mirror(self):
        keys = self.names()
        for gone in set(keys_in(self.folder)).difference(keys):
            (self.folder / gone).unlink()
        for key in keys:
            is_kept = key.endswith(".parquet") and (self.folder / key).exists()  # never rewritten
            if not is_kept:
                wait_for(partial(self._copy, key))
        return self.folder

    def _copy(self, key):
        """False if a running weir has replaced the file while it was read."""
        try:
            write_file(self.folder / key, self.server.read(f"{self.prefix}/{key}"))
        except OSError as error:
            return isinstance(error, FileNotFoundError)
        return True

    def write(self, key, data):
        self.server.write(f"{self.prefix}/{key}", data)
