"""The user's own modules. They go through the shell Pod to the shared volume, where every Pod finds them."""

import io
import json
import re
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Self

from hpo.config.definition import plugins_in
from hpo.config.file import NAME
from hpo.run.kubernetes.causes import with_remedy
from hpo.run.kubernetes.kubectl import SHELL, Kubectl, KubectlError
from trainers.errors import InputError
from trainers.plugins import SENT_CODE
from trainers.plugins.imports import needs_of

MOST_BYTES = 5_000_000

_CREDENTIAL = re.compile(
    rb"""-----BEGIN[ A-Z]* PRIVATE\ KEY
    | ://[^\s/:@"']*:[^\s/@"'{%$<]+@  # a URL with a password
    | \b(AKIA[A-Z0-9]{16} | (hf|gh[opsu])_[A-Za-z0-9]{30} | sk-[\w-]{32})  # of AWS, the hub, GitHub, OpenAI
    | (?i:passw(or)?d) ["'\]]* (:\ str)? \ *[:=]\ * ["'][^\s"']+["']
    | (?i:secret|token|(api|access|secret)_?key) ["'\]]* (:\ str)? \ *[:=]\ *
      ["'](?=[^"']*\d)[\w+/=.-]{16,}["']  # A tokeniser's token is shorter, or has no digit.
    """,
    re.VERBOSE,
)
_ABSENT = "import importlib.util, sys; print(*(n for n in sys.argv[1:] if not importlib.util.find_spec(n)))"
_FOLDER = f'folder="${{{SENT_CODE}:?the image is of an earlier release}}/$1"; shift; '
_CHECKSUMS = _FOLDER + 'cd "$folder" && sha256sum -- "$@"; true'
_ADD = _FOLDER + 'mkdir -p "$folder" && tar --extract --touch --skip-old-files --directory="$folder"'
_REMOVE = _FOLDER + 'rm -rf "$folder"'


@dataclass(frozen=True)
class Code:
    study: str
    """Each has a folder of its own, so that an edit for the next study does not reach one that runs."""
    files: dict[str, bytes]
    packages: list[str]

    @classmethod
    def of(cls, study: str, settings: Mapping[str, Any]) -> Self:
        """What `settings` name, by dotted key. No cluster is asked."""
        if not re.match(NAME, study):
            raise InputError(f"The name {study!r} may hold only letters, digits, '_', '-' and '.'.")
        # A backbone such as hf-hub:timm/resnet18 is no module.
        needs = needs_of(name for name in plugins_in(settings) if re.fullmatch(r"[\w.]+:[\w.]+", name))
        if (size := sum(path.stat().st_size for path in needs.files.values())) > MOST_BYTES:
            raise InputError(
                f"Your modules have {size / 1e6:.1f} MB, and at most {MOST_BYTES / 1e6:g} MB are sent to the "
                "workers. Install them as a package, here and in the cluster."
            )
        files = {name: path.read_bytes() for name, path in needs.files.items()}
        for name, source in files.items():
            if found := _CREDENTIAL.search(source):
                line = source.count(b"\n", 0, found.start()) + 1
                raise InputError(
                    f"{needs.files[name]}, line {line}, seems to hold a password or a key, and would be "
                    "copied to the cluster. Put the value in the Secret hpo-environment, and read it from "
                    "os.environ."
                )
        return cls(study, files, needs.packages)

    def send(self, kubectl: Kubectl, image: str | None) -> None:
        """`image` is the workers'. Its packages are known only if the shell Pod has it too."""
        if not (self.files or self.packages):
            return
        shell = kubectl.get(*SHELL.split("/"))
        if self.packages and shell and image == shell["spec"]["template"]["spec"]["containers"][0]["image"]:
            self._require_packages(kubectl)
        if self.files:
            if not shell:
                raise InputError(f"Your modules reach the workers through {SHELL}. Apply k8s/shell.yaml.")
            try:
                self._copy(kubectl)
            except KubectlError as error:
                raise InputError(f"Your modules cannot be sent. {with_remedy(str(error))}") from None

    def _copy(self, kubectl: Kubectl) -> None:
        """A stored study's files are never replaced: they may be the only ones with which it can go on."""

        def run(script: str, *arguments: str, stdin: bytes = b"") -> str:
            return kubectl.in_shell("sh", "-c", script, "sh", self.study, *arguments, stdin=stdin)

        studies = json.loads(kubectl.in_shell("hpo", "status", "--format=json"))
        if all(row["study"] != self.study for row in studies):
            run(_REMOVE)
        kept = (line.split() for line in run(_CHECKSUMS, *self.files).splitlines())
        if edited := [name for checksum, name in kept if checksum != sha256(self.files[name]).hexdigest()]:
            raise InputError(
                f"The study {self.study!r} already exists, with another {' and '.join(edited)}. Start a new "
                f"one with --name, or resume it with the code that it has: --study {self.study}."
            )
        run(_ADD, stdin=self._archive())

    def _require_packages(self, kubectl: Kubectl) -> None:
        if absent := kubectl.in_shell("python", "-P", "-c", _ABSENT, *self.packages).split():
            raise InputError(
                f"The study imports {' and '.join(absent)}, which the workers lack. Add a package for all "
                f"Pods with `{kubectl} exec {SHELL} -- pip install --user PACKAGE`. A module of your own "
                "must lie in the current folder."
            )

    def _archive(self) -> bytes:
        with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
            for name, source in self.files.items():
                member = tarfile.TarInfo(name)
                member.size = len(source)
                archive.addfile(member, io.BytesIO(source))
        return buffer.getvalue()
