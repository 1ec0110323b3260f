paths:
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

components:
  schemas:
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
    Price:
      type: object
      required: [tool, amount]
      additionalProperties: false
      properties:
        tool: {type: string}
        amount: {type: string, description: A CEL expression over args and terms}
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
