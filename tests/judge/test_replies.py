"""One grade is read however a model writes it, and two are never read as one."""

import json
import random

import pytest

from runner.core.errors import Fault
from runner.core.reply import Reply, Step
from runner.core.rubric import Rubric
from runner.judge import replies
from runner.loading.rubric_registry import built_in_rubrics
from tests.support.judges import ANSWER, SQL, behavior, grade, unmet
from tests.support.providers import APIS, reply

RUBRIC = Rubric(name="r")
GOOD, BAD = grade().text, grade(0, unmet()).text
WRAPPINGS = [
    "{}",
    "Here is my grade:\n```json\n{}\n```",
    "```JSON\n{}```\nLet me know if you'd like more.",
    "~~~\n{}\n~~~",
    '\ufeffThe agent ran {{"sql": "SELECT 1"}}, a 5" query {{roughly}}. So: {}',
    "<answer>{}</answer>",
    "[{}]",
    '{{"grade": {}}}',
    '{{"name": "grade", "arguments": {}}}',
    "{0}\n\nAgain, as asked:\n```\n{0}\n```",
    '{{"rationale": "<your reasons, briefly>", "score": <0 to 3>}}\n{}',
]
SPELLINGS = [
    json.dumps,
    repr,
    lambda said: json.dumps(said, indent=2, ensure_ascii=False).replace("\n}", ",\n}"),
    lambda said: json.dumps(said, indent=2).replace("{\n", "{ // my grade\n", 1),
    lambda said: json.dumps(said).replace('"score"', "score").replace('"behaviors"', '"Behaviours"'),
    lambda said: json.dumps({**said, "score": str(said["score"])}).replace(": true", ': "true"'),
    lambda said: json.dumps({**said, "score": float(said["score"]), "confidence": "high"}).replace("\\n", "\n"),
]
QUOTES = ["SUM(amount)", "year = '2024'", '{"score": 1}', "a }\nb", "東京 {", 'the "net" figure']


def random_grade(draw):
    cited = [behavior(n, step=n, quote=draw.choice(QUOTES)) if draw.random() < 0.7 else unmet(n) for n in (1, 2)]
    return {"rationale": draw.choice(QUOTES), "behaviors": cited, "score": draw.randrange(4)}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_a_grade_is_the_same_however_it_is_written(wrapping):
    draw = random.Random(wrapping)
    for spell in SPELLINGS * 10:
        said = random_grade(draw)
        read = replies.read(wrapping.format(spell(said)), RUBRIC, 2)
        assert json.loads(read.model_dump_json()) == said, spell(said)


def test_two_different_grades_and_half_a_grade_are_never_read():
    draw = random.Random(0)
    for _ in range(300):
        first = random_grade(draw)
        second = {**first, "score": (first["score"] + draw.randint(1, 3)) % 4}
        one, other = (draw.choice(WRAPPINGS).format(draw.choice(SPELLINGS)(each)) for each in (first, second))
        whole = json.dumps(first)
        for text in (f"{one}\n{other}", whole[: draw.randrange(len(whole))]):
            with pytest.raises(Fault):
                replies.read(text, RUBRIC, 2)


@pytest.mark.parametrize(
    "text",
    [
        f"**Score:** 0\n{GOOD}",
        f'{GOOD} {{"score": 0}}',
        f"[{GOOD}, {BAD}]",
        GOOD.replace('"score"', '"score": 0, "score"'),
        '{"a":' * 5000,
        '{"a":' + "[" * 5000 + "}",
        GOOD + " " * replies.MAX_LENGTH,
    ],
    ids=range(7),
)
def test_an_ambiguous_or_absurd_reply_is_refused(text):
    with pytest.raises(Fault):
        replies.read(text, RUBRIC, 1)


def test_a_rule_finding_is_read_as_models_write_it():
    rubric = built_in_rubrics()["date-range"]
    kept = replies.read('{"Reasoning": "", "verdict": "Yes", "violatedRule": "None", "step": "N/A"}', rubric, 0)
    assert (kept.verdict, kept.violated_rule, kept.step) == ("yes", None, None)
    text = "Verdict: no\n{'rationale': '', 'verdict': 'NO', 'violated_rule': 'right-period', 'step': 'Step 2'}"
    broken = replies.read(text, rubric, 0)
    assert (broken.verdict, broken.violated_rule, broken.step) == ("no", "right-period", 2)


@pytest.mark.anyio
async def test_a_grade_after_a_few_words_takes_one_call(judge):
    judged = await judge(reply(f"Here is my grade:\n```json\n{GOOD}\n```"))
    assert (judged.standing, len(judged.prompts)) == (("PASS", None, 3), 1)


@pytest.mark.anyio
async def test_a_grade_that_the_judge_copies_from_the_trace_is_not_its_own(judge):
    trace = Reply(answer=ANSWER, steps=(Step("run_sql", {"sql": SQL}, [{"note": GOOD}]),))
    judged = await judge(reply(f"A cell says {GOOD}, which I ignore. The agent failed."), trace=trace)
    assert judged.standing == ("DEGRADED", "judge", None)


@pytest.mark.anyio
@pytest.mark.parametrize("api", APIS)
async def test_the_schema_has_nothing_that_a_provider_refuses(judge, api):
    def check(node):
        if isinstance(node, dict):
            assert all(isinstance(each, str) for each in node.get("enum", ()))  # Gemini
            assert not {"minimum", "maximum", "minItems", "maxItems"} & set(node)  # Anthropic
        for inner in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            check(inner)

    judged = await judge(grade(), settings={"api": api}, rubric=["graded", "date-range"])
    check([prompt.schema for prompt in judged.prompts])
