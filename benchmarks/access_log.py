"""Lines per second of CPU that the `access_log` source follows, parses and sums up.

The peer is the usual script: a named-group regular expression or `json.loads` on each line, then a sort.
Run: python -m benchmarks.access_log [LINES]. It exits 1 below the target.
"""

import asyncio
import json
import random
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from monitord.sources.access_log.settings import AccessLogSettings
from monitord.sources.base import Context

TARGET_LINES_PER_S = 200_000
AGENTS = [
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
    "curl/8.5.0",
]
COMBINED = (
    '{remote_addr} - - [{time_local}] "{request}" {status} {body_bytes_sent} "{referer}" "{user_agent}"'
)
FORMS = {
    "combined": (COMBINED.format_map, "combined"),
    "combined, timed": ((COMBINED + ' "{remote_addr}" {request_time}').format_map, "combined"),
    "json": (json.dumps, "json"),
}
PEER_PATTERN = re.compile(
    r'(?P<remote_addr>\S+) \S+ \S+ \[(?P<time_local>[^]]+)\] "(?P<request>[^"]*)" (?P<status>\d+) '
    r'(?P<body_bytes_sent>\d+) "(?P<referer>[^"]*)" "(?P<user_agent>[^"]*)"(?: \S+ (?P<request_time>\S+))?'
)


def requests(count: int) -> Iterator[dict[str, str]]:
    rng = random.Random(0)
    for _ in range(count):
        yield {
            "remote_addr": f"203.0.113.{rng.randrange(256)}",
            "time_local": "02/Jan/2027:14:00:00 +0000",
            "request": f"GET /api/items/{rng.randrange(10**6)}?page={rng.randrange(50)} HTTP/1.1",
            "status": rng.choices(["200", "404", "502"], [95, 4, 1])[0],
            "body_bytes_sent": str(rng.randrange(50_000)),
            "referer": "https://shop.example.org/search?q=boots",
            "user_agent": rng.choice(AGENTS),
            "request_time": f"{rng.lognormvariate(-3, 1):.3f}",
        }


async def follow(settings: AccessLogSettings, text: str) -> tuple[float, float]:
    """CPU seconds, and the error ratio."""
    settings.path.write_text("")
    async with settings.open(Context("web", interval_s=1, timeout_s=600)) as source:
        await source.sample(time.time())
        settings.path.write_text(text)
        started = time.process_time()
        reading = await source.sample(time.time())
        return time.process_time() - started, reading.values[reading.keys.index("web.error_ratio")]


def peer(settings: AccessLogSettings) -> tuple[float, float]:
    parse = json.loads if settings.format == "json" else lambda line: PEER_PATTERN.match(line).groupdict()
    started = time.process_time()
    count, errors, size, latencies = 0, 0, 0, []
    with settings.path.open() as log:
        for record in map(parse, log):
            count += 1
            errors += int(record["status"]) >= 500
            size += int(record["body_bytes_sent"])
            if record["request_time"]:
                latencies.append(float(record["request_time"]))
    latencies.sort()
    return time.process_time() - started, errors / count


def main(count: int = 300_000) -> int:
    slowest = float("inf")
    print(f"{'format':<16} {'lines per CPU second':>21} {'peer':>10} {'CPU against peer':>17}")
    with tempfile.TemporaryDirectory() as directory:
        for name, (render, kind) in FORMS.items():
            settings = AccessLogSettings(path=Path(directory, "access.log"), format=kind)
            text = "".join(render(request) + "\n" for request in requests(count))
            ours_s, ours = asyncio.run(follow(settings, text))
            peer_s, theirs = peer(settings)
            assert ours == theirs, "the two read the log differently"
            print(f"{name:<16} {count / ours_s:>21,.0f} {count / peer_s:>10,.0f} {ours_s / peer_s:>17.2f}")
            slowest = min(slowest, count / ours_s)
    return int(slowest < TARGET_LINES_PER_S)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
