"""The usual home-made filter: run the arguments, and pass on the lines of stdout that parse as JSON."""

import json
import subprocess
import sys

server = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE)
assert server.stdout
for line in server.stdout:
    try:
        json.loads(line)
    except ValueError:
        sys.stderr.buffer.write(line)
    else:
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
