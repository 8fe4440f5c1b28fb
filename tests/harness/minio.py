"""MinIO as an S3 store on loopback."""

from pathlib import Path
from urllib.parse import urlencode
from xml.etree import ElementTree

from harness.commands import Command, CommandError, run, with_environment
from harness.server import Server, free_addresses

BUCKET = "wings"
REGION = "us-east-1"
ACCESS_KEY = "wings-tests"
SECRET_KEY = "wings-tests-secret"


class Minio(Server):
    """`minio` from PATH (see `need_minio` in setup.sh), with one bucket."""

    name = "MinIO"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        [self.address] = free_addresses(1)
        self._has_bucket = False

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point an S3 client at this server."""
        return {
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_ENDPOINT": f"http://{self.address}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": REGION,
        }

    def url(self, prefix: str) -> str:
        """The URL of a prefix of the bucket, as `--store` takes it."""
        return f"s3://{BUCKET}/{prefix}"

    def objects(self, prefix: str) -> set[str]:
        """The names of the objects under `prefix/`, relative to it."""
        names: set[str] = set()
        while True:
            last = f"{prefix}/{max(names, default='')}"
            # In the order of their names, since curl signs the parameters as they stand.
            query = urlencode({"list-type": 2, "prefix": f"{prefix}/", "start-after": last})
            page = ElementTree.fromstring(self._request("GET", f"{BUCKET}?{query}"))
            keys = page.iterfind("{*}Contents/{*}Key")
            names |= {str(key.text).removeprefix(f"{prefix}/") for key in keys}
            if page.findtext("{*}IsTruncated") != "true":
                return names

    def _command(self) -> Command:
        settings = {
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
        }
        options: Command = ["--quiet", "--certs-dir", self.folder / "certs"]
        server: Command = ["minio", "server", *options, "--address", self.address]
        return with_environment(settings, [*server, self.folder / "data"])

    def _is_ready(self) -> bool:
        try:
            self._request("GET" if self._has_bucket else "PUT", BUCKET)
        except CommandError:
            return False
        self._has_bucket = True
        return True

    def _request(self, method: str, path: str) -> str:
        signing = ["--aws-sigv4", f"aws:amz:{REGION}:s3", "--user", f"{ACCESS_KEY}:{SECRET_KEY}"]
        unsigned_body = ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        curl = ["curl", "--silent", "--show-error", "--fail-with-body", "--noproxy", "*"]
        url = f"http://{self.address}/{path}"
        return run([*curl, *signing, *unsigned_body, "--request", method, url])
