"""Writing a file so that a crash or a full disk leaves the earlier one whole."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from locum.errors import LocumError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` in one step, once the block has ended without error."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        if target.is_char_device() or target.is_fifo():  # such as /dev/null, which must not be replaced
            with tempfile.TemporaryFile() as spool, target.open("wb") as device:
                yield cast(BinaryIO, spool)  # a zip's writer seeks, which a device only pretends to do
                spool.seek(0)
                shutil.copyfileobj(spool, device)
            return
        try:
            with draft.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise LocumError(f"Cannot write {path}: {error.strerror or error}.") from error
