"""Writes the generated parts of docs/reference from the code. `make docs` runs it.

A part lies between `<!-- generated: NAME -->` and `<!-- end -->`. The rest of each page is written by hand.
"""

import ast
import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import click
from pydantic import BaseModel, RootModel

import tollgraph
from tollgraph.cli.main import main
from tollgraph.config.schema import Config

REFERENCE = Path(__file__).parent / "reference"
PART = re.compile(r"<!-- generated: (\w+) -->\n.*?<!-- end -->", re.DOTALL)
# An option that this many commands have is listed once.
SHARED_BY = 5
# Plain names for the shapes that many keys share, by the first path at which each appears.
SHAPES = {
    "budgets.*.cost_usd": "limit",
    "report.totals.cost_per_request_usd": "spread",
    "compare.variants[].ratios.cost": "ratio",
    "compare.variants[].quality.variant": "quality",
    "compare.variants[].quality.variant.pass_rate": "interval",
    "advise.classes[].fan_out": "answer",
}

Model = type[BaseModel]


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in [header, *rows]]
    lines = [f"| {line} |" for line in lines]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _options(command: click.Command) -> Iterator[tuple[str, str, str]]:
    """Each option's flag, its spelling with a value, and its help."""
    context = click.Context(command)
    for option in command.params:
        if isinstance(option, click.Option) and (record := option.get_help_record(context)):
            yield max(option.opts, key=len), record[0], " ".join(record[1].split())


def commands() -> str:
    context = click.Context(main)
    found = {name: main.get_command(context, name) for name in sorted(main.list_commands(context))}
    users = defaultdict(list)
    for name, command in found.items():
        for option in _options(command):
            users[option].append(name)
    shared = [option for option, names in users.items() if len(names) >= SHARED_BY]

    parts = ["## Shared options", table(["Option", "Meaning"], [[f"`{o[1]}`", o[2]] for o in shared])]
    for name, command in found.items():
        usage = " ".join(["tollgraph", name, *command.collect_usage_pieces(click.Context(command))])
        summary = " ".join(inspect.cleandoc(command.help).split("\n\n")[0].split())
        options = list(_options(command))
        parts += [f"## {name}", f"`{usage}`", summary]
        has = [f"`{option[0]}`" for option in shared if option in options]
        lacks = [f"`{option[0]}`" for option in shared if option[0] not in [flag for flag, *_ in options]]
        if not lacks:
            parts.append("It takes all the shared options.")
        elif len(lacks) < len(has):
            parts.append(f"It takes the shared options, except {', '.join(lacks)}.")
        elif has:
            parts.append(f"It takes {', '.join(has)}.")
        if own := [[f"`{option[1]}`", option[2]] for option in options if option not in shared]:
            parts.append(table(["Option", "Meaning"], own))
    return "\n\n".join(parts)


def _signature(name: str, function: Any) -> str:
    signature = inspect.signature(function)
    plain = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    return f"{name}{inspect.Signature(plain)}"


def _methods() -> dict[str, Any]:
    return {name: f for name, f in vars(tollgraph.Traces).items() if callable(f) and not name.startswith("_")}


def python() -> str:
    lines = []
    for name in tollgraph.__all__:
        value = getattr(tollgraph, name)
        if value is tollgraph.Traces:
            lines += [_signature(f"tollgraph.Traces.{key}", method) for key, method in _methods().items()]
        elif isinstance(value, type) and issubclass(value, BaseException):
            lines.append(f"tollgraph.{name}")
        else:
            lines.append(_signature(f"tollgraph.{name}", value))
    return "\n".join(["```text", *lines, "```"])


def _inside(annotation: Any, suffix: str = "") -> Iterator[tuple[str, Any]]:
    """The types within an annotation, each with `[]` for a list around it and `.*` for a mapping."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is None or origin is Literal:
        yield suffix, annotation
    elif origin is Annotated:
        yield from _inside(arguments[0], suffix)
    elif origin is dict:
        yield from _inside(arguments[1], suffix + ".*")
    else:
        for argument in arguments:
            yield from _inside(argument, suffix + "[]" if origin in (list, tuple) else suffix)


def _is_model(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel) and not issubclass(kind, RootModel)


def fields(model: Model) -> dict[str, tuple[Any, str | None]]:
    """Each key as users see it, with its type and description."""
    model.model_rebuild()
    found = {
        f.alias or key: (f.annotation, f.description)
        for key, f in model.model_fields.items()
        if not f.exclude
    }
    return found | {key: (f.return_type, f.description) for key, f in model.model_computed_fields.items()}


def models(roots: dict[str, Model]) -> dict[Model, str]:
    """Every model under the roots, named by the first path that leads to it, since class names are private."""
    paths = {model: path for path, model in roots.items()}

    def visit(model: Model) -> Iterator[Model]:
        yield model
        for key, (annotation, _) in fields(model).items():
            for suffix, kind in _inside(annotation):
                if _is_model(kind) and kind not in paths:
                    paths[kind] = f"{paths[model]}.{key}{suffix}".lstrip(".")
                    yield from visit(kind)

    return {model: paths[model] for root in roots.values() for model in visit(root)}


def config_models() -> dict[Model, str]:
    return models({"": Config})


def _type_names() -> dict[str, Any]:
    """The names in the module of `Traces`, with those that it imports only for type checkers."""
    module = inspect.getmodule(tollgraph.Traces)
    names = dict(vars(module))
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            exec(ast.unparse(node.body), names)
    return names


def result_models() -> dict[Model, str]:
    names = _type_names()
    returned = {name: get_type_hints(method, names).get("return") for name, method in _methods().items()}
    returned["try"] = get_type_hints(tollgraph.try_change)["return"]
    returned["optimize"] = get_type_hints(tollgraph.optimize)["return"]
    return models({name: kind for name, kind in returned.items() if _is_model(kind)})


def _label(path: str) -> str:
    if path in SHAPES:
        return f"*{SHAPES[path]}*"
    return f"`{path}`" if path else "Top level"


def _keys(model: Model, paths: dict[Model, str], groups: dict[Model, str]) -> str:
    """A model's keys. Those that it inherits from a listed model or a group are given by that name."""
    named = groups | {other: f"all of {_label(path)}" for other, path in paths.items()}
    parent = next((base for base in model.__mro__[1:] if base in named), None)
    entries = [named[parent]] if parent else []
    for key, (annotation, description) in fields(model).items():
        if parent and key in fields(parent):
            continue
        notes, shape = [], ""
        for suffix, kind in _inside(annotation):
            shape = shape or suffix
            if _is_model(kind):
                if paths[kind] in SHAPES or paths[kind] != f"{paths[model]}.{key}{suffix}".lstrip("."):
                    notes.append(_label(paths[kind]))
            elif get_origin(kind) is Literal:
                notes.append(", ".join(map(str, get_args(kind))))
        if description:
            notes.append(description)
        entries.append(f"`{key}{shape}` ({'; '.join(notes)})" if notes else f"`{key}{shape}`")
    return ", ".join(entries)


def config() -> str:
    paths = config_models()
    rows = [[_label(path), _keys(model, paths, {})] for model, path in paths.items()]
    return table(["Table", "Keys"], rows)


def json() -> str:
    paths = result_models()
    at = {path: model for model, path in paths.items()}
    figures = next(base for base in at["report.totals"].__mro__ if issubclass(at["report.edges[]"], base))
    rows = [["*figures*", _keys(figures, paths, {})]]
    rows += [[_label(path), _keys(model, paths, {figures: "*figures*"})] for model, path in paths.items()]
    return table(["Object", "Keys"], rows)


PARTS = {part.__name__: part for part in (commands, python, config, json)}


def regenerated(page: str) -> str:
    return PART.sub(lambda part: f"<!-- generated: {part[1]} -->\n{PARTS[part[1]]()}\n<!-- end -->", page)


if __name__ == "__main__":
    for file in REFERENCE.glob("*.md"):
        file.write_text(regenerated(file.read_text(encoding="utf-8")), encoding="utf-8")
