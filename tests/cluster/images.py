"""k8s/Dockerfile and stand-ins for the public images, built without a Docker engine or a registry."""

import ast
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.needs import ROOT, program

STAND_INS = {
    "python": "docker.io/library/python:3.11-slim-bookworm",
    "busybox": "docker.io/library/busybox:1.37",
    "pause": "localhost/pause:1",
    "postgres": "docker.io/library/postgres:17",
}
# No mount or process outlives the command, and buildah's own notes under /var stay in memory.
APART = "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"
NO_NOTES = "sh", "-c", 'mount -t tmpfs none /var/lib && mount -t tmpfs none /var/cache && exec "$@"', "sh"


class Images:
    """`folder` keeps the layers, so that a second build makes only those that have changed."""

    def __init__(self, folder):
        self.folder, self.pip = folder, _pip_settings()
        (folder / "tmp").mkdir(parents=True, exist_ok=True)

    def build(self, name):
        context = shutil.copytree(
            Path(__file__).with_name("stand-ins"), self.folder / "stand-ins", dirs_exist_ok=True
        )
        (context / "pip.conf").write_text("[global]\n" + "".join(f"{k} = {v}\n" for k, v in self.pip.items()))
        if not (context / "debian.tar").exists():
            self._debian().rename(context / "debian.tar")
        for stage, tag in STAND_INS.items():
            self._build(tag, f"--target={stage}", context)
        self._build(name, f"--file={ROOT / 'k8s/Dockerfile'}", ROOT)
        self._buildah("rmi", "--prune")

    def save(self, name, layout):
        """Into a folder in OCI's layout."""
        self._buildah("push", "--quiet", name, f"oci:{layout}:{name}")

    def _debian(self):
        archive, options = self.folder / "tmp/debian.tar", self.folder / "tmp/apt.conf"
        options.write_bytes(subprocess.check_output([program("apt-config"), "dump", "Acquire"]))
        packages = "--include=catatonit,netbase,python3-venv,tzdata"
        self._run(
            program("mmdebstrap"), "--variant=apt", packages, f"--aptopt={options}", "bookworm", archive
        )
        return archive

    def _build(self, tag, *arguments):
        volumes = [f"--volume={place}:{place}:ro" for place in _places(self.pip)]
        options = "--layers", "--pull-never", "--isolation=chroot", f"--cni-config-dir={self.folder / 'tmp'}"
        self._buildah("build", *options, *volumes, f"--tag={tag}", *arguments)

    def _buildah(self, *arguments):
        storage = f"--root={self.folder / 'layers'}", "--runroot=/var/lib/run", "--storage-driver=overlay"
        self._run(*NO_NOTES, program("buildah"), *storage, *arguments)

    def _run(self, *command):
        subprocess.run([*APART, "env", f"TMPDIR={self.folder / 'tmp'}", *command], check=True)


def _pip_settings():
    """Where this machine's pip finds packages, and whom it trusts."""
    lines = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True).splitlines()
    pairs = (line.partition("=") for line in lines)
    settings = {key.rpartition(".")[2]: " ".join(ast.literal_eval(value).split()) for key, _, value in pairs}
    return {
        key: settings[key]
        for key in ("cert", "extra-index-url", "find-links", "index-url")
        if key in settings
    }


def _places(settings):
    """The files and folders that they name. An index's pages link to files beside it."""
    words = (word.removeprefix("file://") for value in settings.values() for word in value.split())
    return [word.rstrip("/").removesuffix("/simple") for word in words if word.startswith("/")]
