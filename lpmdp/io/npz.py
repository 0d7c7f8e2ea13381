"""lpmdp's own file: NumPy arrays in a zip archive, with a JSON manifest and no pickles."""

import json
import zlib
from collections.abc import Mapping
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
import scipy.sparse as sp
from numpy.lib.npyio import NpzFile

from lpmdp.core.errors import DataError, LpmdpError, TooLargeError
from lpmdp.core.labels import as_index
from lpmdp.core.mdp import MDP
from lpmdp.io.label_json import MALFORMED, from_json, to_json
from lpmdp.io.reading import FilePath, blaming
from lpmdp.io.writing import replacing

VERSION = 1
# Above the arrays of the largest model that an MDP can hold.
MOST_UNPACKED_BYTES = 64 * 2**30

_FIELDS = ("pair_state", "pair_action", "reward", "transition_reward", "terminal_values", "initial")
_DAMAGE = (*MALFORMED, BadZipFile, zlib.error, EOFError, MemoryError, RuntimeError, SyntaxError)


def write_npz(mdp: MDP, path: FilePath) -> None:
    """Write everything in a model, bit for bit."""
    arrays = {name: getattr(mdp, name) for name in _FIELDS}
    arrays |= {"data": mdp.P.data, "indices": mdp.P.indices, "indptr": mdp.P.indptr}
    manifest = {"format": "lpmdp", "version": VERSION, "sense": mdp.sense}
    manifest["columns"] = to_json(tuple(mdp.columns))
    labelled = {"states": mdp.states.to_numpy(), "actions": mdp.actions.to_numpy()}
    labelled |= {f"column_{i}": column for i, column in enumerate(mdp.columns.values())}
    for name, values in labelled.items():
        if values.dtype.kind == "O":
            manifest[name] = to_json(tuple(values))
        else:
            arrays[name] = values
    arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), dtype=np.uint8)
    # NumPy's own writer compresses harder, which takes several times as long and gains little.
    with replacing(path) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED, compresslevel=1) as file:
        for name, array in arrays.items():
            if array is not None:
                with file.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)


def read_npz(path: FilePath) -> MDP:
    """Read a file that this or an earlier version wrote, trusting nothing in it."""
    with blaming(path), open(path, "rb") as file:
        try:
            with ZipFile(file) as archive, NpzFile(file, allow_pickle=False) as arrays:
                if sum(entry.file_size for entry in archive.infolist()) > MOST_UNPACKED_BYTES:
                    limit = MOST_UNPACKED_BYTES // 2**30
                    raise TooLargeError(f"{path} unpacks to more than the limit of {limit} GiB.")
                return _model(arrays, path)
        except LpmdpError:
            raise
        except _DAMAGE as error:
            raise DataError(
                f"{path} is damaged, or was not written by lpmdp.write ({error}). Write it again; "
                "for arrays of your own, use numpy.load and MDP.from_arrays."
            ) from None


def _model(arrays: Mapping[str, Any], path: FilePath) -> MDP:
    manifest = json.loads(arrays["manifest"].tobytes())
    if manifest["version"] > VERSION:
        raise DataError(
            f"{path} has version {manifest['version']} of the format, and this lpmdp reads up to "
            f"version {VERSION}. Upgrade lpmdp."
        )

    def labelled(name: str) -> Any:
        if name in arrays:
            return arrays[name]
        return np.fromiter(map(from_json, manifest[name]), dtype=object)

    def checked(name: str, length: int | None = None, below: int | None = None) -> Any:
        """A vector of floats, or of positions if they must be `below` some count."""
        array = arrays[name]
        fits = array.ndim == 1 and length in (None, len(array))
        if below is None:
            fits = fits and array.dtype == np.float64
        else:
            fits = fits and array.dtype.kind == "i" and 0 <= array.min() <= array.max() < below
        if not fits:
            raise ValueError(f"its array {name} does not fit the rest")
        return array

    states, actions = as_index(labelled("states")), as_index(labelled("actions"))
    reward, data = checked("reward"), checked("data")
    n_states, n_pairs = len(states), len(reward)
    # The compiled kernels do not check bounds, so every position is checked here.
    start = checked("indptr", n_pairs + 1, len(data) + 1)
    if start[0] != 0 or start[-1] != len(data) or (np.diff(start) <= 0).any():
        raise ValueError("its rows are out of order")
    P = sp.csr_array((data, checked("indices", len(data), n_states), start), (n_pairs, n_states))
    if not P.has_canonical_format:
        raise ValueError("its columns are out of order")
    return MDP(
        *(states, actions, checked("pair_state", n_pairs, n_states)),
        *(checked("pair_action", n_pairs, len(actions)), P, reward),
        checked("transition_reward", len(data)) if "transition_reward" in arrays else None,
        manifest["sense"],
        checked("terminal_values", n_states),
        checked("initial", n_states) if "initial" in arrays else None,
        {name: labelled(f"column_{i}") for i, name in enumerate(from_json(manifest["columns"]))},
    )
