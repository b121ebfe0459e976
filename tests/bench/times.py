"""Score the reader of times on labelled phrases: python -m tests.bench.times FILE

FILE is JSON Lines of {text, now, past, future}; the last two are a first and a last day. Labels end
some periods on their last day and others on the day after, so either is right.
"""

import json
import sys
from collections import Counter
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from qunyou.chat.types import UserError
from qunyou.text.times.past import parse_period
from qunyou.text.times.schedule import parse_schedule


def as_past(text, now, first, last):
    start, end = parse_period(text, now)
    ends = {(end - timedelta(seconds=1)).date(), end.date()}
    return start.date() == first and last in ends, f"{start:%F} to {end:%F}"


def as_future(text, now, first, last):
    due = parse_schedule(text, now).due.date()
    return due == first, due


def main():
    cases = [*map(json.loads, Path(sys.argv[1]).read_text("utf-8").splitlines())]
    for key, read in (("past", as_past), ("future", as_future)):
        scores = Counter()
        for case in cases:
            now = datetime.fromisoformat(case["now"]).replace(tzinfo=ZoneInfo("Asia/Shanghai"))
            first, last = map(date.fromisoformat, case[key])
            if key == "future" and not now.date() < first == last:
                continue  # Only a single day that lies ahead can be scheduled.
            try:
                right, found = read(case["text"], now, first, last)
                verdict = "right" if right else "wrong"
            except UserError as error:
                verdict, found = "refused", error
            scores[verdict] += 1
            if verdict != "right":
                print(f"  {verdict}: {case['text']}, labelled {first} to {last}: {found}")
        print(key, dict(scores))


if __name__ == "__main__":
    main()
