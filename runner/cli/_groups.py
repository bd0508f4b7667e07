"""Groups of flags. typer wants one parameter for each flag, so a parameter that is a group is expanded for it."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Any, TypeVar, get_type_hints

from pydantic import BaseModel, ValidationError

from runner.cli._output import reworded
from runner.core.errors import EvalError

if TYPE_CHECKING:
    from runner.api.options import Options

M = TypeVar("M", bound=BaseModel)


class FlagGroup:
    """Each annotated attribute of a subclass is a flag, declared as typer declares a parameter."""

    def __init__(self, **values: Any) -> None:
        vars(self).update(values)

    def settings(self) -> dict[str, Any]:
        """The fields of `Options` that these flags set. By default, each flag sets the field of its own name."""
        return dict(vars(self))


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command, so that typer sees the flags of its groups and the command receives the groups."""
    parameters: list[Parameter] = []
    groups: dict[str, tuple[type[FlagGroup], list[str]]] = {}
    for name, parameter in signature(command).parameters.items():
        group = parameter.annotation
        if isinstance(group, type) and FlagGroup in group.__mro__:
            hints = get_type_hints(group, include_extras=True)
            groups[name] = group, list(hints)
            for flag, hint in hints.items():
                default = getattr(group, flag, Parameter.empty)
                parameters.append(Parameter(flag, Parameter.KEYWORD_ONLY, default=default, annotation=hint))
        else:
            parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))

    def call(**values: Any) -> None:
        built = {name: group(**{flag: values.pop(flag) for flag in flags}) for name, (group, flags) in groups.items()}
        command(**values, **built)

    call.__doc__ = command.__doc__
    call.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    return call


def to_options(*groups: FlagGroup, **settings: Any) -> "Options":
    """Build a run's options from groups and single settings. A value of None leaves the default in place."""
    from runner.api.options import Options

    for group in groups:
        settings |= group.settings()
    return Options(**{name: value for name, value in settings.items() if value is not None})


def from_flags(model: type[M], **flags: object) -> M:
    """Validate flags by the same rules as the settings of those names in a file."""
    try:
        return model.model_validate({name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise EvalError(f"--{str(first['loc'][0]).replace('_', '-')}: {reworded(first['msg'])}") from error
