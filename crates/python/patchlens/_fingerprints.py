"""The numbers in a `Loader`'s state that tell whether another dataset has the same examples.

They leave out where the samples lie and how the recipe is written, so a state outlives a move, a pack or a new comment.
Checkpoints hold them, so what they are made of must never change.
"""

import hashlib
from collections.abc import Mapping

from patchlens import _native
from patchlens._dataset import Dataset

# A number of this size passes unchanged through JSON, and through a float64 or an int64.
_FINGERPRINT_BYTES = 6

_PARAMETER_PREFIX = "params."


def fingerprints(dataset: Dataset) -> dict[str, int]:
    """The fingerprints of a dataset's ids, of its recipe, and of each of that recipe's parameters."""
    recipe = _native.summarise_recipe(dataset._request)
    params = {_PARAMETER_PREFIX + name: _fingerprint(value) for name, value in recipe["params"].items()}
    ids = _fingerprint(str(dataset._digest_of_ids()))
    return {"ids": ids, "recipe": _fingerprint(recipe["canonical_text"]), **params}


def differences(state: Mapping[str, int], dataset: Dataset) -> list[str]:
    """What a state was saved with that `dataset` does not have. The first release's states do not tell."""
    if "recipe" not in state and "ids" not in state:
        return []
    own = fingerprints(dataset)
    differing = [name for name in own if name in state and state[name] != own[name]]
    found = []
    # The parameters only explain why the recipe differs. One that no step uses changes nothing.
    if "recipe" in differing:
        values = _native.summarise_recipe(dataset._request)["params"]
        names = [name for name in values if _PARAMETER_PREFIX + name in differing]
        found = [f"another value of the parameter `{name}`, which here is {values[name]}" for name in names]
        found = found or ["another recipe, or other settings of its steps"]
    if "ids" in differing:
        found.append("samples of other ids")
    return found


def _fingerprint(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:_FINGERPRINT_BYTES], "big")
