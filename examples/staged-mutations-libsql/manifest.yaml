packageId: staged-mutations-example
name: Staged mutations on libSQL
description: Store a change, have a person approve it, and only then send it to the provider.
version: 1.0.0
auth:
  type: api_key
  secrets:
    - { name: storage_api_url, label: The database's HTTPS address }
    - { name: storage_api_token, label: The database's token, sealed: true }
    - { name: provider_api_url, label: Where committed changes are posted }
    - { name: provider_api_token, label: The provider's token, sealed: true }
runtime: { kind: javascript, entry: guest.js }
actions:
  - id: mutation.stage
    name: Stage a change
    description: Store a change and its preview. Nothing is sent to the provider.
    inputSchema:
      type: object
      required: [kind, preview, request]
      additionalProperties: false
      properties:
        kind: { type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$" }
        preview: { type: object, description: What the approver is told it does. }
        request: { type: object, description: The exact body to send. }
  - id: mutation.list
    name: List changes
    description: List stored changes, oldest first. By default, those that are still staged.
    readOnlyHint: true
    inputSchema:
      type: object
      additionalProperties: false
      properties:
        status: { enum: [staged, committed, discarded] }
        limit: { type: integer, minimum: 1, maximum: 200 }
  - id: mutation.commit
    name: Commit a change
    description: Send a staged change to the provider. Committing it again returns the first reply.
    preview: mutation.show
    inputSchema: &one
      type: object
      required: [id]
      additionalProperties: false
      properties:
        id: { type: string, maxLength: 100 }
  - id: mutation.discard
    name: Discard a change
    description: Close a staged change without sending it.
    preview: mutation.show
    inputSchema: *one
  - id: mutation.show
    private: true
    readOnlyHint: true
    inputSchema: *one
