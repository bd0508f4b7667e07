"""Suite files, read into a catalog with everything that is wrong with them."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

from runner.core.datafile import RecordFile
from runner.core.suite import Suite
from runner.loading.casefiles import CASE_FILES, beside, case_file, names_file, read_cases
from runner.loading.cases import SUITE_WIDE, CaseReader, LoadingContext
from runner.loading.catalog import Catalog, LoadedSuite
from runner.loading.coerce import Location, build, field_names
from runner.loading.compatibility import check_fit
from runner.loading.config import ConfigFile
from runner.loading.discovery import rubric_files, suite_files
from runner.loading.nodes import Diagnostics, MappingNode, SequenceNode, in_order
from runner.loading.rubric_registry import RubricRegistry
from runner.loading.yamlfile import Items, read_yaml

__all__ = ["Catalog", "read_suites"]

_INHERITED = (*SUITE_WIDE, "defaults")
_ABSENCES = ("MISSING_FIELD", "NO_EXPECTATION")


def read_suites(
    paths: Sequence[Path],
    config: ConfigFile | None,
    targets: Sequence[str] = (),
    *,
    leave_out: Path | None = None,
    drafts: Mapping[Path, Path] | None = None,
) -> Catalog:
    """Read the suites under `paths` for `targets`. Without a config, the names that it would define go unchecked.

    The config file is never taken for a suite. Where it could not be read, `leave_out` says which it is.
    `drafts` names a file to read in place of another, by that one's resolved path.
    """
    catalog, diagnostics = Catalog(), Diagnostics("")
    config_path = config.path if config else leave_out
    library = RubricRegistry(rubric_files(paths, config_path.parent if config_path else Path()), diagnostics)
    reader = _SuiteReader(LoadingContext(config, library, catalog.buffer), targets, drafts or {})
    for path in suite_files(paths, config_path, diagnostics):
        reader.read(path, diagnostics.about(path))
    catalog.parts, catalog.rubrics = reader.parts, library.used
    catalog.problems, catalog.warnings = in_order(diagnostics.problems), in_order(diagnostics.warnings)
    return catalog


class _SuiteReader:
    def __init__(self, project: LoadingContext, targets: Sequence[str], drafts: Mapping[Path, Path]) -> None:
        self.parts: dict[int, LoadedSuite] = {}
        self._project = project
        self._targets = targets
        self._drafts = drafts
        self._numbers = itertools.count()
        self._files: dict[str, Path] = {}  # by the name of their suite

    def read(self, path: Path, diagnostics: Diagnostics) -> None:
        top = self._parse(self._drafts.get(path.resolve(), path), diagnostics)
        if top is None:
            return
        suite = build(Suite, top, diagnostics, also=(*_INHERITED, "cases"))
        cases = self._cases(top, diagnostics)
        if suite is None:
            return
        if self._files.setdefault(suite.name, path) != path:
            message = f'{self._files[suite.name]} also has a suite named "{suite.name}"'
            diagnostics.error("DUPLICATE_NAME", top.line_of("name"), message)
        else:
            self.parts[cases.part] = LoadedSuite(suite, cases.diagnostics.file, cases.kept, cases.source)
        check_fit(suite, cases, self._project.config, self._targets, Location(diagnostics, "cube", top.line))

    def _parse(self, path: Path, diagnostics: Diagnostics) -> MappingNode | None:
        """Check cases as they go by. If what they inherit turns out to follow them, go through the file again."""
        inherited = MappingNode()

        def sink(head: MappingNode, items: Items) -> CaseReader:
            nonlocal inherited
            inherited = inherited or head.only(_INHERITED)
            cases = CaseReader(self._project, next(self._numbers), inherited, attempt)
            cases.read(items)
            return cases

        attempt = Diagnostics(diagnostics.file)
        top = read_yaml(path, attempt, sink)
        if top and isinstance(top.get("cases"), CaseReader) and len(top.only(_INHERITED)) > len(inherited):
            inherited, attempt = top.only(_INHERITED), Diagnostics(diagnostics.file)
            top = read_yaml(path, attempt, sink)
        # Where the file breaks off, what a case seems to lack may stand further down.
        diagnostics.problems += [each for each in attempt.problems if top is not None or each.code not in _ABSENCES]
        diagnostics.warnings += attempt.warnings
        return top

    def _cases(self, top: MappingNode, diagnostics: Diagnostics) -> CaseReader:
        given, location = top.get("cases"), Location(diagnostics, "cases", top.line_of("cases"))
        if isinstance(given, CaseReader):
            cases = given
            cases.diagnostics = diagnostics
        else:
            cases = CaseReader(self._project, next(self._numbers), top, diagnostics)
            if names_file(given, CASE_FILES) or (
                isinstance(given, MappingNode) and given.keys() & field_names(RecordFile)
            ):
                before = len(diagnostics.problems)
                if (source := case_file(given, location)) and (path := beside(source.file, location)):
                    cases.diagnostics, cases.source = diagnostics.about(path), source
                    cases.read(read_cases(self._drafts.get(path.resolve(), path), source, cases.diagnostics))
                if len(diagnostics.problems) > before:
                    return cases
                given = source and source.file
            elif isinstance(given, SequenceNode):  # by way of an alias
                cases.read(zip(given, given.lines, strict=True))
            elif given is not None:
                location.mismatch("a list, or the path of a .csv, .xlsx, .json or .jsonl file", given)
                return cases
        if not cases.given and isinstance(given, str):
            location.refuse("MISSING_FIELD", f"names {given}, which holds no case")
        elif not cases.given:
            location.refuse("MISSING_FIELD", "is required, with at least one case")
        return cases
