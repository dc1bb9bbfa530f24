"""An external program as a simulator."""

import hashlib
import json
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from numbers import Real
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from locum.errors import LocumError, listing
from locum.execution import supervisor
from locum.execution.environment import limits_set_by_dask, without_secrets
from locum.execution.fingerprints import Setup, file_digest, files_under, secret_digest
from locum.execution.folders import claim_folder
from locum.execution.outcome import LONGEST_MESSAGE, Outcome
from locum.execution.printout import read_outputs
from locum.execution.simulator import Rounding, Run, Simulator, user_values
from locum.execution.templates import check_formats, filled, formats_of, received
from locum.inputs import InputSpace

type Location = str | os.PathLike[str]

_SHELL_SYNTAX = {"|", ">", ">>", "<", "2>", "2>&1", "&&", "||", "&"}
_OWN_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)  # Windows has no sessions
_TEMPLATE_SUFFIXES = (".template", ".tmpl", ".tpl")
_PATH_IN_TEXT = re.compile(r"""\{here\}[/\\][^\s"',;()<>]+""")


@dataclass(frozen=True)
class Command(Simulator):
    """A program that `adapt` runs for each point, in a new folder and without a shell.

    In arguments, templates and the environment, `{name}` or `{name:.3e}` stands for that input's value,
    `{run}` for the run's number, `{here}` for `here` and `{python}` for this Python. Other braces stay.
    Points are rounded as their formats round them, and a value is never wider than its format's width.

    Args:
        arguments: The program and its arguments. One string is split at spaces, except within quotes.
        outputs: Their names; or by name, a regular expression with one group around the value.
        templates: Files to fill in and put in the run's folder: a list, or `{name there: template}`.
        files: Files and folders to copy there unchanged.
        output_file: The file there that holds the outputs. By default they are on standard output.
        timeout: Seconds after which an attempt fails, and is ended with all the processes that it started.
        retries: How often a failed run is attempted again.
        environment: Further environment variables.
        folder: Where the runs' folders go. By default, beside the journal.
        here: What relative paths start from. By default, the working directory at this moment.
    """

    arguments: Sequence[Any] | str
    outputs: Sequence[str] | Mapping[str, str] = ("y",)
    _: KW_ONLY
    templates: Any = ()
    files: Any = ()
    output_file: str | None = None
    timeout: float | None = None
    retries: int = 0
    environment: Mapping[str, Any] = field(default_factory=dict, repr=False)
    folder: Location | None = None
    here: Location = "."
    texts: dict[str, str] = field(init=False, repr=False)  # the templates, read once

    detached = True

    def __post_init__(self) -> None:
        if self.timeout is not None and not (isinstance(self.timeout, Real) and 0 < float(self.timeout) < math.inf):
            raise LocumError(f"timeout must be a number of seconds above 0, not {self.timeout!r}.")
        if type(self.retries) is not int or self.retries < 0:
            raise LocumError(f"retries must be a whole number from 0 up, not {self.retries!r}.")
        if not isinstance(self.environment, Mapping):
            raise LocumError(f"environment must give values by name, not a {type(self.environment).__name__}.")
        here = Path(self.here).absolute()
        checked = {
            "here": here,
            "arguments": _arguments(self.arguments),
            "outputs": output_names(self.outputs),
            "files": tuple(_existing(here / each) for each in _paths(self.files, "files")),
            "texts": {name: _read(here / source) for name, source in _by_destination(self.templates).items()},
            "environment": {str(name): str(value) for name, value in self.environment.items()},
            "folder": None if self.folder is None else here / _paths(self.folder, "folder")[0],
            "output_file": None if self.output_file is None else _within_run(self.output_file),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if len({path.name for path in self.files}) < len(self.files):
            raise LocumError("Two of the files have the same name, so one would replace the other in a run's folder.")

    def check(self, space: InputSpace, local: bool) -> None:
        """Refuse a command that would ignore an input, cannot write all its values, or cannot be found."""
        names = [str(variable.name) for variable in space.variables]
        if unused := [name for name in names if not formats_of(name, self._all_texts)]:
            unknown = {word for text in self._all_texts for word in re.findall(r"\{(\w+)\}", text)}
            unknown = {f"{{{word}}}" for word in unknown - {*names, *self._builtins(0)}}
            raise LocumError(
                f"The command never receives {listing(map(repr, unused))}. Write {{{unused[0]}}} in an argument "
                "or a template." + (f" These name no input: {listing(sorted(unknown))}." if unknown else "")
            )
        for variable in space.variables:
            check_formats(variable, formats_of(str(variable.name), self._all_texts))
        middle = user_values(space, space.from_unit(np.full((1, len(names)), 0.5))[0])
        program = self._order(Run(0, middle))["arguments"][0]
        if local and not (self._which(program) or self._is_in_run_folder(program)):
            raise LocumError(f"The program {program!r} is not on the PATH, or is not executable.")

    def rounding(self, name: str) -> Rounding | None:
        specs = [spec for spec in formats_of(name, self._all_texts) if spec]
        return partial(received, name, specs) if specs else None

    def setup(self, salt: str) -> Setup:
        in_place, copied = dict(self._files_in_place()), self._copied()
        copied.pop(PurePath(self._output_file).as_posix(), None)
        return {
            "command": list(self.arguments),
            "templates": {name: hashlib.sha256(ascii(text).encode()).hexdigest() for name, text in self.texts.items()},
            "outputs": dict(self.outputs) if isinstance(self.outputs, Mapping) else list(self.outputs),
            "output_file": self.output_file,
            "environment": {name: secret_digest(value, salt) for name, value in self.environment.items()},
            "files": {name: file_digest(path) for name, path in copied.items()},
            "programs": {name: file_digest(path) for name, path in in_place.items() if _is_program(path)},
            "named files": {name: file_digest(path) for name, path in in_place.items() if not _is_program(path)},
        }

    def run(self, runs: Sequence[Run], home: Path | None) -> list[Outcome]:
        """Make the run, or wait for it if it is under way, or read it if it has ended."""
        assert home is not None and len(runs) == 1
        first, order = claim_folder(home, runs[0]), self._order(runs[0])
        for attempt in range(self.retries + 1):
            folder = first.with_name(f"{first.name}.retry-{attempt}") if attempt else first
            outcome = self._outcome(folder, _attempt(order | {"folder": str(folder)}))
            if not outcome.error:
                break
        return [outcome]

    def read_again(self, run: Run, home: Path) -> Outcome | None:
        folder = home / (run.outcome.folder if run.outcome else "")
        end = supervisor.read_record(supervisor.state_file(folder, "end"))
        return None if end is None else self._outcome(folder, end)

    @property
    def _all_texts(self) -> list[str]:
        return [*self.arguments, *self.texts.values(), *self.environment.values()]

    @property
    def _output_file(self) -> str:
        return self.output_file or supervisor.STDOUT

    def _builtins(self, number: int) -> dict[str, Any]:
        return {"run": number, "here": str(self.here), "python": sys.executable}

    def _order(self, run: Run) -> dict[str, Any]:
        """What the supervisor needs in order to make an attempt."""
        fill = partial(filled, values=self._builtins(run.number) | run.inputs, inputs=run.inputs)
        arguments = [fill(argument) for argument in self.arguments]
        for position in self._own_programs():
            arguments[position] = os.path.join(self.here, arguments[position])
        return {
            "arguments": arguments,
            "texts": {name: fill(text) for name, text in self.texts.items()},
            "files": [str(path) for path in self.files],
            "environment": {name: fill(value) for name, value in self.environment.items()},
            "output_file": self._output_file,
            "timeout": self.timeout and float(self.timeout),
        }

    def _own_programs(self) -> Iterator[int]:
        """The positions of the arguments that name an executable file, or an interpreter's script, in `here`."""
        script = next((k for k, word in enumerate(self.arguments) if k and not word.startswith("-")), None)
        for position, word in enumerate(self.arguments):
            path = os.path.join(self.here, word)
            program = (position == 0 or word.startswith("./")) and os.access(path, os.X_OK)
            if (program or position == script) and os.path.isfile(path) and not self._is_in_run_folder(word):
                yield position

    def _files_in_place(self) -> Iterator[tuple[str, Path]]:
        """The files that the command uses where they lie, each with the name that the user knows it by."""
        words = [self.arguments[position] for position in self._own_programs()]
        for word in [*self.arguments, *self.environment.values()]:
            words += [
                each for each in (word, word.partition("=")[2]) if each.startswith("{here}") or os.path.isabs(each)
            ]
        words += [word for text in self._all_texts for word in _PATH_IN_TEXT.findall(text)]
        paths = {word: os.path.join(self.here, word.replace("{here}", str(self.here))) for word in words}
        paths.setdefault(self.arguments[0], self._which(self.arguments[0]) or "")
        for word, path in paths.items():
            if os.path.isfile(path) and not os.path.samefile(path, sys.executable):
                yield re.sub(r"^\{here\}.", "", word), Path(path)

    def _copied(self) -> dict[str, Path]:
        """The files that are copied into a run's folder, by their names there."""
        copies = {each.relative_to(path.parent).as_posix(): each for path in self.files for each in files_under(path)}
        return {name: path for name, path in copies.items() if name not in self.texts}

    def _which(self, program: str) -> str | None:
        return shutil.which(program, path=self.environment.get("PATH"))

    def _is_in_run_folder(self, argument: str) -> bool:
        names = [*self.texts, *(path.name for path in self.files), self._output_file]
        return any(PurePath(argument).is_relative_to(name) for name in names)

    def _outcome(self, folder: Path, end: dict[str, Any]) -> Outcome:
        """The outputs of an attempt that has ended, or why it failed with the end of what it printed."""
        error, printed = f"The command {end['fault']}.", supervisor.STDOUT
        if not end["fault"]:
            try:
                return Outcome.of(self._outputs_in(folder, end), end["seconds"], folder.name)
            except LocumError as fault:
                error, printed = str(fault), self._output_file
        for name in (supervisor.STDERR, printed):
            if text := without_secrets(_tail(folder / name), self.environment)[-LONGEST_MESSAGE:]:
                error += f" {name} ends:\n{text}"
                break
        return Outcome(None, without_secrets(error, self.environment), end["seconds"], folder.name)

    def _outputs_in(self, folder: Path, end: dict[str, Any]) -> dict[str, float]:
        source = self.output_file or "The command's standard output"
        try:
            content = (folder / self._output_file).read_bytes()
        except OSError as error:
            raise LocumError(f"The command ended, but {source} cannot be read: {error.strerror}.") from None
        old = end.get("old bytes", {}).get(self._output_file)
        if old is None:  # the supervisor did not watch this file
            original = self._copied().get(PurePath(self._output_file).as_posix())
            old = len(content) if original and original.read_bytes() == content else 0
        if content and old == len(content):
            raise LocumError(f"The command did not write {source}, which is still as it was copied.")
        deck = [line for text in self.texts.values() for line in text.splitlines()]
        return read_outputs(content, source, self.outputs, old, deck)


def _attempt(order: dict[str, Any]) -> dict[str, Any]:
    """Have a supervisor carry out the order, and return its record of how the command ended."""
    folder, limits = Path(order["folder"]), limits_set_by_dask()
    supervisor.state_file(folder, "stop").unlink(missing_ok=True)
    # In a session of its own, the supervisor survives the terminal and a signal to the study's process group.
    finished = subprocess.run(
        [sys.executable, "-P", supervisor.__file__],
        input=json.dumps(order).encode(),
        env={name: value for name, value in os.environ.items() if name not in limits},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
        creationflags=_OWN_GROUP,
    )
    if (end := supervisor.read_record(supervisor.state_file(folder, "end"))) is None:
        cause = finished.stderr.decode(errors="replace").strip()[-LONGEST_MESSAGE:]
        raise LocumError(f"The run in {folder} " + (f"could not be made: {cause}" if cause else "was stopped."))
    return end


def _is_program(path: Path) -> bool:
    return os.access(path, os.X_OK) or path.suffix.lower() in (".py", ".sh", ".m", ".jl", ".r", ".pl", ".js", ".jar")


def _arguments(given: Any) -> tuple[str, ...]:
    if isinstance(given, str):
        try:
            words = shlex.split(given.replace("\\", "\\\\") if os.name == "nt" else given)
        except ValueError as error:
            raise LocumError(f"Cannot split the command {given!r}: {error}. Give it as a list.") from None
        if syntax := _SHELL_SYNTAX.intersection(words):
            raise LocumError(
                f"A command runs without a shell, so {syntax.pop()!r} would be a plain argument. Standard "
                "output is kept anyway; put several steps in a script."
            )
        given = words
    if not isinstance(given, list | tuple) or not given:
        raise LocumError(f"A command is a list of a program and its arguments, not {given!r}.")
    return tuple(map(str, given))


def output_names(given: Any) -> tuple[str, ...] | dict[str, str]:
    """The `outputs` option, checked: names, or regular expressions by name."""
    names = [given] if isinstance(given, str) else given
    named = isinstance(names, list | tuple | Mapping) and all(isinstance(n, str) and n for n in names)
    if not (named and names and len(set(names)) == len(names)):
        raise LocumError(f"outputs must be different names, or regular expressions by name, not {given!r}.")
    if not isinstance(names, Mapping):
        return tuple(names)
    for name, pattern in names.items():
        try:
            groups = re.compile(pattern).groups
        except (re.error, TypeError) as error:
            raise LocumError(f"The pattern for output {name!r} is no regular expression: {error}.") from None
        if groups != 1:
            raise LocumError(f"The pattern for output {name!r} needs one group, around the value: (\\S+).")
    return dict(names)


def _paths(given: Any, option: str) -> list[Path]:
    paths = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise LocumError(f"{option} takes file names, not {given!r}.")
    return [Path(path) for path in paths]


def _by_destination(templates: Any) -> dict[str, Path]:
    if isinstance(templates, Mapping):
        return {_within_run(name): _paths(source, "templates")[0] for name, source in templates.items()}
    sources = _paths(templates, "templates")
    named = {path.stem if path.suffix in _TEMPLATE_SUFFIXES else path.name: path for path in sources}
    if len(named) < len(sources):
        raise LocumError("Two templates have the same file name. Give them as {name in the run: template}.")
    return named


def _within_run(name: Any) -> str:
    path = _paths(name, "A file of the run")[0]
    if path.anchor or ".." in path.parts or not path.name:
        raise LocumError(f"{str(name)!r} must lie in the run's folder, or runs would overwrite each other.")
    return str(name)


def _existing(path: Path) -> Path:
    if not path.exists():
        raise LocumError(f"Cannot copy {path} into the runs' folders: it does not exist.")
    return Path(os.path.normpath(path))


def _read(path: Path) -> str:
    """A template's text, decoded so that it is written again with the same bytes whatever its encoding."""
    try:
        return path.read_bytes().decode("utf-8", "surrogateescape")
    except OSError as error:
        raise LocumError(f"Cannot read the template {path}: {error.strerror}.") from error


def _tail(path: Path) -> str:
    """The end of a file. It is longer than a message, so that the cut leaves no part of a secret there."""
    try:
        with path.open("rb") as stream:
            stream.seek(max(0, stream.seek(0, os.SEEK_END) - 4 * LONGEST_MESSAGE))
            return stream.read().decode(errors="replace").strip()
    except OSError:
        return ""
