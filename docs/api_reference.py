"""Write api.md from the docstrings: `python docs/api_reference.py`."""

import inspect
import re
from annotationlib import Format
from functools import cached_property
from pathlib import Path

import locum

PAGE = Path(__file__).with_name("api.md")
ENTRY = re.compile(r"^    ([\w*]+(?:, \w+)*): (.*(?:\n        .*)*)", re.MULTILINE)


def prose(thing):
    """A docstring as Markdown: the entries under "Args:" or "Attributes:" become a list."""
    text = re.sub(r"^(Args|Attributes):\n", "", inspect.getdoc(thing) or "", flags=re.MULTILINE)
    return ENTRY.sub(lambda entry: f"- `{entry[1]}`: {' '.join(entry[2].split())}", text)


def call(name, thing):
    parameters = [
        p.replace(annotation=p.empty)
        for p in inspect.signature(thing, annotation_format=Format.STRING).parameters.values()
    ]
    shown = inspect.Signature([p for p in parameters if p.name != "self"])
    return f"{name}{shown}".replace("<factory>", "...")


def section(name, thing, level="###"):
    if isinstance(thing, property | cached_property):
        return [f"{level} `{name}`", prose(thing)]
    made_for_you = thing in (locum.Model, locum.Errors, locum.LocumError, locum.LocumWarning)
    signature = (
        []
        if made_for_you or (not inspect.isroutine(thing) and not inspect.isclass(thing))
        else [f"    {call(name, thing)}"]
    )
    parts = [f"{level} `{name}`", *signature, prose(thing)]
    if thing in (locum.Model, locum.Technique):
        for member, value in vars(thing).items():
            if (
                not member.startswith("_")
                and not isinstance(value, type(None) | bool | frozenset | dict)
                and value.__doc__
            ):
                parts += section(f"{name}.{member}", value, "####")
    return parts


def current_page():
    public = {name: getattr(locum, name) for name in locum.__all__}
    techniques = {
        name: each for name, each in public.items() if inspect.isclass(each) and issubclass(each, locum.Technique)
    }
    groups = {
        "Functions": {name: each for name, each in public.items() if inspect.isfunction(each)},
        "Classes": {name: each for name, each in public.items() if inspect.isclass(each) and name not in techniques},
        "Techniques": techniques,
        "Plots": {f"plot.{name}": getattr(locum.plot, name) for name in locum.plot.__all__},
    }
    parts = ["# API reference", "`python docs/api_reference.py` writes this page from the docstrings."]
    for title, members in groups.items():
        parts += [f"## {title}", *(part for name, each in members.items() for part in section(name, each))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8")
