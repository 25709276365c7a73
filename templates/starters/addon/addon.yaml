id: "PACKAGE_ID"
version: 0.1.0
ward_api_version: 2
private: true # without this, the package needs `license` and `provenance`
defaults:
  runtime: python
addons:
  greeter:
    title: Greeter
    tools:
      greet:
        description: Greet someone by name.
        run: [greet.py]
        risk: read_only
        input:
          name:
            max_length: 100
        output_schema:
          type: object
          properties:
            greeting: { type: string }
          required: [greeting]
