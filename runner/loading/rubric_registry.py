"""The rubrics that cases can name: the user's, and the built-in ones that those do not replace."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from runner.core.errors import InvalidFiles
from runner.core.rubric import Rubric
from runner.loading.coerce import Location, build, hint
from runner.loading.nodes import Diagnostics
from runner.loading.yamlfile import read_yaml


class RubricRegistry:
    def __init__(self, files: Iterable[Path], diagnostics: Diagnostics) -> None:
        self.used: dict[str, Rubric] = {}
        self._own = _read_rubrics(files, diagnostics)

    def find(self, name: str, location: Location) -> Rubric | None:
        known = self._own if name in self._own else built_in_rubrics()
        if name not in known:
            names = [*self._own, *built_in_rubrics()]
            location.refuse("UNKNOWN_RUBRIC", f'names "{name}", which no *.rubric.yaml file defines{hint(name, names)}')
        if rubric := known.get(name):
            self.used[name] = rubric
        return rubric


@cache
def built_in_rubrics() -> dict[str, Rubric | None]:
    diagnostics = Diagnostics("")
    rubrics = _read_rubrics(sorted(Path(__file__).with_name("rubrics").glob("*.rubric.yaml")), diagnostics)
    if diagnostics.problems:
        raise InvalidFiles(diagnostics.problems)
    return rubrics


def _read_rubrics(files: Iterable[Path], diagnostics: Diagnostics) -> dict[str, Rubric | None]:
    """By name. A broken one is None, so that the cases which name it are not blamed as well."""
    rubrics: dict[str, Rubric | None] = {}
    places: dict[str, Path] = {}
    for file in files:
        here = diagnostics.about(file)
        node = read_yaml(file, here)
        if node is None:
            rubrics.setdefault(file.name.partition(".")[0], None)
            continue
        name = str(node.get("name") or file.name.partition(".")[0])
        if places.setdefault(name, file) != file:
            here.error("DUPLICATE_NAME", node.line_of("name"), f'{places[name]} also has a rubric named "{name}"')
        rubrics[name] = build(Rubric, node, here)
    return rubrics
