paths:
  /peers:
    get:
      summary: List the outside agents that were added, without contacting them
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Peer'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Read an outside agent's card, and add its tools
      x-needs: owner
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name, url]
              additionalProperties: false
              properties:
                name: {type: string}
                url: {type: string, description: 'That of its card, or the one that its card is under'}
                endpoint: {type: string, description: 'Where to call it, if that is on another server'}
                allow_private: {type: boolean}
                key: {type: string, description: Its bearer token}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Peer'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /peers/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Remove an outside agent, with its key and the grants on it
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /.well-known/agent-card.json:
    get:
      summary: The A2A card of the default agent, for a client that may talk to it
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Object'}}}}
        default: {$ref: '#/components/responses/Error'}
  /a2a/{agent}/.well-known/agent-card.json:
    parameters: [{name: agent, in: path, required: true, schema: {type: string}}]
    get:
      summary: The A2A card of an agent, for a client that may talk to it
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Object'}}}}
        default: {$ref: '#/components/responses/Error'}
  /a2a/{agent}:
    parameters: [{name: agent, in: path, required: true, schema: {type: string}}]
    post:
      summary: A2A 1.0 over JSON-RPC, for a client that may write system:a2a/AGENT or system:conversations
      responses:
        '200': {description: A result or an error of JSON-RPC, content: {application/json: {schema: {$ref: '#/components/schemas/Object'}}, text/event-stream: {}}}
        default: {$ref: '#/components/responses/Error'}

components:
  schemas:
    Peer:
      type: object
      required: [name, url, about, has_key, added_at]
      additionalProperties: false
      properties:
        name: {type: string}
        url: {type: string}
        endpoint: {type: string}
        tenant: {type: string}
        allow_private: {type: boolean}
        about: {type: string, description: What its card said; outside text}
        has_key: {type: boolean}
        added_at: {$ref: '#/components/schemas/Time'}
        problem: {type: string}
