paths:
  /agents:
    get:
      summary: List the agents
      x-needs: read system:agents
      parameters: [{name: all, in: query, description: Those that were revoked or removed too, schema: {type: boolean}}]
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
  /agents/{name}/installation:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      summary: The latest agent that has or had a name
      x-needs: read system:agents
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Installation'}}}}
        default: {$ref: '#/components/responses/Error'}
  /agents/{name}/definition:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Remove an agent; its work stays
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, required: [name], additionalProperties: false, properties: {name: {type: string}, kept: {type: string, description: Where the owner's own text now is}}}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /agents/{name}/work:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Purge the work of an agent that cannot run
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Object'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /agents/{name}/request:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      summary: What an agent asks for and does not have
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/AgentRequest'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /agents/{name}/request/grant:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Grant all of a request as it was shown
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Shown'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/AgentRequest'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /agents/{name}/review:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      summary: How an agent's files differ from those that were installed
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/AgentReview'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Let an agent run with the files that were shown
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Shown'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/AgentReview'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /agents/{name}/update:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Update an agent or roll it back; or only say what that would do
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/AgentUpgrade'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/AgentChange'}}}}
        '409': {$ref: '#/components/responses/Error'}
        '422': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /agents/{name}/share:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Make a signed copy of an agent's definition
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/AgentSharing'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/AgentCopy'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /inspections:
    post:
      summary: Read a package or an installed agent without running any of it
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/PackageRequest'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Inspection'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /installations:
    post:
      summary: Install the agents of a package with no grants
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/PackageOrder'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Inspection'}}}}
        '409': {$ref: '#/components/responses/Error'}
        '422': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /needs:
    get:
      summary: Check every agent's needs
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/AgentStanding'}}}}}}}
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
    PackageRequest:
      type: object
      required: [source]
      additionalProperties: false
      properties:
        source: {type: string, description: "An absolute path or a git URL with an optional @REVISION, and an optional #FOLDER; to inspect, also an agent's name"}
        only: {type: string, description: "One agent of several"}
        max_mib: {type: integer}
        supplied: {type: boolean, description: "Another package named the source, so it must be HTTPS at a public address"}
    PackageOrder:
      type: object
      required: [source]
      additionalProperties: false
      properties:
        source: {type: string, description: "An absolute path or a git URL with an optional @REVISION, and an optional #FOLDER; to inspect, also an agent's name"}
        only: {type: string, description: "One agent of several"}
        max_mib: {type: integer}
        supplied: {type: boolean, description: "Another package named the source, so it must be HTTPS at a public address"}
        name: {type: string}
        digest: {type: string, description: "That of the Inspection that was shown"}
        keep_work: {type: boolean}
    PackageSource:
      type: object
      required: [kind]
      additionalProperties: false
      properties:
        kind: {enum: [folder, file, git, import]}
        location: {type: string}
        revision: {type: string}
        subfolder: {type: string}
        commit: {type: string}
    PackageSignature:
      type: object
      required: [key, shared_at]
      additionalProperties: false
      properties:
        key: {type: string, description: "The thumbprint of the sharer's key"}
        shared_at: {$ref: '#/components/schemas/Time'}
        from: {type: array, items: {$ref: '#/components/schemas/Object'}}
        yours: {type: boolean}
        known: {$ref: '#/components/schemas/Strings', description: "The installed agents that the same key signed"}
    PackageRelease:
      type: object
      required: [source, format, digest]
      additionalProperties: false
      properties:
        source: {$ref: '#/components/schemas/PackageSource'}
        format: {type: string}
        version: {type: string}
        digest: {type: string}
        signature: {$ref: '#/components/schemas/PackageSignature'}
    PackageCommand:
      type: object
      required: [file, text]
      additionalProperties: false
      properties:
        file: {type: string}
        line: {type: integer}
        text: {type: string}
        warning: {type: string, description: "Why it deserves a second look"}
        decoded: {type: string, description: "What its encoded part says"}
    PackageProgram:
      type: object
      required: [name, access]
      additionalProperties: false
      properties:
        name: {type: string}
        skill: {type: string}
        folder: {type: string}
        server: {$ref: '#/components/schemas/Object'}
        access: {$ref: '#/components/schemas/Object'}
    NeedFinding:
      type: object
      required: [kind, name, status]
      additionalProperties: false
      properties:
        kind: {type: string}
        name: {type: string}
        why: {type: string}
        optional: {type: boolean}
        degraded: {type: string}
        tokens: {type: integer}
        scopes: {$ref: '#/components/schemas/Strings'}
        url: {type: string}
        level: {type: string}
        version: {type: string}
        source: {type: string}
        for: {type: string}
        status: {enum: [met, missing, not_checked]}
        detail: {type: string}
    Inspection:
      type: object
      required: [name, description, version, format, lane, digest, skills, needs, permissions, programs, executables, commands, destinations, capabilities, types, workflows, schedules, work, unsupported, blocked]
      additionalProperties: false
      properties:
        name: {type: string}
        description: {type: string}
        version: {type: string}
        id: {type: string}
        publisher: {type: string}
        type: {type: string}
        format: {type: string}
        lane: {type: string, description: "built_in, owner or third_party"}
        source: {$ref: '#/components/schemas/PackageSource'}
        signature: {$ref: '#/components/schemas/PackageSignature'}
        digest: {type: string}
        skills: {$ref: '#/components/schemas/Strings'}
        needs: {type: array, items: {$ref: '#/components/schemas/NeedFinding'}}
        permissions: {type: array, items: {$ref: '#/components/schemas/NeedFinding'}}
        programs: {type: array, items: {$ref: '#/components/schemas/PackageProgram'}}
        executables: {$ref: '#/components/schemas/Strings'}
        commands: {type: array, items: {$ref: '#/components/schemas/PackageCommand'}}
        destinations: {$ref: '#/components/schemas/Strings'}
        capabilities: {$ref: '#/components/schemas/Strings'}
        types: {$ref: '#/components/schemas/Strings'}
        workflows: {$ref: '#/components/schemas/Strings'}
        schedules: {$ref: '#/components/schemas/Strings'}
        work: {$ref: '#/components/schemas/Strings'}
        unsupported: {$ref: '#/components/schemas/Strings', description: "What is left out, or has no effect here"}
        blocked: {$ref: '#/components/schemas/Strings', description: "The required needs that are missing"}
        others: {type: array, items: {$ref: '#/components/schemas/Inspection'}}
        installation_id: {type: string}
        actor_id: {type: string}
        state: {enum: [active, paused, unreviewed, updating, revoked, removed]}
    Shown:
      type: object
      additionalProperties: false
      properties:
        digest: {type: string, description: "That of a review's inspection"}
        version: {type: string, description: "That of a request"}
    AgentRequest:
      type: object
      required: [name, permissions, programs, version]
      additionalProperties: false
      properties:
        name: {type: string}
        permissions: {type: array, items: {$ref: '#/components/schemas/NeedFinding'}}
        programs: {type: array, items: {$ref: '#/components/schemas/Program'}}
        version: {type: string}
        limited: {$ref: '#/components/schemas/Strings', description: "The resources that it asks for, on which the owner's own denial or limit stays"}
        failed: {$ref: '#/components/schemas/Strings', description: "After a grant, the programs that still cannot run"}
    AgentFileChange:
      type: object
      required: [path, change]
      additionalProperties: false
      properties:
        path: {type: string}
        change: {enum: [added, changed, removed]}
        diff: {type: string}
    AgentReview:
      type: object
      required: [name, state, inspection, files]
      additionalProperties: false
      properties:
        name: {type: string}
        state: {enum: [active, paused, unreviewed, updating, revoked, removed]}
        inspection: {$ref: '#/components/schemas/Inspection'}
        files: {type: array, items: {$ref: '#/components/schemas/AgentFileChange'}}
    AgentUpgrade:
      type: object
      additionalProperties: false
      properties:
        source: {type: string}
        max_mib: {type: integer}
        rollback: {type: boolean}
        dry_run: {type: boolean}
        accept: {type: boolean, description: "The owner's decision on more"}
        conflicts: {enum: [mine, theirs]}
        digest: {type: string, description: "That of the change that was shown"}
    AgentChange:
      type: object
      required: [name, from, to, files, more, kept, conflicts, moves, warnings, needs, unsupported, digest, applied, state]
      additionalProperties: false
      properties:
        name: {type: string}
        from: {$ref: '#/components/schemas/PackageRelease'}
        to: {$ref: '#/components/schemas/PackageRelease'}
        files: {type: array, items: {$ref: '#/components/schemas/AgentFileChange'}}
        more: {$ref: '#/components/schemas/Strings', description: "What needs a new decision"}
        kept: {$ref: '#/components/schemas/Strings'}
        conflicts: {$ref: '#/components/schemas/Strings'}
        aside: {type: string}
        moves: {type: array, items: {$ref: '#/components/schemas/Object'}}
        warnings: {type: array, items: {$ref: '#/components/schemas/PackageCommand'}}
        needs: {type: array, items: {$ref: '#/components/schemas/NeedFinding'}}
        unsupported: {$ref: '#/components/schemas/Strings'}
        digest: {type: string}
        applied: {type: boolean}
        state: {enum: [active, paused, unreviewed, updating, revoked, removed]}
    AgentSharing:
      type: object
      additionalProperties: false
      properties:
        work: {$ref: '#/components/schemas/Strings'}
        not_secret: {$ref: '#/components/schemas/Strings'}
    AgentCopy:
      type: object
      required: [name, key, files, left_out, archive]
      additionalProperties: false
      properties:
        name: {type: string}
        key: {type: string}
        files: {$ref: '#/components/schemas/Strings'}
        left_out: {type: array, items: {type: object, required: [path, reason], additionalProperties: false, properties: {path: {type: string}, reason: {type: string}}}}
        archive: {type: string, description: "A zip, in base64"}
    AgentStanding:
      type: object
      required: [name, needs, blocked]
      additionalProperties: false
      properties:
        name: {type: string}
        needs: {type: array, items: {$ref: '#/components/schemas/NeedFinding'}}
        blocked: {type: boolean}
