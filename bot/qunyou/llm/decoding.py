"""The one place where a model's text is parted into words, calls, and markup that is dropped.

It is read once from left to right, so whatever begins first, such as code, holds what follows.
"""

import ast
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from qunyou.llm.parsing import dumps, json_object, loads
from qunyou.llm.schemas import wire_name

Functions = Mapping[str, Sequence[str]]
"""The names on offer, each with its parameters in order."""
Written = dict[str, Any]
"""A call as `{"name", "arguments"}`."""

MAX_CALLS = 32
NAMESPACE = r"(?:functions|default_api)\."
NAME_KEYS = ("name", "function", "tool", "tool_name", "action")
ARGUMENT_KEYS = {"arguments", "parameters", "args", "params", "input", "action_input"}
STRING = re.compile(r'''""".*?"""|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?''', re.S)
BRACKET = re.compile(rf"{STRING.pattern}|[()\[\]{{}}]", re.S)
HEAD = re.compile(
    rf"(?:function<[^<>]{{1,30}}>|call:)?(?:{NAMESPACE})?([\w.-]++)(?::\d+)?"
    r"(?:\s|<[^<>]{1,40}>|\[CALL_ID\]\w+|\[ARGS\]|```|json)*+(?=\{|\Z)"
)
DSML = r"[|｜]{1,2}\s?DSML\s?[|｜]{1,2}\s?"
NAMED = r"""(?:=|\s+name=)["']?([^"'>\s]{1,200}+)["']?([^<>]{0,200})>"""
INVOKE = re.compile(rf"<\s*(?:{DSML})?(?:invoke|function){NAMED}")
INVOKED = re.compile(rf"</\s*(?:{DSML})?(?:invoke|function)\s*>")
PARAMETER = re.compile(rf"<\s*(?:{DSML})?parameter{NAMED}")
PARAMETER_END = re.compile(rf"</\s*(?:{DSML})?parameter\s*>")
SPEAKING: Functions = {"send_message": ("content",), "send_md_message": ("content",)}
MAX_NESTING = 4
MAX_MARKS = 2000
MAX_MISREADS = 8
"""Brackets that hold no value may each cost a pass over the text."""

CODE = r"```(?s:.*?)```|~~~\w*\n(?s:.*?)\n~~~|`[^`\n´ω・]+`"
REASONING = "think|thinking|thought|reasoning"
ASIDES = "thoughts|analysis|reflection|scratchpad|cot|思考|思考过程|思维链"
"""Reasoning too, under names that a role-play card's scripts may be waiting for."""
THOUGHT = (
    r"[<◁\[【(（][|｜]?(?:/|begin_of_|start_|end_(?:of_)?)?(?:\w{1,12}:)?"
    rf"(?i:{REASONING}|(?P<aside>{ASIDES}))"
    r"(?:_\w{1,60}| \w{1,30}=[^<>\n]{1,99})? ?[|｜]?[>▷\]】)）]"
    r"|<\|channel>\w*|<channel\|>"
)
THOUGHT_END = re.compile(rf"(?=.[|｜]?(?:/|end_|channel\|))(?:{THOUGHT})", re.I)
CHANNEL = r"(?:to=[\w.-]{1,99} ?)?<\|channel\|>(?:.{0,200}?<\|message\|>|[a-z]*(?: to=\S+)?)"
CHANNEL_END = re.compile(r"(?=<\|(?:end|call|return|start|channel)\|>)|\Z")
CALLS = rf"(?:{DSML}(?:tool_|function_)?calls|(?:\w{{1,12}}:)?(?:tool|function)_calls?|tool_use)"
CALLS_TOKEN = (
    r"\[TOOL_CALLS?\]|<[|｜](?:tool[▁_]calls?(?:[▁_](?:section_)?(?:begin|start))?"
    r"|python_(?:tag|start)|START_ACTION)[|｜]?>"
)
CALLS_END = re.compile(
    rf"</\s?{CALLS}\s?>|<tool_call\|>|\[/TOOL_CALLS?\]|<[|｜][\w▁]{{1,30}}[▁_]end[|｜]>"
    rf"|<\|END_ACTION\|>|(?={CALLS_TOKEN})|\Z"
)
ROLE = r"(?:assistant|model)\b(?:<\|end\w{1,20}\|>)?"
MARK = re.compile(
    rf"(?P<code>{CODE})|(?P<thought>{THOUGHT})|(?P<channel>{CHANNEL})"
    rf"|(?P<calls><\s?{CALLS}\s?>|{CALLS_TOKEN}|(?=<\s?(?:{DSML}|function=|invoke\s+name=))<)"
    r"|(?P<end><[|｜](?:im_end|eo[tm]_id|endoftext|end[▁_]of[▁_](?:turn|text|sentence)|user)[|｜]>"
    r"|<(?:end_of_turn|turn\||eos|\|?tool_(?:result|response))>|</s>\s*+\Z"
    r"|<tool_?(?:c(?:al?l?)?)?\Z|<[|｜][a-z_]{0,20}\Z)"
    rf"|(?P<token>(?:<[|｜][a-z/][\w▁]{{1,40}}[|｜]?>|<start_of_turn>)(?:{ROLE})?|</\s?{CALLS}\s?>"
    r"|(?m:^)<system>(?s:.*?)(?:</system>|\Z)|(?m:^)</system>|(?m:^</?(?:user|assistant)>$))"
    r"|(?P<value>(?:\[\s*+)?\{\s*+[\"']"
    rf"|(?<![\w.])\[?(?:print\()?(?:{NAMESPACE})?(?P<name>[a-z][\w-]{{0,63}}+)(?:\(|(?:\[ARGS\])?\{{))",
    re.I,
)
SENTENCE_ENDS = "\n。！？!?.…~～"
QUOTES = "\"'“‘「『(（"
GOES_ON = re.compile(r"[ \t]*+[^\s<]")
HOLLOW = re.compile(r"[ .…]*+[^\x00-\x7f]? ?")
"""What stands between two tags that are merely named, such as 和."""
WRAPPED = re.compile(rf"<(answer|response|final|reply|{'|'.join(SPEAKING)})>([^<]*)(?:</\1>)?")


class Dispatcher(dict[str, Any]):
    """A tool through which further functions are called. It is sent like any other."""

    def __init__(self, tool: Mapping[str, Any], reaches: Functions) -> None:
        super().__init__(tool)
        self.reaches = reaches


def functions_of(tools: Sequence[Mapping[str, Any]]) -> Functions:
    """A name may be written as it is, or as it was sent."""
    found: dict[str, Sequence[str]] = {}
    for tool in tools:
        name, schema = tool["function"]["name"], tool["function"].get("parameters", {})
        found[name] = found[wire_name(name)] = [*schema.get("properties", ())]
        found |= tool.reaches if isinstance(tool, Dispatcher) else {}
    return found


def end_of_brackets(text: str, start: int) -> int | None:
    """Where the first bracket from `start` on is closed."""
    depth = 0
    for token in BRACKET.finditer(text, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if not depth and token[0] in ")]}":
            return token.end()
    return None


def value_of(source: str, functions: Functions) -> Any:
    """JSON or a Python literal, in which a call becomes a `Written`. None if it is neither."""
    if (value := loads(source)) is not None:
        return value
    if (head := HEAD.match(source)) and (arguments := _arguments(source[head.end() :])) is not None:
        return {"name": head[1], "arguments": arguments}
    source = STRING.sub(lambda string: string[0].replace("\n", "\\n"), source)
    try:
        with warnings.catch_warnings(action="ignore"):  # An unknown escape is no news.
            return loads(dumps(_literal(ast.parse(source, mode="eval").body, functions)))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None


def calls_of(value: Any, functions: Functions) -> list[Written]:
    """The calls that a value spells. None at all if any part of it is something else."""
    if isinstance(value, dict) and "tool_calls" in value:
        value = value["tool_calls"]
    calls = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict) and isinstance(item.get("function"), dict):
            item = item["function"]
        if not isinstance(item, dict) or not (key := next(filter(item.get, NAME_KEYS), None)):
            return []
        name = re.sub(NAMESPACE, "", str(item[key]))
        rest = {k: v for k, v in item.items() if k not in (key, "id", "type", "tool_call_id")}
        if len(rest) == 1 and rest.keys() <= ARGUMENT_KEYS:
            (rest,) = rest.values()
        elif not rest.keys() <= {*functions.get(name, ())}:
            return []
        calls.append({"name": name, "arguments": rest})
    return calls


def calls_in(block: str, functions: Functions) -> list[Written]:
    """The whole calls in a stretch of text that a model's own tokens set aside for calls."""
    if INVOKE.search(block):
        return _invoked(block)
    name, *pairs = block.strip().split("<arg_key>")
    if pairs:
        split = (pair.partition("</arg_key>") for pair in pairs)
        arguments = {
            key.strip(): _typed(re.sub(r"</?arg_value>", "", value).strip())
            for key, _, value in split
        }
        return [{"name": name.strip(), "arguments": arguments}]
    sources: list[str] = []
    place = 0
    start = head.end() if (head := HEAD.match(block := block.strip())) else 0
    while len(sources) < MAX_CALLS and (end := end_of_brackets(block, max(start, place))):
        sources.append(block[place:end].lstrip(" \n;,").removeprefix("```json").strip())
        place = end
    values = (value_of(source, functions) or json_object(source) for source in sources)
    calls = [call for value in values for call in calls_of(value, functions)]
    return calls or ([{"name": name, "arguments": {}}] if name in functions else [])


def _arguments(source: str) -> dict[str, Any] | None:
    """Gemma has a token for a quotation mark."""
    pieces = source.split('<|"|>')
    return json_object("".join(dumps(p) if n % 2 else p for n, p in enumerate(pieces)))


def _literal(node: ast.expr, functions: Functions) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items):
            return [_literal(item, functions) for item in items]
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return {ast.literal_eval(k): _literal(v, functions) for k, v in pairs if k}
        case ast.Name("true" | "false" | "null" as word):
            return loads(word)
        case ast.Call(ast.Name("print"), [ast.Call() as inner]):
            return _literal(inner, functions)
        case ast.Call(callee, listed, keywords):
            name = re.sub(NAMESPACE, "", ast.unparse(callee)).removesuffix(".call")
            given = [_literal(item, functions) for item in listed]
            if len(given) == 1 and isinstance(given[0], dict) and not keywords:
                return {"name": name, "arguments": given[0]}
            arguments = dict(zip(functions.get(name, ())[: len(given)], given, strict=True))
            arguments |= {str(word.arg): _literal(word.value, functions) for word in keywords}
            return {"name": name, "arguments": arguments}
    return ast.literal_eval(node)


def _invoked(block: str) -> list[Written]:
    calls = []
    for piece in INVOKED.split(block)[:-1]:
        if not (head := INVOKE.search(piece)):
            continue
        arguments = {}
        for part in PARAMETER_END.split(piece)[:-1]:
            if found := PARAMETER.search(part):
                value = part[found.end() :].strip("\n")
                arguments[found[1]] = value if 'string="true"' in found[2] else _typed(value)
        if len(arguments) >= len(PARAMETER.findall(piece)):
            calls.append({"name": head[1], "arguments": arguments or piece[head.end() :].strip()})
    return calls


def _typed(value: str) -> Any:
    """Tags carry no types. Scalars stay text, which a function's signature converts."""
    parsed = loads(value)
    return parsed if isinstance(parsed, dict | list) else value


def decode(
    text: str, functions: Functions, *, spoken: bool = False, asides: bool = True
) -> tuple[str, list[Written]]:
    """The prose and the whole calls. In `spoken` text, a call amid prose may be an example."""
    for _ in range(MAX_NESTING):
        if (inner := _content_parts(text.strip())) is None:
            break
        text = inner
    if text.startswith("analysis"):  # Channels whose tokens the server removed.
        text, found = re.subn(r"assistant(final|commentary)( to=\S+)?", r"<|channel|>\1\2\n", text)
        text = f"<|channel|>analysis\n{text}" if found else text
    prose, calls = _Reader(text, functions, spoken, asides).read()
    if (wrapped := WRAPPED.fullmatch(prose)) and (asides or wrapped[1] in SPEAKING):
        prose = wrapped[2].strip()
    return _content_parts(prose) or prose, calls


def words(text: str, functions: Functions = SPEAKING, *, asides: bool = True) -> str:
    """What a text says to its reader. Where it holds a call that speaks, that call's words."""
    for _ in range(MAX_NESTING):
        text, calls = decode(text, functions, spoken=True, asides=asides)
        if not (said := said_by(calls)):
            break
        text = said
    return text


def said_by(calls: Sequence[Written]) -> str:
    given = (call["arguments"] for call in calls if call["name"] in SPEAKING)
    read = (json_object(item) if isinstance(item, str) else item for item in given)
    return "\n".join(str(item.get("content") or "") for item in read if isinstance(item, dict))


def text_of(content: Any) -> str:
    """A message's `content`, which may be a list of parts."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    parts = (part if isinstance(part, dict) else {"text": part} for part in content)
    texts = (p for p in parts if p.get("type", "text") in ("text", "output_text"))
    return "".join(str(part.get("text") or "") for part in texts)


def _content_parts(text: str) -> str | None:
    """The text of parts that a relay turned into a string."""
    value = value_of(text, {}) if text.startswith(("[", "{")) and "text" in text else None
    parts: list[Any] = value if isinstance(value, list) else [value]
    kinds = ("text", "output_text", "thinking", "reasoning")
    typed = all(isinstance(part, dict) and part.get("type") in kinds for part in parts)
    return text_of(parts) if typed and any("text" in part for part in parts) else None


class _Reader:
    """Each `_on_…` method takes a mark, and returns where what it consumed ends, or None."""

    def __init__(self, text: str, functions: Functions, spoken: bool, asides: bool) -> None:
        self._text, self._functions, self._spoken, self._asides = text, functions, spoken, asides
        self._prose = ""
        self._calls: list[Written] = []
        self._misreads = 0
        self._reasoned = False
        self._closing = THOUGHT_END.search(text)

    def read(self) -> tuple[str, list[Written]]:
        text, place = self._text, 0
        for _ in range(MAX_MARKS):
            if not (mark := MARK.search(text, place)):
                break
            self._prose += text[place : mark.start()]
            end = getattr(self, f"_on_{mark.lastgroup}")(mark)
            place = self._keep(mark, mark.end()) if end is None else end
        return (self._prose + text[place:]).strip(), self._calls

    def _keep(self, mark: re.Match[str], end: int) -> int:
        self._prose += self._text[mark.start() : end]
        return end

    def _begins_sentence(self) -> bool:
        return self._prose[-80:].rstrip(" \t")[-1:] in SENTENCE_ENDS

    def _is_mentioned(self, end: int) -> bool:
        """Set off by a space or a quotation mark, within a sentence that goes on after `end`."""
        set_off = not self._begins_sentence() and self._prose[-1] in f" ：:、{QUOTES}"
        return set_off and bool(GOES_ON.match(self._text, end))

    def _on_code(self, mark: re.Match[str]) -> int | None:
        fence = re.match(r"```(\w*)\n", mark[0])
        if fence and re.fullmatch(REASONING, fence[1]):
            return mark.end()
        body = mark[0][fence.end() if fence else 0 :].strip("`").strip()
        alone = not self._prose.strip() and not self._text[mark.end() :].strip()
        if not (alone or (fence and not self._spoken)):
            return None
        prose, calls = _Reader(body, self._functions, False, self._asides).read()
        if prose or not self._are_offered(calls):
            return None
        self._calls += calls
        return mark.end()

    def _on_thought(self, mark: re.Match[str]) -> int | None:
        """A block may lack its end, or, where the template opened it, its beginning."""
        if mark["aside"] and not self._asides:
            return None
        if THOUGHT_END.fullmatch(mark[0]):
            if self._is_mentioned(mark.end()):
                return None
            self._prose, self._calls = "", []
            return mark.end()
        if self._closing and self._closing.start() < mark.end():
            self._closing = THOUGHT_END.search(self._text, mark.end())
        opens = self._begins_sentence() or self._text.startswith("\n", mark.end())
        if not (closing := self._closing):
            is_tag = mark[0][0] in "<◁" or mark[0] == "[THINK]"
            return len(self._text) if is_tag and (opens or self._reasoned) else None
        hollow = HOLLOW.fullmatch(self._text, mark.end(), closing.start())
        in_markup = mark["aside"] and self._prose.rstrip().endswith(">")
        if in_markup or (not opens and (hollow or self._is_mentioned(closing.end()))):
            return self._keep(mark, closing.end())
        self._reasoned = True
        return closing.end()

    def _on_channel(self, mark: re.Match[str]) -> int | None:
        if self._is_mentioned(mark.end()):
            return None
        end = next(CHANNEL_END.finditer(self._text, mark.end())).start()
        if to := re.search(r"to=([\w.-]+)", mark[0]):
            self._calls += calls_in(f"{to[1]} {self._text[mark.end() : end]}", self._functions)
        elif "final" in mark[0]:
            self._prose = ""
        return end if to or "analysis" in mark[0] else mark.end()

    def _on_calls(self, mark: re.Match[str]) -> int | None:
        """A block that was cut off is dropped."""
        start = mark.start() if mark[0] == "<" else mark.end()
        closing = next(CALLS_END.finditer(self._text, mark.end()))
        block = self._text[start : closing.start()]
        calls = calls_in(block, self._functions)
        # Between the tags of a real call, nothing that is not ASCII comes first.
        is_example = not block.lstrip()[:1].isascii() or (
            self._spoken
            and self._is_mentioned(closing.end() if self._are_offered(calls) else mark.end())
        )
        if is_example:
            return self._keep(mark, closing.end()) if closing[0] else None
        self._calls += calls
        return closing.end()

    def _on_end(self, mark: re.Match[str]) -> int | None:
        """What follows the end of its turn is the model playing someone else."""
        if self._is_mentioned(mark.end()) or ("</s>" in mark[0] and "<s>" in self._prose):
            return None
        return len(self._text) if self._prose.strip() or "tool" in mark[0] else mark.end()

    def _on_token(self, mark: re.Match[str]) -> int | None:
        return None if self._is_mentioned(mark.end()) else mark.end()

    def _on_value(self, mark: re.Match[str]) -> int | None:
        """A call has its line to itself, or ends it. Any other value is kept whole."""
        text, name = self._text, mark["name"]
        if (name and name not in self._functions) or self._misreads > MAX_MISREADS:
            return None
        opening = mark.end() - 1 if mark[0].endswith("{") else mark.start()
        end = end_of_brackets(text, opening) or len(text)
        source, first = text[mark.start() : end], not self._prose.strip()
        value = value_of(source, self._functions)
        self._misreads += value is None
        calls = calls_of(value or (None if name else json_object(source)), self._functions)
        after = end + text.startswith((";", ",", "。"), end)
        ends_line = not GOES_ON.match(text, after) or text.startswith((" {", "{"), after)
        if ends_line and self._are_offered(calls) and (first or not self._spoken or said_by(calls)):
            self._calls += calls
            return after
        if value is not None:
            return self._keep(mark, end)
        begun = re.match(r'[\[{\s]*"name":\s*"([^"]+)",\s*"(?:arguments|parameters)"', source)
        broken = name in SPEAKING or (begun and begun[1] in self._functions)
        return end if broken and first and end == len(text.rstrip()) else None

    def _are_offered(self, calls: Sequence[Written]) -> bool:
        return bool(calls) and all(call["name"] in self._functions for call in calls)
