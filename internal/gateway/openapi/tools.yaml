paths:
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
  /calls/{correlation_id}:
    parameters: [{name: correlation_id, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Stop a call of yours that has not been sent; its stream ends with its outcome
      responses:
        '204': {description: Done}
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

components:
  schemas:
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
