paths:
  /session/links:
    post:
      summary: Make a link that signs one browser in
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, required: [url, expires_at], properties: {url: {type: string}, expires_at: {$ref: '#/components/schemas/Time'}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /session/challenge:
    post:
      summary: Begin to use a passkey
      security: []
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/PasskeyChallenge'}}}}
        default: {$ref: '#/components/responses/Error'}
  /session:
    post:
      summary: Trade a link or a passkey's answer for presence, and for a session's token unless one is sent
      security: []
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Entrance'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, required: [presence], additionalProperties: false, properties: {token: {type: string}, presence: {type: string, description: For the header X-Satchel-Presence}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /browsers:
    get:
      summary: List the signed-in browsers and the passkeys
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Browsers'}}}}
        default: {$ref: '#/components/responses/Error'}
  /browsers/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Sign a browser out, or forget a passkey
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /passkeys/challenge:
    post:
      summary: Begin to add a passkey
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/PasskeyChallenge'}}}}
        default: {$ref: '#/components/responses/Error'}
  /passkeys:
    post:
      summary: Add a passkey
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Entrance'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Passkey'}}}}
        default: {$ref: '#/components/responses/Error'}
  /model-presets:
    get:
      summary: The usual places to get a model, for a first choice
      x-needs: read system:models
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {type: object, required: [label, name, api, url, context, needs_key], properties: {label: {type: string}, name: {type: string}, api: {type: string}, url: {type: string}, context: {type: integer}, needs_key: {type: boolean}}}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /grants:
    get:
      summary: Each agent's and client's level on the owner's files and on each service
      x-needs: read system:auth
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Grid'}}}}
        default: {$ref: '#/components/responses/Error'}
  /tools/{name}/screen:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      summary: The screen that comes with a tool (MCP Apps)
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Screen'}}}}
        '204': {description: It has none}
        default: {$ref: '#/components/responses/Error'}
  /markdown:
    post:
      summary: Lay texts out as HTML that loads and runs nothing; for the owner alone
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {type: string}}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {type: string}}}}}}}
        default: {$ref: '#/components/responses/Error'}

components:
  schemas:
    PasskeyChallenge:
      type: object
      required: [ceremony, options]
      additionalProperties: false
      properties:
        ceremony: {type: string}
        options: {type: object, required: [publicKey], properties: {publicKey: {description: "WebAuthn's options, as JSON"}}}
    Entrance:
      type: object
      additionalProperties: false
      properties:
        link: {type: string, description: What follows link= in the link}
        passkey: {type: object, required: [ceremony, credential], properties: {ceremony: {type: string}, credential: {$ref: '#/components/schemas/Object'}}}
        name: {type: string, description: The browser's}
    Passkey:
      type: object
      required: [id, name, site, created_at]
      additionalProperties: false
      properties:
        id: {type: string}
        name: {type: string}
        site: {type: string}
        created_at: {$ref: '#/components/schemas/Time'}
    Browsers:
      type: object
      required: [sessions, passkeys]
      additionalProperties: false
      properties:
        current: {type: string, description: The session that asks}
        sessions:
          type: array
          items:
            type: object
            required: [id, name, created_at, expires_at]
            additionalProperties: false
            properties: {id: {type: string}, name: {type: string}, created_at: {$ref: '#/components/schemas/Time'}, expires_at: {$ref: '#/components/schemas/Time'}}
        passkeys: {type: array, items: {$ref: '#/components/schemas/Passkey'}}
    Grid:
      type: object
      required: [paused, resources, rows]
      additionalProperties: false
      properties:
        paused: {type: boolean}
        resources: {$ref: '#/components/schemas/Strings'}
        warnings: {$ref: '#/components/schemas/Strings'}
        rows:
          type: array
          items:
            type: object
            required: [actor, agent, paused, levels, others]
            additionalProperties: false
            properties:
              actor: {type: string}
              agent: {type: boolean}
              paused: {type: boolean}
              levels:
                type: array
                items:
                  type: object
                  required: [resource, level]
                  properties: {resource: {type: string}, level: {enum: ["", "off", read, ask, full, custom]}, conditions: {$ref: '#/components/schemas/Object'}}
              others:
                type: array
                description: Its rules on anything else
                items:
                  type: object
                  required: [resource, action, effect]
                  properties: {resource: {type: string}, action: {type: string}, effect: {type: string}, conditions: {$ref: '#/components/schemas/Object'}}
    Screen:
      type: object
      required: [uri, reader, tools]
      additionalProperties: false
      properties:
        uri: {type: string}
        reader: {type: string, description: "The tool that returns the page, given its uri"}
        tools:
          type: object
          description: What the page may call, by its own names
          additionalProperties: {type: object, required: [name, effect], properties: {name: {type: string}, effect: {enum: [read, send, spend]}}}
