"""Finding the recorded runs that belong to a study, although its file has a new name or its command's files changed."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from polyfid.errors import PolyfidError
from polyfid.names import quoted
from polyfid.runner.fingerprints import fingerprint
from polyfid.runner.simulator import NAMED, SETTLED, Simulator
from polyfid.runner.store import STORE_NAME, RunStore, is_running


def _recipes_of(simulator: Simulator, home: Path) -> dict[str, dict[str, Any]]:
    """The store's recipes that differ from the simulator's in no more than the files that its commands name."""
    try:
        with RunStore(home) as store:
            recipes = store.recipes()
    except PolyfidError:
        return {}  # It is reported when the store is used.
    return {
        recipe: description
        for recipe, (_, description) in recipes.items()
        if fingerprint({key: description[key] for key in description.keys() - {NAMED, SETTLED}}) == simulator.core
    }


def find_home(path: Path, own: Path, simulators: Collection[Simulator]) -> Path:
    """``own``, unless it has no store and these simulators' runs lie in a folder whose study file is gone."""
    if (own / STORE_NAME).exists():
        return own
    left = []
    for home in sorted(store.parent for store in path.parent.resolve().glob(f"*.runs/{STORE_NAME}")):
        if not any(home.with_suffix(suffix).exists() for suffix in {".toml", path.suffix}):
            left += [home] * any(_recipes_of(simulator, home) for simulator in simulators)
    if len(left) > 1:
        raise PolyfidError(
            f"{path} has no runs, but {quoted([home.name for home in left])} hold runs of it under other names. Rename "
            f"the one to go on with to {own.name}, or move them away to start afresh."
        )
    return left[0] if left else own


def move_home(home: Path, own: Path) -> None:
    """Give the runs of a renamed study its new name."""
    if is_running(home):
        raise PolyfidError(f"This study is already running under its old name, in {home}. Wait for it, or stop it.")
    try:
        home.rename(own)
    except OSError as error:
        raise PolyfidError(f"{home} holds this study's runs. Rename it to {own.name} ({error.strerror}).") from None


def choose_recipe(simulator: Simulator, home: Path) -> None:
    """Go on with the latest recipe whose named files are as they were, or else start one that rests on them all."""
    named = simulator.named
    for recipe, description in reversed(_recipes_of(simulator, home).items()):
        recorded = description.get(NAMED, {})
        if named.are_as(recorded):
            # Files that have come since are results, unless no run has yet ended well: one may have been missing.
            settled = description.get(SETTLED, False)
            named.rest_on(recorded if settled else named.paths, recorded, settled=settled)
            simulator.recipe = recipe
            return
    named.rest_on(named.paths)
    if named.fingerprints:
        simulator.recipe = fingerprint([simulator.core, named.fingerprints])
