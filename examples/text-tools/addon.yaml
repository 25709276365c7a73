id: text_tools
version: 1.0.0
ward_api_version: 1
license: Apache-2.0
provenance:
  source: The examples of Toolcrib
defaults:
  runtime: python
  risk: read_only
  timeout_seconds: 5
  env:
    STOP_WORDS: "{package}/stop-words.txt"
addons:
  text:
    title: Text tools
    tools:
      wrap:
        description: Wrap text to a width.
        run: [text.py, wrap, "--"] # after "--", the text may start with "-"
        output: text
        input:
          text: { position: 1, max_length: 10000 }
          width: { flag: --width, type: integer, minimum: 10, maximum: 200, default: 72 }
      keywords:
        description: List the most frequent words of a text.
        run: [text.py, keywords, "--"]
        input:
          text: { position: 1, max_length: 10000 }
          top: { flag: --top, type: integer, minimum: 1, maximum: 50, default: 5 }
