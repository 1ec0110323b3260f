openapi: 3.1.0
info:
  title: satchel Gateway API
  version: "1"
  description: |
    The API that every client of a Memory uses, the satchel command included. The conversation
    routes and the decision route follow the Personal AI Architecture's Gateway contract.

    Every route but /health needs a token. `x-needs` says what else: a permission, which
    `satchel client add NAME --owner` gives for conversations, the inbox and reading receipts;
    or `owner`, the owner's own credential, which only the satchel command has.

    In protected mode, approving and most `owner` routes answer 403 `presence_required` unless
    X-Satchel-Passphrase holds the passphrase, in base64.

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
  /conversations/messages:
    post:
      summary: Start a conversation
      x-needs: write system:conversations
      parameters:
        - {name: agent, in: query, description: The agent; assistant by default, schema: {type: string}}
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Message'}}}}
      responses:
        '200': {$ref: '#/components/responses/Turn'}
        '422': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /conversations/{id}/messages:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Send a message, which is saved at once and answered after those before it
      x-needs: write system:conversations
      parameters:
        - {name: agent, in: query, description: The agent; assistant by default, schema: {type: string}}
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Message'}}}}
      responses:
        '200': {$ref: '#/components/responses/Turn'}
        '409': {$ref: '#/components/responses/Error'}
        '422': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /conversations/{id}/cancel:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Stop a turn, and withdraw what it waits for; hanging up does not
      x-needs: write system:conversations
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Cancellation'}}}}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /conversations:
    get:
      summary: List conversations, newest first
      x-needs: read system:conversations
      parameters:
        - {name: limit, in: query, description: The size of the page, schema: {type: integer, minimum: 1, maximum: 100, default: 20}}
        - {name: offset, in: query, description: How many to skip, schema: {type: integer, minimum: 0}}
        - {name: search, in: query, description: Text that a message holds, schema: {type: string}}
        - {name: from, in: query, description: Created at or after, schema: {type: string, format: date-time}}
        - {name: to, in: query, description: Created at or before, schema: {type: string, format: date-time}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/ConversationPage'}}}}
        '400': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /conversations/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      summary: Read a conversation
      x-needs: read system:conversations
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Conversation'}}}}
        default: {$ref: '#/components/responses/Error'}
  /imports:
    post:
      summary: Import an export on this machine; import-progress events follow, and the outcome's result is the report
      x-needs: owner
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [source, path]
              additionalProperties: false
              properties:
                source: {enum: [chatgpt, claude, openclaw]}
                path: {type: string, description: An absolute path}
      responses:
        '200': {$ref: '#/components/responses/Call'}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /inbox:
    get:
      summary: Everything that waits for the owner
      x-needs: read system:inbox
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Inbox'}}}}
        default: {$ref: '#/components/responses/Error'}
  /inbox/notices/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Dismiss a notice
      x-needs: approve system:inbox
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /inbox/questions/{id}/answer:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Answer a server's question; fields that are left out take their defaults
      x-needs: approve system:inbox
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [action], additionalProperties: false, properties: {action: {enum: [accept, decline, cancel]}, content: {$ref: '#/components/schemas/Object'}}}}}}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /approvals:
    get:
      summary: List the approvals that wait
      x-needs: read system:inbox
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Approval'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /approvals/{request_id}:
    parameters: [{name: request_id, in: path, required: true, schema: {type: string}}]
    get:
      summary: Read an approval, with exactly what would be sent
      x-needs: read system:inbox
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Approval'}}}}
        default: {$ref: '#/components/responses/Error'}
  /approvals/{request_id}/decision:
    parameters: [{name: request_id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Decide an approval, once; the same decision again returns the first record
      x-needs: approve system:inbox
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Decision'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/DecisionRecord'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /tools:
    get:
      summary: List tools; a client sees those that it may use
      parameters:
        - {name: agent, in: query, description: The agent; assistant by default, schema: {type: string}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Tool'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /tools/{name}/calls:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Call a tool, as an agent for the owner and as itself for a client
      parameters:
        - {name: agent, in: query, description: The agent; assistant by default, schema: {type: string}}
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Object'}}}}
      responses:
        '200': {$ref: '#/components/responses/Call'}
        default: {$ref: '#/components/responses/Error'}
  /receipts:
    get:
      summary: List the newest receipts, and every unknown one
      x-needs: read system:receipts
      parameters:
        - {name: limit, in: query, description: How many, schema: {type: integer, minimum: 1, default: 100}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Receipt'}}}}}}}
        '400': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /receipts/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      summary: Read a receipt
      x-needs: read system:receipts
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Receipt'}}}}
        default: {$ref: '#/components/responses/Error'}
  /receipts/{id}/resolution:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Record what became of an unknown action
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Resolution'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Receipt'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /calls/{correlation_id}:
    parameters: [{name: correlation_id, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Stop a call of yours that has not been sent; its stream ends with its outcome
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /rules:
    get:
      summary: List the rules
      x-needs: read system:auth
      parameters:
        - {name: actor, in: query, description: Only those about this one, schema: {type: string}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Rule'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /actors/{name}/grants:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Replace the level of an actor on a resource
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Level'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Rule'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Remove its rules
      x-needs: owner
      parameters:
        - {name: resource, in: query, description: Only those on this one, schema: {type: string}}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /actors/{name}/decisions/{tool}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}, {name: tool, in: path, required: true, schema: {type: string}}]
    get:
      summary: Say how a call would be decided
      x-needs: read system:auth
      parameters:
        - {name: arguments, in: query, description: As JSON, schema: {type: string}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Explanation'}}}}
        default: {$ref: '#/components/responses/Error'}
  /pause:
    put:
      summary: Pause or resume one actor, or everyone
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Pause'}}}}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /protection:
    put:
      summary: Turn protected mode on, or with no passphrase off
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Protection'}}}}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /flows:
    get:
      summary: List the flows that do not ask
      x-needs: read system:auth
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Flow'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /actors/{name}/flows:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Allow a flow for good
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewFlow'}}}}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /flows/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Make a flow ask again
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /approvals/{request_id}/remembering:
    parameters: [{name: request_id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Stop the reasons of a pending approval from asking again
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Remembering'}}}}
      responses:
        '204': {description: Done}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /documents:
    get:
      summary: Read a document with its origins
      x-needs: owner
      parameters:
        - {name: path, in: query, description: From the root of the Memory, schema: {type: string}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Document'}}}}
        default: {$ref: '#/components/responses/Error'}
  /documents/adoption:
    post:
      summary: Make that version of a document your own
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Document'}}}}
      responses:
        '204': {description: Done}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /documents/history:
    get:
      summary: List a document's versions, newest first
      x-needs: owner
      parameters:
        - {name: path, in: query, description: From the root of the Memory, schema: {type: string}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Version'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /documents/restoration:
    post:
      summary: Bring back a version; with none, undo the last change
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Restoration'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Restoration'}}}}
        default: {$ref: '#/components/responses/Error'}
  /purges:
    post:
      summary: Remove a file, a folder or a conversation for good
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [path], properties: {path: {type: string}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Purged'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /levels:
    get:
      summary: Read an item's level
      x-needs: owner
      parameters:
        - {name: path, in: query, description: From the root of the Memory, schema: {type: string}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/ItemLevel'}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Set an item's level
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [path, level], properties: {path: {type: string}, level: {enum: [shareable, private, never]}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/ItemLevel'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /search:
    get:
      summary: Find passages, best first, in the files and conversations that the caller may read
      parameters:
        - {name: query, in: query, required: true, description: Plain words, schema: {type: string}}
        - {name: path, in: query, description: "Where to search, from the root of the Memory", schema: {type: string}}
        - {name: type, in: query, schema: {type: string, enum: [content, filename]}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 10}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Hit'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /links:
    get:
      summary: List the folders that appear under files/
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/LinkedFolder'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Link a folder
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/LinkedFolder'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/LinkedFolder'}}}}
        default: {$ref: '#/components/responses/Error'}
  /links/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Unlink a folder, and take its text out of the index
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/LinkedFolder'}}}}
        default: {$ref: '#/components/responses/Error'}
  /spending:
    get:
      summary: List what was spent or reserved in a month
      x-needs: read system:spending
      parameters:
        - {name: month, in: query, description: YYYY-MM, schema: {type: string}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Charge'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /prices:
    get:
      summary: List the tools that spend
      x-needs: read system:spending
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Price'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Say how to read what a tool spends
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Price'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Price'}}}}
        default: {$ref: '#/components/responses/Error'}
  /prices/{tool}:
    parameters: [{name: tool, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Say that a tool does not spend
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /receipts/{id}/refund:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Record money that has come back
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Refund'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Charge'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /models:
    get:
      summary: List the models
      x-needs: read system:models
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Model'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /models/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    put:
      summary: Add or replace a model
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewModel'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Model'}}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Remove a model and forget its key
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /models/{name}/activation:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Use a model from the next message on
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /usage:
    get:
      summary: List the tokens that each agent used of each model, by day
      x-needs: read system:usage
      parameters:
        - {name: days, in: query, schema: {type: integer, minimum: 1, maximum: 36500, default: 30}}
        - {name: agent, in: query, schema: {type: string}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/DayUsage'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /clients:
    get:
      summary: List the clients
      x-needs: read system:auth
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Client'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Add a client; only this answer holds its token
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewClient'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Client'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /clients/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Revoke a client
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /agents:
    get:
      summary: List the agents
      x-needs: read system:agents
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Installation'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Make an agent, which starts with its own work alone
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [name], additionalProperties: false, properties: {name: {type: string}, instructions: {type: string}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Installation'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /agents/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Revoke an agent; its files stay
      x-needs: owner
      responses:
        '204': {description: Done}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
    get:
      summary: An agent's skills and programs, without starting any
      x-needs: read system:agents
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Agent'}}}}
        default: {$ref: '#/components/responses/Error'}
  /agents/{name}/programs/{program}/allowance:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
      - {name: program, in: path, required: true, schema: {type: string}}
    put:
      summary: Let a program run as it was shown, and accept its held tools
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Consent'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Program'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Stop a program from running
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /identity:
    get:
      summary: The two documents to publish
      x-needs: read system:identity
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Published'}}}}
        default: {$ref: '#/components/responses/Error'}
    put:
      summary: Say where they are published
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Identity'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Published'}}}}
        default: {$ref: '#/components/responses/Error'}
  /web:
    get:
      summary: Show which web tools are on
      x-needs: read system:web
      responses:
        '200': {description: What is now on, content: {application/json: {schema: {$ref: '#/components/schemas/Web'}}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Turn a web tool off, or both
      x-needs: owner
      parameters: [{name: tool, in: query, schema: {enum: [fetch, search]}}]
      responses:
        '200': {description: What is now on, content: {application/json: {schema: {$ref: '#/components/schemas/Web'}}}}
        default: {$ref: '#/components/responses/Error'}
  /web/fetch:
    put:
      summary: Turn the page fetcher on
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/WebFetch'}}}}
      responses:
        '200': {description: What is now on, content: {application/json: {schema: {$ref: '#/components/schemas/Web'}}}}
        default: {$ref: '#/components/responses/Error'}
  /web/search:
    put:
      summary: Try a SearXNG instance, and turn search on
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/WebSearch'}}}}
      responses:
        '200': {description: What is now on, content: {application/json: {schema: {$ref: '#/components/schemas/Web'}}}}
        default: {$ref: '#/components/responses/Error'}
  /companies:
    get:
      summary: List the companies, without contacting them
      x-needs: read system:companies
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Company'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Verify a company and add it
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewCompany'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Company'}}}}
        '409': {$ref: '#/components/responses/Error'}
        '502': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /companies/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      summary: Verify a company again
      x-needs: read system:companies
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Company'}}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Sign out of a company and remove it
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, additionalProperties: false, properties: {warning: {type: string}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /companies/{name}/sign-in:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Sign in; a display event gives the link and code, and the outcome the scopes granted
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Scopes'}}}}
      responses:
        '200': {$ref: '#/components/responses/Call'}
        '502': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Sign out
      x-needs: owner
      responses:
        '204': {description: Done}
        '502': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /connections:
    get:
      summary: List the MCP servers and APIs that were added, without contacting them
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Connection'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Add an MCP server or an API, with the tools that it has now
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/ConnectionSettings', properties: {secrets: {$ref: '#/components/schemas/ConnectionSecrets'}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Connection'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /connections/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Remove a connection, with its secrets and the grants on it
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, additionalProperties: false, properties: {warning: {type: string}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /connections/{name}/check:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Refresh its sign-in if that is due, and ask a server for its tools
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Connection'}}}}
        default: {$ref: '#/components/responses/Error'}
  /connections/{name}/sign-in:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Store secrets, or sign in by OAuth; a display event gives the link, and the outcome the connection
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/ConnectionLogin'}}}}
      responses:
        '200': {$ref: '#/components/responses/Call'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Sign out, and forget its secrets
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, additionalProperties: false, properties: {warning: {type: string}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /connections/{name}/review:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Ask a server for its tools, and return those that are held
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/ToolReview'}}}}
        default: {$ref: '#/components/responses/Error'}
  /connections/{name}/acceptance:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Accept the tools of a review, unless they have changed again
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [version], additionalProperties: false, properties: {version: {type: string}, tools: {$ref: '#/components/schemas/Strings'}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Connection'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /audit:
    get:
      summary: List audit records, newest first
      x-needs: read system:audit
      parameters:
        - {name: actor, in: query, description: An identity's name or ID, schema: {type: string}}
        - {name: event, in: query, description: The start of the event, schema: {type: string}}
        - {name: resource, in: query, description: The start of the resource, schema: {type: string}}
        - {name: result, in: query, description: The result, schema: {enum: [allowed, denied, completed, failed, cancelled]}}
        - {name: correlation_id, in: query, description: One request or turn, schema: {type: string}}
        - {name: since, in: query, description: At or after, schema: {type: string, format: date-time}}
        - {name: until, in: query, description: Before, schema: {type: string, format: date-time}}
        - {name: before, in: query, description: The next of an earlier page, schema: {type: string}}
        - {name: limit, in: query, description: How many, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/AuditPage'}}}}
        default: {$ref: '#/components/responses/Error'}
  /audit/verification:
    get:
      summary: Check the audit log's chain
      x-needs: read system:audit
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/AuditVerdict'}}}}
        default: {$ref: '#/components/responses/Error'}
  /audit/acceptance:
    post:
      summary: Accept the changes to the audit log so far, and return them
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/AuditVerdict'}}}}
        default: {$ref: '#/components/responses/Error'}
  /protected/edits:
    get:
      summary: List the changes made to rules, identities and credentials outside satchel
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Edit'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /protected/edits/decision:
    post:
      summary: Accept or revert one, if the file is still as it was listed
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/EditDecision'}}}}
      responses:
        '204': {description: Done}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /home/claim:
    post:
      summary: Make this copy of the Memory the live one
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /home/departure:
    post:
      summary: Stop all work and let go of the Memory, so that `satchel move` can take it
      x-needs: owner
      responses:
        '204': {description: It is stopping}
        default: {$ref: '#/components/responses/Error'}
  /backups:
    post:
      summary: Stream an archive of the Memory as it is now
      x-needs: owner
      responses:
        '200': {description: 'The archive. If it could not be finished, it has no checksums.', content: {application/gzip: {}}}
        default: {$ref: '#/components/responses/Error'}
  /doctor:
    get:
      summary: Examine the Memory
      x-needs: owner
      parameters:
        - {name: all, in: query, description: Read every log, schema: {type: boolean}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Check'}}}}}}}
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
    Agent:
      type: object
      required: [name, skills, programs, broken, ignored]
      additionalProperties: false
      properties:
        name: {type: string}
        skills: {type: array, items: {type: object, additionalProperties: false, properties: {name: {type: string}, description: {type: string}, path: {type: string}}}}
        programs: {type: array, items: {$ref: '#/components/schemas/Program'}}
        broken: {$ref: '#/components/schemas/Strings', description: "What is left out, and why"}
        ignored: {$ref: '#/components/schemas/Strings', description: What has no effect}
    Program:
      description: The scripts of one skill, or one server of mcp.json
      type: object
      required: [name, access, allowed, asks, tools, version]
      additionalProperties: false
      properties:
        name: {type: string}
        skill: {type: string}
        server: {$ref: '#/components/schemas/Object', description: Its entry in mcp.json}
        access: {$ref: '#/components/schemas/Object', description: Its declaration in plugin.json}
        unconfined: {type: boolean}
        allow_private: {type: boolean}
        allowed: {type: boolean}
        asks: {type: boolean, description: "It can reach outside, so its calls are sends"}
        tools: {$ref: '#/components/schemas/Strings'}
        held: {type: array, items: {$ref: '#/components/schemas/Object'}}
        left_out: {$ref: '#/components/schemas/Strings'}
        problem: {type: string}
        version: {type: string}
    Consent:
      type: object
      required: [version]
      additionalProperties: false
      properties:
        version: {type: string, description: That of the Program that was shown}
        unconfined: {type: boolean}
        allow_private: {type: boolean}
    Damage:
      description: A line that cannot be read
      type: object
      required: [file, line]
      additionalProperties: false
      properties:
        file: {type: string}
        line: {type: integer}
    Usage:
      type: object
      required: [prompt_tokens, completion_tokens]
      properties:
        prompt_tokens: {type: integer}
        completion_tokens: {type: integer}
    Part:
      description: A client sends text (text), image (url, mime_type) and file (url, name, mime_type) parts.
      type: object
      required: [type]
      additionalProperties: false
      properties:
        type: {enum: [text, image, file, tool_call, tool_result]}
        text: {type: string}
        url: {type: string}
        mime_type: {type: string}
        name: {type: string}
        id: {type: string}
        source_id: {type: string}
        arguments: {$ref: '#/components/schemas/Object'}
        tool_call_id: {type: string}
        result: {}
        is_error: {type: boolean}
        extensions: {$ref: '#/components/schemas/Object'}
    Message:
      type: object
      required: [content]
      properties:
        content: {type: array, minItems: 1, items: {$ref: '#/components/schemas/Part'}}
        metadata: {$ref: '#/components/schemas/Object', description: "Saved, and shown to the model"}
    Cancellation:
      type: object
      additionalProperties: false
      properties:
        correlation_id: {type: string, description: "One turn; all of them if absent"}
    SavedMessage:
      type: object
      required: [id, created_at, role, content]
      additionalProperties: false
      properties:
        id: {type: string}
        created_at: {$ref: '#/components/schemas/Time'}
        role: {enum: [user, assistant, tool]}
        content: {type: array, items: {$ref: '#/components/schemas/Part'}}
        metadata: {$ref: '#/components/schemas/Object'}
        origins: {$ref: '#/components/schemas/Strings'}
        reveals: {$ref: '#/components/schemas/Strings'}
        error_code: {type: string}
        receipt_id: {type: string}
        notice: {type: boolean, description: "satchel wrote it, and the owner did not"}
        model: {type: string}
        provider: {type: string}
        usage: {$ref: '#/components/schemas/Usage'}
        provider_data: {}
        provider_scope: {type: string}
        refused: {type: boolean}
        incomplete: {type: boolean}
        error: {$ref: '#/components/schemas/Error'}
    ConversationSummary:
      type: object
      required: [id, agent, title, created_at, updated_at, message_count]
      additionalProperties: false
      properties:
        id: {type: string}
        agent: {type: string}
        title: {type: string}
        created_at: {$ref: '#/components/schemas/Time'}
        updated_at: {$ref: '#/components/schemas/Time'}
        message_count: {type: integer}
    Conversation:
      type: object
      required: [id, agent, title, created_at, updated_at, message_count, messages]
      additionalProperties: false
      properties:
        id: {type: string}
        agent: {type: string}
        title: {type: string}
        created_at: {$ref: '#/components/schemas/Time'}
        updated_at: {$ref: '#/components/schemas/Time'}
        message_count: {type: integer}
        messages: {type: array, items: {$ref: '#/components/schemas/SavedMessage'}}
        damage: {type: array, items: {$ref: '#/components/schemas/Damage'}}
    ConversationPage:
      type: object
      required: [conversations, total, limit, offset]
      additionalProperties: false
      properties:
        conversations: {type: array, items: {$ref: '#/components/schemas/ConversationSummary'}}
        total: {type: integer}
        limit: {type: integer}
        offset: {type: integer}
    Operation:
      description: Terms that a company proposed. All but domain and account is its own text.
      type: object
      required: [company, domain, operation_id, revision, terms, expires_at]
      additionalProperties: false
      properties:
        company: {type: string, description: "The name that it gives itself"}
        domain: {type: string, description: "Verified"}
        account: {type: string}
        operation_id: {type: string}
        revision: {type: string}
        summary: {type: string}
        terms: {$ref: '#/components/schemas/Object'}
        expires_at: {$ref: '#/components/schemas/Time'}
    Approval:
      type: object
      required: [request_id, tool_name, summary, status, created_at, expires_at, actor_name, arguments, receipt_id]
      additionalProperties: false
      properties:
        request_id: {type: string}
        tool_name: {type: string}
        summary: {type: string}
        status: {enum: [pending, approved, denied, cancelled, expired]}
        created_at: {$ref: '#/components/schemas/Time'}
        expires_at: {$ref: '#/components/schemas/Time'}
        tool_call_id: {type: string}
        actor_id: {type: string}
        correlation_id: {type: string}
        actor_name: {type: string}
        callers: {$ref: '#/components/schemas/Strings'}
        tool_digest: {type: string}
        amount: {$ref: '#/components/schemas/Amount'}
        flows: {type: array, items: {$ref: '#/components/schemas/Flow'}}
        flow_scope: {type: string}
        grantable: {type: boolean}
        arguments: {$ref: '#/components/schemas/Object'}
        reasons: {$ref: '#/components/schemas/Strings'}
        operation: {$ref: '#/components/schemas/Operation'}
        destination: {type: string}
        conversation_id: {type: string}
        origins: {$ref: '#/components/schemas/Strings'}
        receipt_id: {type: string, description: "The ID that its receipt will have"}
        decision: {$ref: '#/components/schemas/DecisionRecord'}
    Decision:
      type: object
      required: [decision]
      additionalProperties: false
      properties:
        decision: {enum: [approved, denied, cancelled]}
        reason: {type: string, maxLength: 1000}
    DecisionRecord:
      type: object
      required: [request_id, decision, decided_at]
      additionalProperties: false
      properties:
        request_id: {type: string}
        decision: {enum: [approved, denied, cancelled, expired]}
        decided_at: {$ref: '#/components/schemas/Time'}
        actor_id: {type: string}
        decided_by: {type: string}
        reason: {type: string}
        correlation_id: {type: string}
    Display:
      description: For the owner alone. No model sees it, and it is not saved.
      type: object
      required: [kind, company, domain, link, code, scopes, expires_at]
      additionalProperties: false
      properties:
        kind: {const: sign-in}
        company: {type: string}
        domain: {type: string}
        link: {type: string}
        code: {type: string}
        scopes: {$ref: '#/components/schemas/Strings'}
        expires_at: {$ref: '#/components/schemas/Time'}
    Question:
      description: What a server asks the owner in a call, with a form's schema or a page to visit. No model sees it, and it is not saved.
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
    Notice:
      type: object
      required: [id, created_at, text]
      additionalProperties: false
      properties:
        id: {type: string}
        created_at: {$ref: '#/components/schemas/Time'}
        text: {type: string}
        outcome: {$ref: '#/components/schemas/Outcome'}
        correlation_id: {type: string}
    Inbox:
      type: object
      required: [approvals, sign_ins, questions, unknown_receipts, notices]
      additionalProperties: false
      properties:
        approvals: {type: array, items: {$ref: '#/components/schemas/Approval'}}
        approved: {type: array, description: Not sent yet, items: {$ref: '#/components/schemas/Approval'}}
        sign_ins: {type: array, items: {$ref: '#/components/schemas/Display'}}
        questions: {type: array, items: {$ref: '#/components/schemas/Question'}}
        unknown_receipts: {type: array, items: {$ref: '#/components/schemas/Receipt'}}
        notices: {type: array, items: {$ref: '#/components/schemas/Notice'}}
        warnings: {$ref: '#/components/schemas/Strings'}
    Tool:
      type: object
      required: [name, description, parameters, source, visibility, read_only, extensions]
      additionalProperties: false
      properties:
        name: {type: string}
        description: {type: string}
        parameters: {$ref: '#/components/schemas/Object'}
        source: {type: object, required: [id, kind]}
        visibility: {type: object, required: [mode, authorization], properties: {mode: {enum: [always_send, discoverable]}, authorization: {enum: [permitted, not_permitted]}}}
        read_only: {type: boolean}
        extensions: {type: object, properties: {effect: {enum: [read, write, send, spend]}}}
    Receipt:
      type: object
      required: [id, tool, outcome, started_at]
      additionalProperties: false
      properties:
        id: {type: string}
        tool: {type: string}
        outcome: {$ref: '#/components/schemas/Outcome'}
        actor_id: {type: string}
        destination: {type: string}
        conversation_id: {type: string}
        correlation_id: {type: string}
        started_at: {$ref: '#/components/schemas/Time'}
        arguments: {$ref: '#/components/schemas/Object'}
        approval_id: {type: string}
        operation: {$ref: '#/components/schemas/Operation'}
        approval: {$ref: '#/components/schemas/Object', description: "What the company was sent"}
        repeatable: {type: boolean, description: "The other side acts once however often it is sent"}
        finished_at: {$ref: '#/components/schemas/Time'}
        result: {}
        resolved_by: {type: string}
        callers: {$ref: '#/components/schemas/Strings'}
        charge: {$ref: '#/components/schemas/Charge'}
        late: {type: boolean, description: It ended after the work that asked for it}
        damage: {type: string}
    Resolution:
      type: object
      required: [done]
      additionalProperties: false
      properties:
        done: {type: boolean}
    Amount: {type: string, examples: [12.50 USD]}
    Rule:
      type: object
      required: [actor, subject, resource, action, effect]
      properties:
        actor: {type: string}
        id: {type: string}
        subject: {type: string}
        resource: {type: string}
        action: {type: string}
        effect: {type: string}
        conditions: {$ref: '#/components/schemas/Object'}
    Level:
      type: object
      required: [resource, level]
      additionalProperties: false
      properties:
        resource: {type: string}
        level: {enum: ["off", read, ask, full]}
        conditions: {$ref: '#/components/schemas/Object'}
    Explanation:
      type: object
      required: [decision, action, resources, rules]
      additionalProperties: false
      properties:
        decision: {enum: [allow, ask, deny]}
        reason: {type: string}
        action: {type: string}
        resources: {$ref: '#/components/schemas/Strings'}
        rules: {type: array, items: {$ref: '#/components/schemas/Rule'}}
        faults: {$ref: '#/components/schemas/Strings'}
        spending: {$ref: '#/components/schemas/Strings'}
    Pause:
      type: object
      required: [paused]
      additionalProperties: false
      properties:
        paused: {type: boolean}
        actor: {type: string}
    Protection:
      type: object
      additionalProperties: false
      properties:
        passphrase: {type: string}
    NewFlow:
      type: object
      required: [source, destination, effect]
      additionalProperties: false
      properties:
        source: {type: string}
        destination: {type: string}
        effect: {enum: [read, send, spend]}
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
    Remembering:
      type: object
      required: [scope]
      additionalProperties: false
      properties:
        scope: {enum: [conversation, always]}
    Version:
      type: object
      required: [change, at, origins]
      properties:
        version: {type: string}
        change: {type: string}
        at: {type: string, format: date-time}
        author: {type: string, description: Absent for text that was written outside satchel}
        actor_id: {type: string}
        origins: {type: array, items: {type: string}}
    Restoration:
      type: object
      required: [path]
      properties:
        path: {type: string}
        version: {type: string}
    Purged:
      type: object
      required: [path, files, versions, conversations, records]
      properties:
        path: {type: string}
        files: {type: integer}
        versions: {type: integer}
        conversations: {type: array, items: {type: string}, description: Those that quote or name it}
        records: {type: array, items: {type: string}, description: The receipts and approvals that do}
        results: {type: array, items: {type: string}, description: The files of long tool results that do}
        git: {type: boolean, description: The Memory is a git repository}
        absent: {type: boolean, description: Nothing of that name was in the Memory or its history}
    ItemLevel:
      type: object
      required: [path, level, reason]
      properties:
        path: {type: string}
        level: {enum: [shareable, private, never]}
        reason: {type: string}
        quoted_in: {type: array, items: {type: string}, description: Conversations that already quote what has just become never disclosed}
    Hit:
      type: object
      required: [path, snippet, date, origins]
      additionalProperties: false
      properties:
        path: {type: string, description: From the root of the Memory}
        snippet: {type: string}
        date: {type: string, format: date-time, description: "When the file was last changed, or the message was sent"}
        section: {type: string, description: "The heading above it, or its page in a PDF"}
        conversation_id: {type: string}
        message_id: {type: string}
        role: {type: string}
        origins: {$ref: '#/components/schemas/Strings'}
    LinkedFolder:
      type: object
      required: [name, dir]
      additionalProperties: false
      properties:
        name: {type: string, description: It appears as files/NAME}
        dir: {type: string, description: An absolute path}
        writable: {type: boolean}
    Document:
      type: object
      required: [path, version]
      additionalProperties: false
      properties:
        path: {type: string}
        version: {type: string}
        origins: {$ref: '#/components/schemas/Strings'}
        content: {type: string}
    Price:
      type: object
      required: [tool, amount]
      additionalProperties: false
      properties:
        tool: {type: string}
        amount: {type: string, description: A CEL expression over args and terms}
        currency: {type: string}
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
    Refund:
      type: object
      additionalProperties: false
      properties:
        amount: {$ref: '#/components/schemas/Amount'}
    Installation:
      type: object
      required: [installation_id, name, actor_id, owner_id, acts_for, installed_at]
      additionalProperties: false
      properties:
        installation_id: {type: string}
        name: {type: string}
        actor_id: {type: string}
        owner_id: {type: string}
        acts_for: {type: string}
        installed_at: {$ref: '#/components/schemas/Time'}
        status: {enum: [active, suspended]}
    NewModel:
      type: object
      required: [api, url, model, context]
      additionalProperties: false
      properties:
        api: {type: string}
        url: {type: string}
        model: {type: string}
        context: {type: integer}
        text_only: {type: boolean}
        max_output: {type: integer}
        reasoning: {type: string}
        fallback: {type: string}
        prices: {$ref: '#/components/schemas/Prices'}
        key: {type: string, description: "Goes into the vault; no route returns it"}
    Model:
      type: object
      required: [name, api, url, model, context, active]
      additionalProperties: false
      properties:
        name: {type: string}
        api: {type: string}
        url: {type: string}
        model: {type: string}
        context: {type: integer}
        text_only: {type: boolean}
        max_output: {type: integer}
        reasoning: {type: string}
        fallback: {type: string}
        prices: {$ref: '#/components/schemas/Prices'}
        secret: {type: string, description: "The name of its key in the vault"}
        active: {type: boolean}
    Prices:
      type: object
      description: What a million tokens cost, as decimal numbers
      additionalProperties: false
      properties:
        input: {type: string}
        output: {type: string}
        cached: {type: string}
        cache_write: {type: string}
        currency: {type: string}
    DayUsage:
      type: object
      required: [day, agent, provider, model, calls, prompt_tokens, completion_tokens]
      additionalProperties: false
      properties:
        day: {type: string}
        agent: {type: string}
        provider: {type: string}
        model: {type: string}
        calls: {type: integer}
        prompt_tokens: {type: integer}
        completion_tokens: {type: integer}
        cached_tokens: {type: integer}
        cache_write_tokens: {type: integer}
        estimated: {type: boolean}
        cost: {type: string, description: "A decimal number"}
        currency: {type: string}
    NewClient:
      type: object
      required: [name]
      additionalProperties: false
      properties:
        name: {type: string}
        owner: {type: boolean}
    Client:
      type: object
      required: [name, id, created]
      additionalProperties: false
      properties:
        name: {type: string}
        owner: {type: boolean}
        id: {type: string}
        created: {$ref: '#/components/schemas/Time'}
        token: {type: string}
    Identity:
      type: object
      required: [client_id]
      additionalProperties: false
      properties:
        client_id: {type: string}
        client_name: {type: string}
    Published:
      type: object
      required: [metadata, jwks]
      additionalProperties: false
      properties:
        metadata: {$ref: '#/components/schemas/Object'}
        jwks: {$ref: '#/components/schemas/Object'}
    Web:
      type: object
      additionalProperties: false
      properties:
        fetch: {$ref: '#/components/schemas/WebFetch'}
        search: {$ref: '#/components/schemas/WebSearch'}
    WebFetch:
      type: object
      additionalProperties: false
      properties:
        allow_private: {$ref: '#/components/schemas/Strings'}
    WebSearch:
      type: object
      required: [url]
      additionalProperties: false
      properties:
        url: {type: string}
    NewCompany:
      type: object
      required: [name, domain]
      additionalProperties: false
      properties:
        name: {type: string}
        domain: {type: string}
        allow_private: {type: boolean}
    Company:
      type: object
      required: [name, domain, organization, identifier, allow_private, added_at, signed_in, scopes]
      additionalProperties: false
      properties:
        name: {type: string}
        domain: {type: string}
        organization: {type: string}
        identifier: {type: string}
        allow_private: {type: boolean}
        added_at: {$ref: '#/components/schemas/Time'}
        acts_unasked: {$ref: '#/components/schemas/Strings'}
        signed_in: {type: boolean}
        scopes: {$ref: '#/components/schemas/Strings'}
        verified: {type: boolean}
        protocol_version: {type: string}
        operations: {type: boolean}
        can_sign_in: {type: boolean}
        tools: {$ref: '#/components/schemas/Strings'}
        unsupported: {$ref: '#/components/schemas/Strings'}
        problem: {type: string}
    ConnectionSettings:
      type: object
      required: [name]
      properties:
        name: {type: string}
        url: {type: string}
        command: {$ref: '#/components/schemas/Strings'}
        dir: {type: string}
        env: {$ref: '#/components/schemas/Strings'}
        openapi: {type: string}
        allow: {$ref: '#/components/schemas/Strings'}
        own: {type: boolean}
        allow_private: {type: boolean}
        unconfined: {type: boolean}
        timeout_seconds: {type: integer}
    Connection:
      $ref: '#/components/schemas/ConnectionSettings'
      required: [kind, added_at, tools]
      properties:
        kind: {type: string}
        url_supplied: {type: boolean}
        secret_env: {$ref: '#/components/schemas/Strings'}
        added_at: {$ref: '#/components/schemas/Time'}
        credential: {type: object, properties: {kind: {enum: [none, key, oauth]}, sign_in_needed: {type: boolean}, scopes: {$ref: '#/components/schemas/Strings'}, refreshed_at: {$ref: '#/components/schemas/Time'}}}
        tools: {type: array, items: {type: object, required: [name, effect, description]}}
        held: {$ref: '#/components/schemas/Strings'}
        left_out: {$ref: '#/components/schemas/Strings'}
        waiting: {$ref: '#/components/schemas/Strings'}
        problem: {type: string}
    ConnectionSecrets:
      type: object
      additionalProperties: false
      properties:
        key: {type: object, required: [value], properties: {value: {type: string}, header: {type: string}, prefix: {type: string}, query: {type: string}}}
        env: {type: object, additionalProperties: {type: string}}
    ConnectionLogin:
      type: object
      additionalProperties: false
      properties:
        secrets: {$ref: '#/components/schemas/ConnectionSecrets'}
        oauth:
          type: object
          properties:
            client: {type: object, properties: {id: {type: string}, secret: {type: string}, redirect_uri: {type: string}, as_itself: {type: boolean}}}
            issuer: {type: string}
            scopes: {$ref: '#/components/schemas/Strings'}
    ToolReview:
      type: object
      required: [held, version, left_out]
      additionalProperties: false
      properties:
        held: {type: array, items: {type: object, required: [tool, after], properties: {tool: {type: string}, before: {$ref: '#/components/schemas/Object'}, after: {$ref: '#/components/schemas/Object'}}}}
        version: {type: string}
        left_out: {$ref: '#/components/schemas/Strings'}
    Scopes:
      type: object
      additionalProperties: false
      properties:
        scopes: {$ref: '#/components/schemas/Strings'}
    AuditPage:
      type: object
      required: [items, actors]
      additionalProperties: false
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/AuditRecord'}}
        actors: {type: object, additionalProperties: {type: string}, description: "Names, by actor ID"}
        next: {type: string, description: "Where to go on, if older records may match"}
        warnings: {$ref: '#/components/schemas/Strings'}
    AuditRecord:
      type: object
      required: [id, occurred_at, event, actor_id, action, result, correlation_id]
      additionalProperties: false
      properties:
        id: {type: string}
        occurred_at: {$ref: '#/components/schemas/Time'}
        event: {type: string}
        actor_id: {type: string}
        action: {type: string}
        result: {type: string}
        correlation_id: {type: string}
        resource: {type: string}
        reason: {type: string}
        details: {$ref: '#/components/schemas/Object'}
    AuditVerdict:
      type: object
      required: [intact, records, changes, change_count, accepted, unchecked]
      additionalProperties: false
      properties:
        intact: {type: boolean}
        records: {type: integer}
        changes: {$ref: '#/components/schemas/Strings', description: "The first 100"}
        change_count: {type: integer}
        accepted: {type: integer, description: "Earlier changes that the owner accepted"}
        unchecked: {$ref: '#/components/schemas/Strings'}
    Edit:
      type: object
      required: [file, digest, added, removed, revertible]
      additionalProperties: false
      properties:
        file: {type: string}
        digest: {type: string}
        added: {$ref: '#/components/schemas/Strings'}
        removed: {$ref: '#/components/schemas/Strings'}
        revertible: {type: boolean}
        damage: {type: string, description: "Why it cannot be accepted"}
    EditDecision:
      type: object
      required: [file, digest, decision]
      additionalProperties: false
      properties:
        file: {type: string}
        digest: {type: string}
        decision: {enum: [accept, revert]}
        recovery_key: {type: string, description: Needed while protected/presence.json has no valid seal}
    Check:
      type: object
      required: [name, status, detail]
      additionalProperties: false
      properties:
        name: {type: string}
        status: {enum: [ok, missing, waiting, broken, unchecked]}
        detail: {type: string}

    Event:
      oneOf:
        - {$ref: '#/components/schemas/TextDeltaEvent'}
        - {$ref: '#/components/schemas/ImportProgressEvent'}
        - {$ref: '#/components/schemas/ToolCallEvent'}
        - {$ref: '#/components/schemas/ToolResultEvent'}
        - {$ref: '#/components/schemas/ApprovalRequestEvent'}
        - {$ref: '#/components/schemas/ApprovalResultEvent'}
        - {$ref: '#/components/schemas/DisplayEvent'}
        - {$ref: '#/components/schemas/QuestionEvent'}
        - {$ref: '#/components/schemas/ContextNoticeEvent'}
        - {$ref: '#/components/schemas/FallbackEvent'}
        - {$ref: '#/components/schemas/OutcomeEvent'}
        - {$ref: '#/components/schemas/DoneEvent'}
        - {$ref: '#/components/schemas/ErrorEvent'}
    TextDeltaEvent:
      type: object
      required: [_event_type, content]
      additionalProperties: false
      properties:
        _event_type: {const: text-delta}
        content: {type: string}
    ImportProgressEvent:
      type: object
      required: [_event_type, stage, done, total]
      additionalProperties: false
      properties:
        _event_type: {const: import-progress}
        stage: {enum: [checking, importing]}
        done: {type: integer, description: Bytes read}
        total: {type: integer}
    ToolCallEvent:
      type: object
      required: [_event_type, id, source_id, name, arguments]
      additionalProperties: false
      properties:
        _event_type: {const: tool-call}
        id: {type: string}
        source_id: {type: string}
        name: {type: string}
        arguments: {$ref: '#/components/schemas/Object'}
    ToolResultEvent:
      type: object
      required: [_event_type, id]
      additionalProperties: false
      properties:
        _event_type: {const: tool-result}
        id: {type: string}
        output: {type: string}
        error: {type: string}
        error_code: {enum: [not_permitted, tool_error, auth_unavailable]}
    ApprovalRequestEvent:
      type: object
      required: [_event_type, request_id, tool_name, summary, status, created_at, expires_at]
      additionalProperties: false
      properties:
        _event_type: {const: approval-request}
        request_id: {type: string}
        tool_name: {type: string}
        summary: {type: string}
        status: {enum: [pending, approved, denied, cancelled, expired]}
        created_at: {$ref: '#/components/schemas/Time'}
        expires_at: {$ref: '#/components/schemas/Time'}
        tool_call_id: {type: string}
        actor_id: {type: string}
        correlation_id: {type: string}
    ApprovalResultEvent:
      type: object
      required: [_event_type, request_id, decision, decided_at]
      additionalProperties: false
      properties:
        _event_type: {const: approval-result}
        request_id: {type: string}
        decision: {enum: [approved, denied, cancelled, expired]}
        decided_at: {$ref: '#/components/schemas/Time'}
        actor_id: {type: string}
        decided_by: {type: string}
        reason: {type: string}
        correlation_id: {type: string}
    DisplayEvent:
      type: object
      required: [_event_type, kind, company, domain, link, code, scopes, expires_at]
      additionalProperties: false
      properties:
        _event_type: {const: display}
        kind: {const: sign-in}
        company: {type: string}
        domain: {type: string}
        link: {type: string}
        code: {type: string}
        scopes: {$ref: '#/components/schemas/Strings'}
        expires_at: {$ref: '#/components/schemas/Time'}
    QuestionEvent:
      $ref: '#/components/schemas/Question'
      required: [_event_type]
      properties:
        _event_type: {const: question}
    ContextNoticeEvent:
      type: object
      required: [_event_type, action, omitted_turn_count, message]
      additionalProperties: false
      properties:
        _event_type: {const: context_notice}
        action: {const: omitted}
        omitted_turn_count: {type: integer, minimum: 1}
        message: {type: string}
    FallbackEvent:
      type: object
      required: [_event_type, from, to, message]
      additionalProperties: false
      properties:
        _event_type: {const: fallback}
        from: {type: string}
        to: {type: string}
        message: {type: string}
    OutcomeEvent:
      type: object
      required: [_event_type, outcome, result]
      additionalProperties: false
      properties:
        _event_type: {const: outcome}
        outcome: {$ref: '#/components/schemas/Outcome'}
        result: {}
        receipt_id: {type: string}
    DoneEvent:
      type: object
      required: [_event_type, finish_reason, message_id]
      additionalProperties: false
      properties:
        _event_type: {const: done}
        finish_reason: {enum: [stop, tool_calls, max_tokens]}
        message_id: {type: string}
        usage: {$ref: '#/components/schemas/Usage'}
    ErrorEvent:
      type: object
      required: [_event_type, code, message]
      additionalProperties: false
      properties:
        _event_type: {const: error}
        code: {type: string}
        message: {type: string}
        capability: {type: string}
