packageId: refunds
name: Refunds
description: Work out and pay refunds in a web shop.
version: 1.0.0
auth:
  type: api_key
  secrets:
    - { name: shop_url, label: The address of the shop's API }
    - { name: shop_token, label: The shop's API token, sealed: true }
runtime: { kind: javascript, entry: guest.js }
actions:
  - id: quote
    name: Quote a refund
    description: Work out what a returned item is worth. It is the full price for 30 days, then half until day 90.
    readOnlyHint: true
    inputSchema:
      type: object
      required: [price, daysSincePurchase]
      additionalProperties: false
      properties:
        price: { type: number, exclusiveMinimum: 0 }
        daysSincePurchase: { type: integer, minimum: 0 }
    outputSchema:
      type: object
      required: [amount]
      properties: { amount: { type: number } }
  - id: order.get
    name: Get an order
    description: Read an order, with what has been refunded so far.
    readOnlyHint: true
    inputSchema: &order
      type: object
      required: [order]
      additionalProperties: false
      properties:
        order: &id { type: string, pattern: "^[A-Za-z0-9-]{1,40}$" }
  - id: pay
    name: Pay a refund
    description: Send money back to the customer of an order.
    preview: order.get
    scopeFields: [order]
    inputSchema:
      type: object
      required: [order, amount]
      additionalProperties: false
      properties:
        order: *id
        amount: { type: number, exclusiveMinimum: 0 }
  - id: order.cancel
    name: Cancel an order
    description: Cancel an order. A person is asked for the reason that the customer will see.
    inputSchema: *order
  - id: order.cancel.commit
    private: true
    inputSchema:
      type: object
      required: [order, reason]
      additionalProperties: false
      properties:
        order: *id
        reason: { type: string, maxLength: 500 }
