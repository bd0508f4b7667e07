"""The JSON Schema of a tracker file, with the short forms that `reading` allows."""

from runner.loading.schema import Schema, model_schema, titled
from runner.screening.tracker import Tracker


def tracker_schema() -> Schema:
    schema = model_schema(Tracker)
    schema["$defs"]["TrackedModel"]["type"] = ["object", "string"]  # only its name
    schema["$defs"]["Score"]["type"] = ["object", "number", "string", "null"]  # only its value, such as 83.5%
    return titled(schema, "tracker")
