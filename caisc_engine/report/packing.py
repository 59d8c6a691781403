"""The page's data, made small. `assets/data.js` reads it back."""

import base64
import dataclasses
from typing import Any

import numpy as np
import orjson
from isal import igzip

from caisc_engine.core.arrays import Floats

_MISSING = -(2**15)


@dataclasses.dataclass(frozen=True)
class Rounded:
    """A large array that the page needs only to the nearest `step`."""

    values: Floats
    step: float


def pack(data: object) -> bytes:
    """Base64 of gzip of: the length of a JSON text, the text, and the arrays that it points to.

    Users' text is then no part of the page's markup, so it cannot end the element it is in.
    """
    arrays = bytearray()

    def store(values: np.ndarray, **more: float) -> dict[str, Any]:
        place = {"kind": values.dtype.name, "shape": values.shape, "offset": len(arrays)}
        # All first bytes, then all second bytes: the high ones are alike, and compress away.
        arrays.extend(values.ravel().view(np.uint8).reshape(-1, values.itemsize).T.tobytes())
        return place | more

    def describe(item: Any) -> Any:
        if isinstance(item, Rounded):
            steps = np.rint(item.values / item.step).clip(_MISSING + 1, -_MISSING - 1)
            return store(np.nan_to_num(steps, nan=_MISSING).astype("<i2"), step=item.step)
        if isinstance(item, np.ndarray):
            return store(item.astype("<f4" if item.dtype.kind == "f" else "<i4"))
        if isinstance(item, np.generic):
            return item.item()
        return {"kind": type(item).__name__, **vars(item)}

    text = orjson.dumps(data, describe, orjson.OPT_PASSTHROUGH_DATACLASS)
    return squeeze(len(text).to_bytes(4) + text + arrays)


def squeeze(data: bytes) -> bytes:
    return base64.b64encode(igzip.compress(data, 2, mtime=0))
