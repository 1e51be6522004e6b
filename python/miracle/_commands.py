"""Runs a command of either program, and holds what it gives."""

import json
import os
import pathlib
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd
from tqdm.auto import tqdm

from . import _native
from ._frames import Path, frame_of
from ._options import words_of


class DataWarning(UserWarning):
    """The library left something out, filled something in, or doubts a result."""


def warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=4)


class Call:
    """A command's words, with the objects that stand in for its files."""

    def __init__(self, program: str, command: str) -> None:
        self.program, self.command = program, command
        self.words: list[str] = []
        self.objects: dict[str, _native.Given] = {}

    def name(self, name: str, given: _native.Given | Path) -> str:
        """The word for an object or a file."""
        if not isinstance(given, _native.Given):
            return os.fspath(given)
        self.objects[name] = given
        return name

    def give(self, option: str, given: _native.Given | Path, name: str = "") -> None:
        self.words += [f"--{option}", self.name(name or f"the {option}", given)]

    def run(self, options: Mapping[str, Any], only_model: bool = False, is_brief: bool = False) -> _native.Finished:
        words = [os.fsencode(word) for word in self.words + words_of(self.program, self.command, options)]
        bars: list[Any] = []  # none until there has been a wait

        def show(done: float) -> None:
            if not bars:
                style = "{l_bar}{bar}| {elapsed}<{remaining}"
                quiet = bool(options.get("quiet"))
                bars.append(tqdm(desc=self.command, total=1.0, bar_format=style, leave=False, disable=quiet))
            bars[0].update(done - bars[0].n)

        try:
            finished = _native.run(
                self.program, self.command, words, self.objects, only_model, None if is_brief else show
            )
        finally:
            for bar in bars:
                bar.close()
        if not options.get("quiet"):
            warn(finished.cautions())
        return finished

    def table(self, options: Mapping[str, Any], is_brief: bool) -> pd.DataFrame:
        return frame_of(*self.run(options, is_brief=is_brief).tables()["table.tsv"])


class Result:
    """What a command gives. Each table that the program writes is an attribute: `result.pathways` for pathways.tsv.

    Attributes
    ----------
    tables : dict of DataFrame
    metrics : dict
        The contents of metrics.json.
    notes : list of str
    model : Model or None
    """

    def __init__(self, finished: _native.Finished, model: Any = None) -> None:
        self._finished = finished
        self._summary = finished.summary()
        self.tables = {name.removesuffix(".tsv"): frame_of(*cells) for name, cells in finished.tables().items()}
        self.metrics: dict[str, Any] = json.loads(finished.metrics())
        self.notes = finished.notes()
        self.model = model

    @cached_property
    def _html(self) -> str:
        return self._finished.report()

    def report(self, path: Path | None = None) -> str:
        """The page that the program writes as report.html; it is saved if there is a path."""
        if path is not None:
            pathlib.Path(path).write_text(self._html, encoding="utf-8", errors="surrogateescape")
        return self._html

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in vars(self).get("tables", {}):
            raise AttributeError(f"there is no table {name!r}, only {list(vars(self).get('tables', {}))}")
        return self.tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_html": self._html, "_finished": None}

    def __repr__(self) -> str:
        return f"{self._summary}tables: {', '.join(self.tables)}"


class SavedModel:
    """A model that is stored, and pickled, in the programs' format."""

    _kind: ClassVar[Any]

    def __init__(self, source: Path | _native.Finished) -> None:
        self._held = self._kind(source if isinstance(source, _native.Finished) else os.fsencode(source))

    def save(self, path: Path) -> None:
        """Writes the file that the program and the C++ library open."""
        self._held.save(os.fsencode(path))

    def __getstate__(self) -> bytes:
        with tempfile.TemporaryDirectory() as directory:
            self.save(path := pathlib.Path(directory, "model"))
            return path.read_bytes()

    def __setstate__(self, state: bytes) -> None:
        with tempfile.TemporaryDirectory() as directory:
            (path := pathlib.Path(directory, "model")).write_bytes(state)
            self._held = self._kind(os.fsencode(path))
