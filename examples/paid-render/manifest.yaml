packageId: paid-render
name: Paid render
description: Have a provider render a video, which costs money and takes minutes.
version: 1.0.0
auth:
  type: api_key
  secrets:
    - { name: render_url, label: The address of the provider's API }
    - { name: render_token, label: The provider's API token, sealed: true }
runtime: { kind: javascript, entry: guest.js }
actions:
  - id: render
    name: Render a video
    description: Start a paid render. It returns a job id at once, and the job ends with the video's address.
    inputSchema: &scene
      type: object
      required: [script]
      additionalProperties: false
      properties:
        script: { type: string, maxLength: 5000 }
    workflow:
      start: render.start
      poll: render.poll
      taskId: /id
      state: /state
      result: /video
      receipt: /invoice
      succeeded: [done]
      failed: [failed]
      intervalSeconds: 1
      maxPolls: 500
      deadlineSeconds: 3600
  - id: render.start
    private: true
    inputSchema: *scene
  - id: render.poll
    private: true
    readOnlyHint: true
    inputSchema:
      type: object
      required: [taskId]
      properties: { taskId: { type: string } }
