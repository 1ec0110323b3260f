paths:
  /instances:
    get:
      summary: List the instances, as they are now
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, required: [items], additionalProperties: false, properties: {items: {type: array, items: {$ref: '#/components/schemas/Instance'}}, warnings: {type: array, items: {type: string}}}}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Spawn an instance; if any step fails, it is undone
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Spawn'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Instance'}}}}
        default: {$ref: '#/components/responses/Error'}
  /instances/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      summary: Describe an instance
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Instance'}}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Retire an instance and its children, saving what would be lost; it can be repeated
      x-needs: owner
      parameters: [{name: force, in: query, description: Go on if a retire hook fails, schema: {type: boolean}}]
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Retired'}}}}
        default: {$ref: '#/components/responses/Error'}
  /instances/{name}/start:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Launch an instance, or take its session up again
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, additionalProperties: false, properties: {env: {type: array, items: {type: string}}, pass: {type: array, items: {type: string}}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Instance'}}}}
        default: {$ref: '#/components/responses/Error'}
  /instances/{name}/stop:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: End what an instance is doing
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Instance'}}}}
        default: {$ref: '#/components/responses/Error'}
  /instances/{name}/messages:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Give an instance a message
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [text], additionalProperties: false, properties: {text: {type: string}}}}}}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /instances/{name}/output:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      summary: Read its screen, or its log from a position
      x-needs: owner
      parameters: [{name: from, in: query, description: The next of an earlier answer, schema: {type: integer, minimum: 0}}]
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, required: [text, next, state], additionalProperties: false, properties: {text: {type: string}, next: {type: integer}, state: {$ref: '#/components/schemas/InstanceState'}, detail: {type: string}, attach: {type: array, items: {type: string}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /harvests:
    post:
      summary: Capture one instance or all, and wait for the harvester to work through the queue
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, additionalProperties: false, properties: {instance: {type: string}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, required: [items], additionalProperties: false, properties: {items: {type: array, items: {$ref: '#/components/schemas/Harvested'}}, warnings: {type: array, items: {type: string}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /types:
    get:
      summary: List the types
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, required: [items], additionalProperties: false, properties: {items: {type: array, items: {$ref: '#/components/schemas/AgentType'}}, warnings: {type: array, items: {type: string}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /types/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    put:
      summary: Make or replace one of the owner's types
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/AgentType'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/AgentType'}}}}
        default: {$ref: '#/components/responses/Error'}
  /agents/{name}/type:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    put:
      summary: Give an agent a type's rules
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [type], additionalProperties: false, properties: {type: {type: string}, team: {type: string}, org: {type: string}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/AgentType'}}}}
        default: {$ref: '#/components/responses/Error'}
  /teams:
    get:
      summary: List the teams and organisations
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, required: [items], additionalProperties: false, properties: {items: {type: array, items: {$ref: '#/components/schemas/Team'}}, warnings: {type: array, items: {type: string}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /teams/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    put:
      summary: Make or replace a list of peers
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Team'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Team'}}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Remove a list of peers
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /capabilities:
    get:
      summary: List the capabilities of the installed packages
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, required: [items], additionalProperties: false, properties: {items: {type: array, items: {$ref: '#/components/schemas/InstalledCapability'}}, warnings: {type: array, items: {type: string}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /capabilities/{id}/trust:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    put:
      summary: Let its code run while it has that digest
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [digest], additionalProperties: false, properties: {digest: {type: string}}}}}}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: End the trust in every copy of it
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /slots:
    get:
      summary: List the slots, and what fills each
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, required: [items], additionalProperties: false, properties: {items: {type: array, items: {$ref: '#/components/schemas/Slot'}}, warnings: {type: array, items: {type: string}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /slots/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    put:
      summary: Choose what fills a slot
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Slot'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Slot'}}}}
        default: {$ref: '#/components/responses/Error'}
components:
  schemas:
    InstanceState: {type: string, enum: [starting, retiring, running, idle, exited, stopped, not_launched, incomplete, damaged, elsewhere]}
    Instance:
      type: object
      required: [instance, agent, runtime, work_mode, state, home, work, created_at]
      additionalProperties: false
      properties:
        id: {type: string}
        instance: {type: string}
        agent: {type: string, description: Empty if its record is damaged}
        type: {type: string}
        runtime: {type: string}
        platform: {type: string, enum: [tmux, process]}
        model: {type: string}
        work_mode: {type: string}
        repo: {type: string}
        tree: {type: string}
        git_dir: {type: string}
        branch: {type: string}
        place: {type: string, description: Its folder under slots/knowledge/repositories}
        parent: {type: string}
        conversation_id: {type: string, description: That of a built-in instance}
        unconfined: {type: boolean}
        created_at: {type: string, format: date-time}
        state: {$ref: '#/components/schemas/InstanceState'}
        detail: {type: string}
        home: {type: string}
        work: {type: string, description: Empty if it has no work target}
        command: {type: array, items: {type: string}, description: Only from a spawn}
        warnings: {type: array, items: {type: string}, description: Only from a spawn}
    Spawn:
      type: object
      required: [agent]
      additionalProperties: false
      properties:
        agent: {type: string}
        name: {type: string}
        runtime: {type: string, enum: [builtin, claude, codex, pi]}
        platform: {type: string, enum: [tmux, process]}
        model: {type: string}
        task: {type: string}
        work: {type: string, enum: [none, checkout, worktree, attached, workspace]}
        repo: {type: string, description: An absolute path}
        dir: {type: string, description: Stands in for repo where one is needed}
        branch: {type: string}
        setup: {type: string, description: The absolute path of a script}
        parent: {type: string}
        args: {type: array, items: {type: string}}
        env: {type: array, items: {type: string}, description: NAME=VALUE pairs to choose from; by default the server's own}
        no_launch: {type: boolean}
        unconfined: {type: boolean}
        pass: {type: array, items: {type: string}, description: More names to keep}
    Retired:
      type: object
      required: [instance, agent, saved, children, harvest_queued, warnings, retired_at]
      additionalProperties: false
      properties:
        id: {type: string}
        instance: {type: string}
        agent: {type: string}
        saved: {type: array, items: {type: string}}
        branch: {type: string}
        children: {type: array, items: {type: string}}
        harvest_queued: {type: boolean}
        warnings: {type: array, items: {type: string}}
        retired_at: {type: string, format: date-time}
    Harvested:
      type: object
      required: [instance, capture, written]
      additionalProperties: false
      properties:
        instance: {type: string}
        capture: {type: string}
        written: {type: array, items: {type: string}}
        error: {type: string, description: Why it is still queued}
    AgentType:
      type: object
      additionalProperties: false
      properties:
        name: {type: string}
        capabilities: {type: array, items: {type: string}}
        slots: {type: array, items: {type: string}}
        read: {type: array, items: {type: string}}
        write: {type: array, items: {type: string}}
        reach: {type: string, enum: [owner, team, org, external]}
        team: {type: string}
        org: {type: string}
        deny: {type: array, items: {type: string}}
        agents: {type: array, items: {type: string}}
        from: {type: string}
    Team:
      type: object
      required: [peers]
      additionalProperties: false
      properties:
        name: {type: string}
        peers: {type: array, items: {type: string}}
    InstalledCapability:
      type: object
      required: [id, version, description, hooks, commands, path, digest, trusted]
      additionalProperties: false
      properties:
        id: {type: string}
        version: {type: string}
        description: {type: string}
        hooks: {type: object, additionalProperties: {type: object, required: [command], additionalProperties: false, properties: {command: {type: string}, required: {type: boolean}}}}
        commands: {type: object, additionalProperties: {type: string}}
        path: {type: string}
        digest: {type: string}
        trusted: {type: boolean}
    Slot:
      type: object
      required: [filler]
      additionalProperties: false
      properties:
        slot: {type: string}
        filler: {type: string}
        connection: {type: string}
        repository: {type: string}
