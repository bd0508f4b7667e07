"""Recordings that are one JSON object each: a line of an export, a reply, or a conversation."""

from typing import Any

from runner.targets.replay.messages import exchanges, fields_of, last_turn, question_of
from runner.targets.replay.recording import Recording


def read_record(record: dict[str, Any]) -> Recording:
    """Raise ValueError if it cannot be told which case it answers."""
    case = _name(record, "caseName", "case")
    question = _name(record, "question")
    fields = record["reply"] if isinstance(record.get("reply"), dict) else record
    turns = _turns(record)
    if "messages" in record:
        messages = record["messages"]
        question = question or ("" if case else question_of(messages))
        fields = fields_of(last_turn(messages, question)) | fields
    if fields is record and _is_empty_prediction(record):
        fields = record | {"answer": ""}
    if not case and not question:
        raise ValueError('it does not say which case it answers: give it a "case", a "question" or a user message')
    return Recording(
        target=_name(record, "target"),
        suite=_name(record, "suiteName", "suite"),
        case=case,
        question=question,
        repeat=read_repeat(record.get("repeat")),
        fields={name: value for name, value in fields.items() if name not in ("messages", "turns")}
        | {"status": record.get("status")},
        fault=_fault(record) if record.get("reply", fields) is None else None,
        context={name: record[name] for name in ("history", "vars", "asOf") if record.get(name)},
        turns=turns,
    )


def _turns(record: dict[str, Any]) -> tuple[Recording, ...]:
    """Each turn of a conversation: those that the record lists, or one for each message of the user's."""
    listed = record.get("turns")
    if isinstance(listed, list) and listed and all(isinstance(each, dict) and each.get("question") for each in listed):
        return tuple(map(read_record, listed))
    found = list(exchanges(record["messages"])) if "messages" in record else []
    return tuple(Recording(question=asked, fields=fields_of(said)) for asked, said in found) if len(found) > 1 else ()


def _is_empty_prediction(record: dict[str, Any]) -> bool:
    """The system was asked and gave nothing. That is its reply, and no fault of the file."""
    said = any(record.get(name) not in (None, "") for name in ("sql", "answer", "rows", "refusal", "intent", "steps"))
    return not said and ("sql" in record or "answer" in record)


def read_repeat(value: Any) -> int | None:
    if value is None:
        return None
    digits = str(value).removesuffix(".0")  # as pandas writes a column that has gaps
    if not (digits.isdecimal() and 1 <= int(digits) < 2**31):
        raise ValueError(f'"repeat" counts from 1, and cannot be {value!r}')
    return int(digits)


def _name(record: dict[str, Any], *keys: str) -> str:
    key = next((key for key in keys if record.get(key) is not None), None)
    if key and not isinstance(record[key], str | int):
        raise ValueError(f'"{key}" should be text')
    return str(record[key]).strip() if key else ""


def _fault(record: dict[str, Any]) -> str:
    if record.get("pruned"):
        return "the recorded run's traces had been pruned"
    said = [each["message"] for each in record.get("mismatches") or ()]
    return ": ".join(["the recorded attempt had no reply", *said[:1]])
