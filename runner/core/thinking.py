"""Removes a model's thinking from its text, where a server or an agent has left it in."""

import re

# The marks that open and close thinking, by model family. A chat template may put the first in the prompt, as those
# of Qwen3 and DeepSeek-R1 do, so that only the second is in the reply.
_MARKS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "reasoning", "seed:think", "mm:think")},
    "[THINK]": "[/THINK]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|START_THINKING|>": "<|END_THINKING|>",  # Cohere
    "<|channel>thought": "<channel|>",  # Gemma
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",  # gpt-oss
}
_ANY_MARK = "|".join(re.escape(mark) for pair in _MARKS.items() for mark in pair)
_HAS_MARK = re.compile(_ANY_MARK)
# A mark between quotes is data, as in a query's literal or a judge's quote.
_QUOTED = r"""(?<![\w\\])"(?:[^"\\\n]|\\.)*+"|(?<!\w)'[^'\n]*+'|(?<!`)`[^`\n]++`"""
_TOKEN = re.compile(f"(?P<mark>{_ANY_MARK})|{_QUOTED}")


def without_thinking(text: str) -> str:
    if not _HAS_MARK.search(text):
        return text
    kept: list[str] = []
    start = position = 0  # of the text that is not yet kept, and of the search
    unclosed = set[str]()
    while found := _TOKEN.search(text, position):
        mark, position = found["mark"], found.end()
        if mark is None or mark in unclosed:
            continue
        if mark not in _MARKS:  # a closing mark alone: all before it is thinking
            kept, start = [], position
        elif (end := text.find(_MARKS[mark], position)) >= 0:
            kept.append(text[start : found.start()])
            start = position = end + len(_MARKS[mark])
        elif text[start : found.start()].strip():  # a sentence that mentions the mark
            unclosed.add(mark)
        else:  # the model never stopped thinking
            start = position = len(text)
    return "".join([*kept, text[start:]]).strip() if start else text
