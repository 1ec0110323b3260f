paths:
  /handover:
    post:
      summary: Ask the background server to give the Memory up, once its running work has ended or waits for the owner
      x-needs: owner
      responses:
        '204': {description: It is leaving}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /protection:
    get:
      summary: Say whether protected mode is on
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, required: ['on'], additionalProperties: false, properties: {'on': {type: boolean}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /mcp:
    parameters:
      - {name: agent, in: query, description: 'For the owner, the agent or client to act as; the client mcp by default', schema: {type: string}}
      - {name: wait, in: query, description: Seconds before a call that is still waiting says so; 50 by default, schema: {type: integer, minimum: 1, maximum: 86400}}
    post:
      summary: The Model Context Protocol over Streamable HTTP, without sessions
      responses:
        '200': {description: The answer, content: {text/event-stream: {}, application/json: {}}}
        '202': {description: A notification was accepted}
        default: {$ref: '#/components/responses/Error'}
    get:
      summary: Says that there is no stream of the server's own
      responses:
        '405': {description: Only POST is served, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Says that there is no session to end
      responses:
        '405': {description: Only POST is served, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Error'}
  /server:
    get:
      summary: Say where the server is reached
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, required: [origin], additionalProperties: false, properties: {origin: {type: string}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /channels:
    get:
      summary: List the messengers that were added, without contacting them
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Channel'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Store a bot's token, and make its pairing code
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [name, key], additionalProperties: false, properties: {name: {type: string}, key: {type: string}, url: {type: string}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Channel'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /channels/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Remove a channel, and forget its token
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /devices:
    get:
      summary: List the owner's other machines
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Device'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Make the code that pairs a machine
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [name], additionalProperties: false, properties: {name: {type: string}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Device'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /devices/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    delete:
      summary: End a machine's pairing
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /devices/pairing:
    post:
      summary: Trade a pairing code, once, for a token that counts as the owner's
      security: []
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [code], additionalProperties: false, properties: {code: {type: string}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Device'}}}}
        default: {$ref: '#/components/responses/Error'}
  /ag-ui:
    post:
      summary: Take the last message of an AG-UI RunAgentInput, and stream its turn as AG-UI events
      x-needs: write system:conversations
      parameters:
        - {name: agent, in: query, description: The agent of a new conversation; assistant by default, schema: {type: string}}
        - {name: model, in: query, description: The model for this message; the active one by default, schema: {type: string}}
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [threadId, messages], properties: {threadId: {type: string}, runId: {type: string}, messages: {type: array}}}}}}
      responses:
        '200': {description: The turn's events, headers: {X-Conversation-ID: {required: true, schema: {type: string}}}, content: {text/event-stream: {}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /ai-sdk:
    post:
      summary: Take the last message of an AI SDK chat, and stream its turn as a UI message stream
      x-needs: write system:conversations
      parameters:
        - {name: agent, in: query, description: The agent of a new conversation; assistant by default, schema: {type: string}}
        - {name: model, in: query, description: The model for this message; the active one by default, schema: {type: string}}
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [id, messages], properties: {id: {type: string}, messages: {type: array}}}}}}
      responses:
        '200': {description: The turn's events, headers: {X-Conversation-ID: {required: true, schema: {type: string}}}, content: {text/event-stream: {}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /.well-known/oauth-protected-resource:
    get:
      summary: Where a hosted MCP client signs in; only with an https address
      security: []
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Object'}}}}
        default: {$ref: '#/components/responses/Error'}
  /.well-known/oauth-protected-resource/mcp:
    get:
      summary: Where a hosted MCP client signs in; only with an https address
      security: []
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Object'}}}}
        default: {$ref: '#/components/responses/Error'}
  /.well-known/oauth-authorization-server:
    get:
      summary: How a hosted MCP client signs in; only with an https address
      security: []
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Object'}}}}
        default: {$ref: '#/components/responses/Error'}
  /oauth/authorize:
    get:
      summary: Send the browser back to ChatGPT or Claude, with a code that is worth nothing without a client's token
      security: []
      responses:
        '303': {description: To redirect_uri}
        default: {$ref: '#/components/responses/Error'}
  /oauth/token:
    post:
      summary: Take a code, with a client's name as client_id and its token as client_secret
      security: []
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Object'}}}}
        '400': {description: An OAuth error, content: {application/json: {schema: {$ref: '#/components/schemas/Object'}}}}
        '401': {description: An OAuth error, content: {application/json: {schema: {$ref: '#/components/schemas/Object'}}}}
        default: {$ref: '#/components/responses/Error'}

components:
  schemas:
    Channel:
      type: object
      required: [name, bot, state, listening]
      additionalProperties: false
      properties:
        name: {type: string}
        bot: {type: string}
        state: {enum: [pairing, paired, expired, damaged]}
        owner: {type: string, description: The name that the paired account gives itself}
        listening: {type: boolean}
        problem: {type: string}
        code: {type: string, description: Only in the answer that made it}
        invitation: {type: string, description: How to send the code}
    Device:
      type: object
      required: [name, added_at, paired]
      additionalProperties: false
      properties:
        name: {type: string}
        added_at: {$ref: '#/components/schemas/Time'}
        paired: {type: boolean}
        code: {type: string, description: Only in the answer that made it}
        server: {type: string}
        token: {type: string, description: Only in the answer that paired it}
