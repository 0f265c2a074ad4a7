"""How a command writes files: they appear whole or not at all, and nothing is lost without `--force`.

One rule says what may be replaced: a file that the same command wrote, and that nobody has changed. The proof
is a receipt, the checksums of what it wrote. An export carries its own; any other lies in a hidden file
beside it. A model may be the last copy, so an export must also show that it can be made again.
"""

import filecmp
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from hpo.signals import uninterrupted
from trainers.errors import InputError

_PREFIX, _DRAFT, _LOCK = ".hpo-", "draft", "lock"


@contextmanager
def staged(folder: Path, *, force: bool, earlier: Callable[[], Collection[Path]] = tuple) -> Iterator[Path]:
    """An empty folder to fill. If the block ends well, its files move to the same places in `folder`.

    `earlier` finds what the command wrote there before and could write again. Those files are replaced or
    removed. Any other file stays; if it is in the way, nothing is written unless `force` is given.
    """
    with _writing_to(folder):
        # On the same file system, so that a move is a rename.
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        with _draft_in(nearest) as draft:
            yield draft
            # Asked only now: the block can take long, and files may have changed meanwhile.
            _publish(draft, folder, {path.resolve() for path in earlier()}, force)


@contextmanager
def staged_file(file: Path, command: str | None, *, force: bool) -> Iterator[Path]:
    """The same for one file and any that are written beside it, with a receipt in the name of `command`.

    Without a command there is no receipt, and so the next run replaces nothing.
    """
    if _is_stream(file):
        # What has gone down a pipe cannot be taken back, so it waits in a file.
        with _writing_to(file), TemporaryDirectory() as temporary:
            yield (draft := Path(temporary, file.name))
            descriptor = _descriptor(file)
            stream = file.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb")
            with stream, draft.open("rb") as whole:
                shutil.copyfileobj(whole, stream)
        return
    file = file.resolve()
    with staged(file.parent, force=force, earlier=partial(_earlier, file, command)) as draft:
        yield draft / file.name
        if command:
            files = {path.relative_to(draft).as_posix(): _checksum(path) for path in _files_in(draft)}
            _receipt(draft / file.name).write_text(json.dumps({command: files}, indent=1), encoding="utf-8")


def require_replaceable(file: Path, command: str, *, force: bool) -> None:
    """Refuse now what `staged_file` would refuse only after the work."""
    if force or _is_stream(file) or not (file.is_file() and file.stat().st_size):
        return
    with _writing_to(file):
        if file.resolve() not in _earlier(file.resolve(), command):
            raise _in_the_way(file)


def unchanged(folder: Path, checksums: Mapping[str, str]) -> list[Path]:
    """The files of a receipt that are still as they were written."""
    inside = [name for name in checksums if not Path(name).is_absolute() and ".." not in Path(name).parts]
    present = {folder / name: checksums[name] for name in inside if (folder / name).is_file()}
    return [path for path, checksum in present.items() if _checksum(path) == checksum]


def would_be_lost(what: str) -> InputError:
    return InputError(f"{what}, and would be lost. Choose another --out, or replace it with --force.")


def _in_the_way(file: Path) -> InputError:
    return would_be_lost(f"{file} holds something that this command cannot write again")


def _receipt(file: Path) -> Path:
    return file.with_name(f".{file.name}.sha256.json")


def _earlier(file: Path, command: str | None) -> list[Path]:
    if not (receipt := _receipt(file)).is_file():
        return []
    try:
        checksums = dict(json.loads(receipt.read_bytes())[command])
    except (ValueError, KeyError, TypeError):  # It is damaged, or another command's.
        checksums = {}
    return [receipt, *unchanged(file.parent, checksums)]


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_stream(file: Path) -> bool:
    return file.is_char_device() or file.is_fifo() or _descriptor(file) is not None


def _descriptor(file: Path) -> int | None:
    """Such as 1 for /dev/stdout. The shell has opened that, perhaps to append, and it is written as it is."""
    while file.parent.resolve() != Path("/dev/fd").resolve():
        if not (file.is_symlink() and file.exists()):
            return None
        file = file.parent / file.readlink()
    return int(file.name) if file.name.isdecimal() else None


@contextmanager
def _writing_to(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"Cannot write to {place}: {cause}. Choose another --out.") from error


@contextmanager
def _draft_in(folder: Path) -> Iterator[Path]:
    """A draft is locked while its command lives. Those of commands that were killed are removed first."""
    for left in [draft.parent for draft in folder.glob(f"{_PREFIX}{'?' * 8}/{_DRAFT}")]:
        with suppress(OSError):  # such as the timeout of a lock that is held
            if {path.name for path in left.iterdir()} <= {_DRAFT, _LOCK}:
                FileLock(left / _LOCK).acquire(blocking=False).lock.release()
                shutil.rmtree(left)
    with (
        TemporaryDirectory(prefix=_PREFIX, dir=folder, ignore_cleanup_errors=True) as temporary,
        FileLock(Path(temporary, _LOCK)),
    ):
        (draft := Path(temporary, _DRAFT)).mkdir()
        yield draft


def _files_in(draft: Path) -> list[Path]:
    return sorted(path for path in draft.rglob("*") if path.is_file())


def _publish(draft: Path, folder: Path, earlier: set[Path], force: bool) -> None:
    moves = {new: (folder / new.relative_to(draft)).resolve() for new in _files_in(draft)}
    for new, old in moves.items():
        if old.is_dir():
            raise InputError(f"{old} is a folder, where a file must go. Choose another --out.")
        if old.exists():
            if not (force or old in earlier or _nothing_to_lose(old, new)):
                raise _in_the_way(old)
            shutil.copymode(old, new)  # A file that the user made private stays so.
    for new, old in moves.items():
        old.parent.mkdir(parents=True, exist_ok=True)
        with new.open("rb") as file:
            os.fsync(file.fileno())
    with uninterrupted():
        for new, old in moves.items():
            new.replace(old)
        for stale in earlier - set(moves.values()):
            stale.unlink()


def _nothing_to_lose(old: Path, new: Path) -> bool:
    return old.stat().st_size == 0 or filecmp.cmp(old, new, shallow=False)
