"""A tool that only owners may be responsible for. Only the add-on format can say so."""

_ADDON = """\
id: owners
version: 1.0.0
ward_api_version: 2
private: true
defaults: {runtime: node, run: [main.js]}
addons:
  desk:
    audience: owner_only
    description: For owners.
    tools:
      run:
        stdin: {}
        input: {}
"""


def publish_owner_only(space):
    space.post("packages/", {"files": {"addon.yaml": _ADDON, "main.js": "console.log('{}');", "README.md": "Runs."}})
    return space.post("packages/owners/publish/")["tools"][0]
