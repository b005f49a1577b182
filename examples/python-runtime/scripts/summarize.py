"""Summarize numbers as a tool result. Call it with stdinJSON [1, 2, 4] and resultMode toolResultJSON."""

import json
import statistics
import sys

values: list[float] = json.load(sys.stdin)
print(f"read {len(values)} values", file=sys.stderr)  # stdout is for the result alone

summary = {"count": len(values), "mean": statistics.fmean(values), "stdev": statistics.stdev(values)}
text = f"mean {summary['mean']:g} ± {summary['stdev']:g}"
json.dump({"content": [{"type": "text", "text": text}], "structuredContent": summary}, sys.stdout)
