openapi: 3.1.0
info:
  title: satchel Gateway API
  version: "1"
  description: |
    The API that every client of a Memory uses, the satchel command included. The conversation
    routes and the decision route follow the Personal AI Architecture's Gateway contract.

    Every route needs a token, unless its `security` is empty. `x-needs` says what else: a permission, which
    `satchel client add NAME --owner` gives for conversations, the inbox and reading receipts;
    or `owner`, the owner's own credential, which the satchel command and a signed-in browser have.

    In protected mode, approving and most `owner` routes answer 403 `presence_required` unless
    X-Satchel-Passphrase holds the passphrase, in base64. Once the owner has a passkey, a browser gets
    the same answer without X-Satchel-Presence, which also stands in for the passphrase.

    An error is `{code, message}`. Any route can answer 401, 403 or 503; one with a body, 400 or
    413; one that names something, 404.

    In a stream, each frame is `event: NAME` and one `data:` line, whose JSON repeats the name in
    `_event_type`. `done`, `outcome` and `error` end it. Skip events that you do not know.
servers:
  - url: http://127.0.0.1:3000
security: [{bearer: []}, {apiKey: []}]

paths:
  /health:
    get:
      summary: Answers once the server can serve
      security: []
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, required: [status], properties: {status: {const: ok}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /openapi.yaml:
    get:
      summary: This description
      responses:
        '200': {description: OK, content: {application/yaml: {}}}
        default: {$ref: '#/components/responses/Error'}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    apiKey: {type: apiKey, in: header, name: X-API-Key}

  responses:
    Error:
      description: A failure
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
    Turn:
      description: The turn's events. The message has been saved; the header X-Queued says that other turns come first.
      headers:
        X-Conversation-ID: {required: true, schema: {type: string}}
        X-Correlation-ID: {required: true, description: Names the turn, schema: {type: string}}
      content: {text/event-stream: {schema: {$ref: '#/components/schemas/Event'}}}
    Call:
      description: The call's events
      content: {text/event-stream: {schema: {$ref: '#/components/schemas/Event'}}}

  schemas:
    Time: {type: string, format: date-time}
    Strings: {type: array, items: {type: string}}
    Object: {type: object}
    Outcome: {enum: [done, failed, denied, unknown]}
    List:
      type: object
      required: [items]
      additionalProperties: false
      properties:
        items: {type: array}
        warnings: {$ref: '#/components/schemas/Strings', description: "What is missing from items, and why"}
    Error:
      type: object
      required: [code, message]
      additionalProperties: false
      properties:
        code: {type: string}
        message: {type: string}
        capability: {type: string}
    Usage:
      type: object
      required: [prompt_tokens, completion_tokens]
      properties:
        prompt_tokens: {type: integer}
        completion_tokens: {type: integer}
    Question:
      description: What a server asks the owner in a call, with a form's schema or a page to visit, or what a task asks. No model sees a server's, and it is not saved.
      type: object
      required: [id, from, tool_name, message, expires_at]
      properties:
        id: {type: string}
        from: {type: string}
        tool_name: {type: string}
        message: {type: string}
        schema: {$ref: '#/components/schemas/Object'}
        link: {type: string}
        expires_at: {$ref: '#/components/schemas/Time'}
    Amount: {type: string, examples: [12.50 USD]}
    Flow:
      type: object
      required: [actor_id, source, destination, effect]
      additionalProperties: false
      properties:
        id: {type: string}
        agent: {type: string}
        actor_id: {type: string}
        source: {type: string}
        destination: {type: string}
        effect: {enum: [read, send, spend]}
        conversation_id: {type: string}
    Charge:
      type: object
      required: [receipt_id, state, day, amount, actors, resources]
      additionalProperties: false
      properties:
        receipt_id: {type: string}
        state: {enum: [reserved, settled, released]}
        day: {type: string}
        amount: {$ref: '#/components/schemas/Amount'}
        refunded: {type: string}
        actors: {$ref: '#/components/schemas/Strings'}
        resources: {$ref: '#/components/schemas/Strings'}
