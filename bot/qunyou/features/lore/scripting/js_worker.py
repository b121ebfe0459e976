"""The process in which other people's JavaScript runs: a JSON request a line, an answer a line.

It is started as a script and imports nothing of the bot. It ends when its input closes, which
happens however the bot ends.
"""

import faulthandler
import json
import sys
import time
from pathlib import Path
from typing import Any

import quickjs

MEMORY_BYTES = 64 << 20
STACK_BYTES = 512 << 10
REQUEST_SECONDS = 0.3
PATTERN_SECONDS = 0.05
BATCH_SECONDS = 0.05
STUCK_SECONDS = 3
MAX_ANSWER_CHARS = 1_000_000
FAILURES = (quickjs.JSException, ValueError, RecursionError, MemoryError)
SEARCH = """(source, flags) => {
  let pattern;
  try { pattern = new RegExp(source, flags); } catch { return "invalid"; }
  return pattern.test(text) ? "hit" : "miss";
}"""


def new_context() -> Any:
    context = quickjs.Context()
    context.set_memory_limit(MEMORY_BYTES)
    context.set_max_stack_size(STACK_BYTES)
    context.set_time_limit(REQUEST_SECONDS)
    return context


def search(patterns: list[list[str]], text: str) -> list[str]:
    """A verdict for each pattern that there was time for."""
    context, end = new_context(), time.process_time() + REQUEST_SECONDS
    context.eval(f"const text = {json.dumps(text)}")
    test = context.eval(SEARCH)
    context.set_time_limit(PATTERN_SECONDS)
    verdicts: list[str] = []
    for source, flags in patterns:
        if time.process_time() > end:
            break
        try:
            verdicts.append(test(source, flags))
        except quickjs.JSException:
            verdicts.append("slow")
    return verdicts


def render(helpers: str, codes: list[str], state: str) -> list[dict[str, Any]]:
    """An answer for each template that there was time and room for."""
    context, answers, size = new_context(), [], 0
    end = time.process_time() + BATCH_SECONDS
    context.set("__state", state)
    context.eval(helpers)
    for code in codes:
        start = time.process_time()
        try:
            text = run(context, code)
            answer, size = json.loads(text), size + len(text)
        except FAILURES as error:
            # Nothing more is run in a context that was stopped halfway.
            answer, end = failure(error), end if "SyntaxError" in str(error) else 0
        answers.append(answer | {"seconds": time.process_time() - start})
        if time.process_time() > end or size > MAX_ANSWER_CHARS:
            break
    return answers


def run(context: Any, code: str) -> str:
    end = time.process_time() + REQUEST_SECONDS
    context.set_time_limit(REQUEST_SECONDS)
    context.eval(f"__run(async () => {{{code}\n}})")
    while (left := end - time.process_time()) > 0:
        context.set_time_limit(left)
        if not context.execute_pending_job():
            answer = context.get("__answer")
            if not isinstance(answer, str) or not answer.startswith("{"):
                raise ValueError("模板没有运行完")
            if len(answer) > MAX_ANSWER_CHARS:
                raise ValueError("输出太长")
            return answer
    raise ValueError("InternalError: interrupted")


def failure(error: BaseException) -> dict[str, Any]:
    return {"error": str(error).partition("\n")[0] or "out of memory"}


def main() -> None:
    helpers = Path(__file__).with_name("ejs.js").read_text(encoding="utf-8")
    print("{}", flush=True)
    for line in sys.stdin:
        # If the engine never comes back, nobody may be left to kill this process.
        faulthandler.dump_traceback_later(STUCK_SECONDS, exit=True)
        request = json.loads(line)
        try:
            if "codes" in request:
                answer: dict[str, Any] = {"answers": render(helpers, **request)}
            else:
                answer = {"verdicts": search(**request)}
        except FAILURES as error:
            answer = failure(error)
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
