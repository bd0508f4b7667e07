"""Writing revised weights into a tracker file. Only their own characters change, so comments and layout stay."""

import json
import math
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from runner.core.errors import EvalError, InvalidFiles
from runner.loading.nodes import Diagnostics
from runner.screening.reading import TrackerFile, read_without_sources
from runner.screening.result import ScreeningRound
from runner.screening.tracker import FitRecord, Tracker, Weights

Edit = tuple[int, int, str]  # from, to, and what stands there instead

_BOM = "\ufeff"
_COMMENT = re.compile(r"(?<!\S)#[^\r\n]*")


def write_weights(file: TrackerFile, found: ScreeningRound) -> None:
    """The file is replaced whole or not at all, and only once the new text has been read back as what was meant."""
    path = file.path.resolve()
    tracker, _ = read_without_sources(path, Diagnostics(str(file.path)))
    if path.read_text(encoding="utf-8-sig", errors="replace") != file.text:
        raise EvalError(f"{file.path} has changed since it was read, so no weights were written")
    fitted = FitRecord(
        models=found.revision.basis.models,
        runs=found.evidence.run_ids,
        prior=tracker.fit.prior if tracker.fit else tracker.stated_weights,
        weights=_as_stated(found.revised_weights, tracker),
    )
    capabilities = {
        name: each.model_copy(update={"weight": fitted.weights[name]}) for name, each in tracker.capabilities.items()
    }
    expected = tracker.model_copy(update={"capabilities": capabilities, "fitted": fitted})
    with TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        temporary = Path(folder, path.name)
        try:
            temporary.write_bytes(_edited(path.read_bytes().decode(), tracker, fitted).encode())
            is_valid = read_without_sources(temporary, Diagnostics(""))[0] == expected
        except (InvalidFiles, KeyError, UnicodeDecodeError):
            is_valid = False
        if not is_valid:
            raise EvalError(
                f"{file.path} is unchanged: to be rewritten it must be UTF-8, "
                "and each capability must state its own weight, with no anchor or alias"
            )
        shutil.copymode(path, temporary)
        temporary.replace(path)


def _as_stated(revised: Weights, tracker: Tracker) -> Weights:
    """In the file's own unit, such as percent, so that a weight which is not revised stays as it is."""
    stated = tracker.stated_weights
    total = math.fsum(stated.values())
    digits = 4 - round(math.log10(total))
    changed = {
        name: round(total * w, digits) for name, w in revised.items() if not math.isclose(total * w, stated[name])
    }
    if changed:  # the largest takes up what rounding left over
        largest = max(changed, key=changed.__getitem__)
        changed[largest] = round(changed[largest] + total - math.fsum((stated | changed).values()), digits + 6)
    return stated | changed


def _edited(original: str, tracker: Tracker, fitted: FitRecord) -> str:
    text = original.removeprefix(_BOM)
    top = next(yaml.compose_all(text, yaml.CBaseLoader))
    edits = [_record(text, top, fitted)]
    capabilities = _entry(top, "capabilities")[1]
    for name, weight in fitted.weights.items():
        if weight != tracker.capabilities[name].weight:
            node = _entry(_entry(capabilities, name)[1], "weight")[1]
            edits.append((node.start_mark.index, node.end_mark.index, repr(weight).removesuffix(".0")))
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return _BOM + text if original.startswith(_BOM) else text


def _record(text: str, top: Any, fitted: FitRecord) -> Edit:
    """The `fitted` entry, in place of any earlier one."""
    fields, newline = fitted.model_dump(mode="json"), "\r\n" if "\r\n" in text else "\n"
    indent = newline + " " * top.value[0][0].start_mark.column
    if top.flow_style:  # such a file may be JSON, and is to stay so
        entry = f'"fitted": {json.dumps(fields)}'
    else:
        dumped = yaml.safe_dump({"fitted": fields}, default_flow_style=None, sort_keys=False, width=10_000)
        entry = indent.join(dumped.splitlines())
    if any(key.value == "fitted" for key, _ in top.value):
        key, node = _entry(top, "fitted")
        while not isinstance(node, yaml.ScalarNode) and not node.flow_style:  # a block ends after the comments below it
            node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
        start, end = key.start_mark.index, node.end_mark.index
        return start, end, indent.join([*_COMMENT.findall(text[start:end]), entry])
    if top.flow_style:
        return top.start_mark.index + 1, top.start_mark.index + 1, f"{entry},"
    end = top.end_mark.index
    remark = "# What the weights were fitted on. Changing a weight by hand makes them a new prior."
    return end, end, f"{'' if text[:end].endswith(newline) else newline}{indent}{remark}{indent}{entry}{newline}"


def _entry(mapping: Any, name: str) -> tuple[Any, Any]:
    return {key.value: (key, value) for key, value in mapping.value}[name]
