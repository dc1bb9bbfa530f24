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
from numbers import Real
from pathlib import Path, PurePath
from typing import Any

from locum.errors import LocumError, listing
from locum.execution import supervisor
from locum.execution.outcome import LONGEST_MESSAGE, Outcome
from locum.execution.printout import read_outputs

type Location = str | os.PathLike[str]

_SHELL_SYNTAX = {"|", ">", ">>", "<", "2>", "2>&1", "&&", "||", "&"}
_OWN_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)  # Windows has no sessions
_TEMPLATE_SUFFIXES = (".template", ".tmpl", ".tpl")


@dataclass(frozen=True)
class Command:
    """A program that `adapt` runs for each point, in a folder of the run's own and without a shell.

    In arguments, templates and the environment, `{name}` or `{name:.3e}` stands for that input's value,
    `{run}` for the run's number, `{here}` for `here` and `{python}` for this Python. Other braces stay.

    Args:
        arguments: The program and its arguments. One string is split at spaces, heeding quotes.
        outputs: Their names; or by name, a regular expression with one group around the value.
        templates: Files to fill in and put in the run's folder: a list, or `{name there: template}`.
        files: Files and folders to copy there unchanged.
        output_file: The file there that holds the outputs. By default they are on standard output.
        timeout: Seconds after which an attempt is ended, with all that it started, and has failed.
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
    environment: Mapping[str, Any] = field(default_factory=dict)
    folder: Location | None = None
    here: Location = "."
    texts: dict[str, str] = field(init=False, repr=False)  # read once: an edit cannot change a study part-way

    def __post_init__(self) -> None:
        here = Path(self.here).absolute()
        templates = _by_destination(self.templates)
        settled = {
            "here": here,
            "arguments": _arguments(self.arguments),
            "outputs": output_names(self.outputs),
            "files": tuple(_existing(here / each) for each in _paths(self.files, "files")),
            "texts": {name: _read(here / source) for name, source in templates.items()},
            "folder": None if self.folder is None else here / _paths(self.folder, "folder")[0],
            "output_file": None if self.output_file is None else _within_run(self.output_file),
        }
        for name, value in settled.items():
            object.__setattr__(self, name, value)
        if self.timeout is not None and not (isinstance(self.timeout, Real) and 0 < float(self.timeout) < math.inf):
            raise LocumError(f"timeout must be a number of seconds above 0, not {self.timeout!r}.")
        if type(self.retries) is not int or self.retries < 0:
            raise LocumError(f"retries must be a whole number from 0 up, not {self.retries!r}.")
        if not isinstance(self.environment, Mapping):
            raise LocumError(f"environment must give values by name, not {self.environment!r}.")

    @property
    def identity(self) -> dict[str, Any]:
        """What decides a run's outputs, as far as can be seen from here."""
        digests = {name: hashlib.sha256(ascii(text).encode()).hexdigest() for name, text in self.texts.items()}
        outputs = dict(self.outputs) if isinstance(self.outputs, Mapping) else list(self.outputs)
        return {"command": list(self.arguments), "templates": digests, "outputs": outputs}

    def check(self, example: Mapping[str, Any], local: bool) -> None:
        """Refuse, before any run, a command that would ignore an input or that cannot be found."""
        texts = [*self.arguments, *self.texts.values(), *map(str, self.environment.values())]
        if unused := [name for name in example if not any(map(_placeholders([name]).search, texts))]:
            strays = {word for text in texts for word in re.findall(r"\{\w+\}", text)}
            strays -= {f"{{{name}}}" for name in self._values(example, 0)}
            raise LocumError(
                f"The command never receives {listing(map(repr, unused))}. Write {{{unused[0]}}} in an "
                "argument or a template." + (f" These name no input: {listing(sorted(strays))}." if strays else "")
            )
        program = self._order(example, 0)["arguments"][0]
        found = shutil.which(program, path=self.environment.get("PATH")) or self._made_in_run(program)
        if local and not found:
            raise LocumError(f"The program {program!r} is not on the PATH, or is not executable.")

    def run(self, point: Mapping[str, Any], number: int, home: Path) -> Outcome:
        """Make the run, or wait for it if it is under way, or read it if it has ended."""
        order = self._order(point, number)
        for folder in self.folders(number, home):
            outcome = self._read_outcome(folder, _attempt(order | {"folder": str(folder)}))
            if not outcome.error:
                break
        return outcome

    def folders(self, number: int, home: Path) -> list[Path]:
        """One for each attempt that a run may take."""
        return [home / (f"run-{number:04}" + f".retry-{k}" * (k > 0)) for k in range(self.retries + 1)]

    def _values(self, point: Mapping[str, Any], number: int) -> dict[str, Any]:
        return {"run": number, "here": str(self.here), "python": sys.executable, **point}

    def _order(self, point: Mapping[str, Any], number: int) -> dict[str, Any]:
        values = self._values(point, number)
        arguments = [_filled(argument, values) for argument in self.arguments]
        for position in self._programs():
            arguments[position] = os.path.join(self.here, arguments[position])
        return {
            "arguments": arguments,
            "texts": {name: _filled(text, values) for name, text in self.texts.items()},
            "files": [str(path) for path in self.files],
            "environment": {name: _filled(str(value), values) for name, value in self.environment.items()},
            "timeout": self.timeout and float(self.timeout),
        }

    def _programs(self) -> Iterator[int]:
        """The arguments that name the user's own programs: an executable file, or an interpreter's script."""
        script = next((k for k, word in enumerate(self.arguments) if k and not word.startswith("-")), None)
        for position, word in enumerate(self.arguments):
            path = os.path.join(self.here, word)
            program = (position == 0 or word.startswith("./")) and os.access(path, os.X_OK)
            if (program or position == script) and os.path.isfile(path) and not self._made_in_run(word):
                yield position

    def _made_in_run(self, argument: str) -> bool:
        made = [*self.texts, *(path.name for path in self.files), self.output_file or supervisor.STDOUT]
        return any(PurePath(argument).is_relative_to(name) for name in made)

    def _read_outcome(self, folder: Path, end: dict[str, Any]) -> Outcome:
        error, source = f"The command {end['fault']}.", self.output_file or "Its standard output"
        if not end["fault"]:
            try:
                content = (folder / (self.output_file or supervisor.STDOUT)).read_bytes()
                return Outcome.of(read_outputs(content, source, self.outputs), end["seconds"], folder.name)
            except OSError as fault:
                error = f"The command ended, but {source} cannot be read: {fault.strerror}."
            except LocumError as fault:
                error = str(fault)
        if said := _tail(folder / supervisor.STDERR):
            error += f" Its standard error ends:\n{said}"
        elif end["fault"] and (said := _tail(folder / supervisor.STDOUT)):
            error += f" Its standard output ends:\n{said}"
        return Outcome(None, error, end["seconds"], folder.name)


def _attempt(order: dict[str, Any]) -> dict[str, Any]:
    folder = Path(order["folder"])
    supervisor.state_file(folder, "stop").unlink(missing_ok=True)
    # In a session of its own, the supervisor survives the terminal and a signal to the study's process group.
    finished = subprocess.run(
        [sys.executable, "-P", supervisor.__file__],
        input=json.dumps(order).encode(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
        creationflags=_OWN_GROUP,
    )
    if (end := supervisor.read_record(supervisor.state_file(folder, "end"))) is None:
        cause = finished.stderr.decode(errors="replace").strip()[-LONGEST_MESSAGE:]
        raise LocumError(f"The run in {folder} " + (f"could not be made: {cause}" if cause else "was stopped."))
    return end


def _placeholders(names: Sequence[str]) -> re.Pattern[str]:
    return re.compile(rf"\{{({'|'.join(map(re.escape, names))})(?::([-+ <>^#\d.]*[deEfFgGs]?))?\}}")


def _filled(text: str, values: Mapping[str, Any]) -> str:
    """In one pass, so that a value which looks like a placeholder stays as it is."""

    def value(match: re.Match[str]) -> str:
        try:
            return format(values[match[1]], match[2] or "")
        except ValueError as error:
            raise LocumError(f"{match[0]} cannot show the value {values[match[1]]!r}: {error}.") from None

    return _placeholders(list(values)).sub(value, text)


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
    """Bytes in any encoding, and line ends, come out of a template as they went in."""
    try:
        return path.read_bytes().decode("utf-8", "surrogateescape")
    except OSError as error:
        raise LocumError(f"Cannot read the template {path}: {error.strerror}.") from error


def _tail(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            stream.seek(max(0, stream.seek(0, os.SEEK_END) - LONGEST_MESSAGE))
            return stream.read().decode(errors="replace").strip()
    except OSError:
        return ""
