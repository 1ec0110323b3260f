paths:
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

components:
  schemas:
    Agent:
      type: object
      required: [name, skills, programs, broken, ignored]
      additionalProperties: false
      properties:
        name: {type: string}
        skills: {type: array, items: {type: object, additionalProperties: false, properties: {name: {type: string}, description: {type: string}, path: {type: string}, capability: {type: string}}}}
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
        folder: {type: string, description: "The skill's, unless that is skills/SKILL"}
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
        lane: {enum: [built_in, owner, third_party, '']}
        history: {type: array, items: {$ref: '#/components/schemas/Object'}, description: "Each act: act, state, at, by and version"}
        status: {enum: [active, suspended, revoked], description: That of its actor}
        state: {enum: [active, paused, unreviewed, updating, revoked, removed]}
        version: {type: string}
        problem: {type: string, description: Why its lock cannot be checked}
