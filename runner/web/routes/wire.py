"""Reading a request's query and body into a model, and writing JSON."""

from typing import Annotated, Any, TypeVar, get_origin

from pydantic import Field, ValidationError
from starlette.requests import Request
from starlette.responses import Response

from runner.core import jsonio
from runner.core.spec import Spec
from runner.core.text import clip
from runner.loading.coerce import hint
from runner.web.errors import HTTPError

S = TypeVar("S", bound=Spec)
Limit = Annotated[int, Field(ge=1, le=1000)]


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return jsonio.dumps(content)


def query(request: Request, model: type[S]) -> S:
    """An empty value is no value, as in a form. Only a field that is a tuple may be given twice."""
    lists = {field.alias for field in model.model_fields.values() if get_origin(field.annotation) is tuple}
    values: dict[str, object] = {}
    for name in request.query_params:
        if given := [value for value in request.query_params.getlist(name) if value]:
            if len(given) > 1 and name not in lists:
                raise HTTPError(400, f"{clip(name)}: give it only once")
            values[name] = given if name in lists else given[0]
    return checked(values, model)


async def body(request: Request, model: type[S]) -> S:
    try:
        values = jsonio.loads((await request.body()).strip() or b"{}")
    except ValueError as error:
        raise HTTPError(400, f"the body is not JSON: {error}") from None
    if not isinstance(values, dict):
        raise HTTPError(400, "the body must be a JSON object")
    return checked(values, model)


def checked(values: dict[str, Any], model: type[S]) -> S:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        name, why = str(first["loc"][0]), first["msg"].replace("a valid tuple", "a list")
        if first["type"] == "extra_forbidden":
            why = "is unknown here" + hint(name, [str(field.alias) for field in model.model_fields.values()])
        raise HTTPError(400, f"{clip(name)}: {why}") from None
