packageId: tickets
name: Tickets
description: Search, read and comment on the tickets of a help desk.
version: 1.0.0
runtime: { kind: javascript, entry: guest.js }
auth:
  secrets:
    # With no `network`, a JavaScript package may reach the hosts of its URL-valued secrets.
    - { name: desk_url, label: "The help desk's API, such as https://desk.example.com/api" }
    - { name: desk_token, label: API token, sealed: true }
limits: { wallMs: 10000 }
actions:
  - id: search
    description: Find a project's tickets that contain some text.
    readOnlyHint: true
    scopeFields: [project]
    inputSchema:
      type: object
      properties:
        project: &project { type: string, pattern: "^[A-Z]{2,10}$" }
        text: { type: string, maxLength: 200 }
      required: [project]
      additionalProperties: false

  - id: get
    description: Read one ticket.
    readOnlyHint: true
    scopeFields: [project]
    inputSchema:
      type: object
      properties:
        project: *project
        number: &number { type: integer, minimum: 1 }
      required: [project, number]

  - id: comment
    description: Add a comment that the customer will see.
    approval: confirm
    preview: get
    scopeFields: [project]
    inputSchema:
      type: object
      properties:
        project: *project
        number: *number
        text: { type: string, minLength: 1, maxLength: 5000 }
      required: [project, number, text]
      additionalProperties: false
