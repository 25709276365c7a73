"""An ordinary command-line script. `addon.yaml` maps each tool's inputs to its arguments."""

import argparse
import json
import os
import re
import textwrap
from collections import Counter
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("command", choices=["wrap", "keywords"])
parser.add_argument("text")
parser.add_argument("--width", type=int)
parser.add_argument("--top", type=int)
options = parser.parse_args()

if options.command == "wrap":
    print(textwrap.fill(options.text, options.width), end="")
else:
    stop_words = set(Path(os.environ["STOP_WORDS"]).read_text().split())
    counts = Counter(word for word in re.findall(r"\w+", options.text.casefold()) if word not in stop_words)
    print(json.dumps({"keywords": dict(counts.most_common(options.top))}))
