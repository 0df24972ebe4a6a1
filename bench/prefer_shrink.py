"""An orchestrator that shrinks the job, where the built-in policy would replace the lost rank."""

import json
import sys

for line in sys.stdin:
    message = json.loads(line)
    if message["type"] == "register":
        print(json.dumps({"ready": True}), flush=True)
    elif message["type"] == "offer":
        print(json.dumps({"id": message["id"], "strategy": "shrink"}), flush=True)
