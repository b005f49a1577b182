"""Print the arguments and the JSON input. Call it with stdinJSON."""

import json
import sys

print(json.dumps({"arguments": sys.argv[1:], "input": json.load(sys.stdin)}))
