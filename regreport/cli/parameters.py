"""Adding the options of an analysis to a command, from their one definition."""

import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand

from regreport.options import Option, all_options

F = TypeVar("F", bound=Callable[..., None])

# These come first, so that the common case fits on one screen.
_COMMON = ("target", "predictors", "drop", "formula", "output", "full")


class GroupedHelp(TyperCommand):
    """Options under headings. typer does that only through rich, which would double the time that --help takes."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        for part in (self.format_usage, self.format_help_text, self.format_epilog, self.format_options):
            part(ctx, formatter)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            common = parameter.param_type_name == "argument" or parameter.name in _COMMON
            title = "Most used" if common else getattr(parameter, "rich_help_panel", None) or "Output"
            if record := parameter.get_help_record(ctx):
                groups.setdefault(title, []).append(record)
        for title, records in groups.items():
            with formatter.section(title):
                formatter.write_dl(records)


def with_options(*groups: str, but: Collection[str] = ()) -> Callable[[F], F]:
    """The command receives them in its `**given`."""

    def add(command: F) -> F:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        added = [_parameter(o) for o in all_options().values() if o.help.group in groups and o.name not in but]
        arguments = [p for p in own if p.default is p.empty]
        rest = [p.replace(kind=p.KEYWORD_ONLY) for p in own if p not in arguments]
        vars(command)["__signature__"] = inspect.Signature([*arguments, *added, *rest])
        command.__annotations__ |= {p.name: p.annotation for p in added}
        return command

    return add


def _parameter(option: Option) -> inspect.Parameter:
    about = option.help
    names = filter(None, (f"{option.flag}/{about.opposite}" if about.opposite else option.flag, about.short))
    details = typer.Option(
        *names, help=about.text, metavar=about.metavar, rich_help_panel=about.group, show_default=bool(option.default)
    )
    several = option.repeatable or about.metavar == "A,B"
    kind: Any = list[str] | None if several else option.type
    default = None if several else option.default
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, details]
    )
