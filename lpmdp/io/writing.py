"""Writing files so that a failure leaves the old one whole."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from lpmdp.core.errors import DataError
from lpmdp.core.labels import plain
from lpmdp.io.cells import guard, lookalikes
from lpmdp.io.reading import FilePath


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Give a scratch path with the same name, which replaces `path` if the block succeeds."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            yield Path(path)  # a pipe or a device has no contents to protect
            return
        target = Path(os.path.realpath(path))
        with TemporaryDirectory(prefix=".lpmdp-", dir=target.parent) as folder:
            scratch = Path(folder, Path(path).name)
            yield scratch
            with open(scratch, "rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            os.replace(scratch, target)
    except OSError as error:
        raise DataError(
            f"Cannot write {path}: {error.strerror or error}. Choose another place."
        ) from None


def label_text(label: Any) -> str:
    """A label as text, with NumPy's scalars spelled as Python's, in tuples too."""
    return str(plain(label))


def write_table(frame: pd.DataFrame, path: FilePath, *, delimiter: str = ",") -> None:
    """Write a DataFrame's columns, without its index, as a CSV file that `read_table` reads.

    Floats keep every digit. Text that a spreadsheet would run or convert, such as "=A1" or "007",
    gets an apostrophe in front, which `read_table` takes off. Labels that differ only in letter
    case or spacing get one on each side.
    """
    names = [_cell(name) for name in frame.columns]
    texts, columns = list(names), {i: column.array for i, (_, column) in enumerate(frame.items())}
    coded = {i: column.factorize() for i, column in columns.items() if column.dtype.kind == "O"}
    alike = set(chain(*lookalikes(label_text(x) for _, labels in coded.values() for x in labels)))
    for i, (codes, labels) in coded.items():
        written = [_cell(label, alike) for label in labels]
        columns[i] = np.array([*written, ""], dtype=object)[codes]
        texts += written
    # Excel needs a byte order mark to recognise UTF-8.
    encoding = "utf-8" if all(map(str.isascii, texts)) else "utf-8-sig"
    # A lone carriage return is quoted only if it is part of the line end.
    end = "\r\n" if any("\r" in text for text in texts) else "\n"
    with replacing(path) as scratch, open(scratch, "w", encoding=encoding, newline="") as file:
        table = pd.DataFrame(columns, copy=False)
        table.to_csv(file, sep=delimiter, header=names, index=False, lineterminator=end)


def _cell(label: Any, alike: Collection[str] = ()) -> str:
    text = label_text(label)
    return text if isinstance(label, Real) else guard(text, quoted=text in alike)
