import json
import sys

arguments = json.load(sys.stdin)
print(json.dumps({"greeting": f"Hello, {arguments['name']}!"}))
