paths:
  /workflows:
    get:
      summary: List every agent's workflows, each checked
      x-needs: read system:conversations
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Workflow'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /tasks:
    get:
      summary: List the newest tasks that have ended and all that have not, newest first, without their steps
      x-needs: read system:conversations
      parameters:
        - {name: limit, in: query, description: How many that have ended, schema: {type: integer, minimum: 0, default: 50}}
        - {name: schedule, in: query, schema: {type: string}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Task'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Start a workflow
      x-needs: write system:conversations
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewTask'}}}}
      responses:
        '200': {$ref: '#/components/responses/Task'}
        default: {$ref: '#/components/responses/Error'}
  /task-streams:
    post:
      summary: Start a workflow, and follow it
      x-needs: write system:conversations
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewTask'}}}}
      responses:
        '200': {$ref: '#/components/responses/TaskStream'}
        default: {$ref: '#/components/responses/Error'}
  /tasks/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      summary: A task, with its steps
      x-needs: read system:conversations
      responses:
        '200': {$ref: '#/components/responses/Task'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Delete the log of a task that has ended
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /tasks/{id}/resumption:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Wake a task, and follow it
      x-needs: write system:conversations
      responses:
        '200': {$ref: '#/components/responses/TaskStream'}
        default: {$ref: '#/components/responses/Error'}
  /tasks/{id}/cancel:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: End a task; a call that has been sent is seen through
      x-needs: write system:conversations
      responses:
        '200': {$ref: '#/components/responses/Task'}
        default: {$ref: '#/components/responses/Error'}
  /schedules:
    get:
      summary: List the schedules, on or off
      x-needs: read system:conversations
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Schedule'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Add a schedule, switched on
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewSchedule'}}}}
      responses:
        '200': {$ref: '#/components/responses/Schedule'}
        default: {$ref: '#/components/responses/Error'}
  /schedules/{name}:
    parameters: [{name: name, in: path, required: true, description: "AGENT.NAME, or a NAME that only one agent has", schema: {type: string}}]
    get:
      summary: A schedule
      x-needs: read system:conversations
      responses:
        '200': {$ref: '#/components/responses/Schedule'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Remove a schedule, and cancel its runs
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /schedules/{name}/history:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      summary: What became of each occurrence, oldest first
      x-needs: read system:conversations
      parameters: [{name: limit, in: query, schema: {type: integer, minimum: 1, default: 100}}]
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/ScheduleLine'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /schedules/{name}/times:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      summary: The occurrences after a time
      x-needs: read system:conversations
      parameters:
        - {name: from, in: query, description: Now by default, schema: {$ref: '#/components/schemas/Time'}}
        - {name: n, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 5}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Time'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /schedules/{name}/activation:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Switch a schedule on; one of a definition is taken from its file as that is now
      x-needs: owner
      responses:
        '200': {$ref: '#/components/responses/Schedule'}
        default: {$ref: '#/components/responses/Error'}
  /schedules/{name}/suspension:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Switch a schedule off
      x-needs: write system:conversations
      responses:
        '200': {$ref: '#/components/responses/Schedule'}
        default: {$ref: '#/components/responses/Error'}
  /schedules/{name}/rehearsal:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Run a schedule's work with nothing changed, and ask once for the authority that it needs
      x-needs: owner
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                spend: {$ref: '#/components/schemas/Strings', description: "Such as 50 USD/month; by default what the rehearsal would spend, a day"}
                until: {$ref: '#/components/schemas/Time'}
                data: {description: The data of the event to rehearse with}
                path: {type: string, description: "For a folder, the file to rehearse with"}
      responses:
        '200': {$ref: '#/components/responses/TaskStream'}
        default: {$ref: '#/components/responses/Error'}
  /schedules/{name}/authority:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Take a schedule's standing authority away
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /webhooks:
    get:
      summary: List the webhooks
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Webhook'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Add a webhook; with no secret, one is made and returned this once
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [name], additionalProperties: false, properties: {name: {type: string}, sender: {type: string}, secret: {type: string}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Webhook'}}}}
        default: {$ref: '#/components/responses/Error'}
  /webhooks/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Deliver an event, as JSON or a CloudEvent, signed as Standard Webhooks says or with X-Hub-Signature-256
      security: []
      requestBody: {required: true, content: {application/json: {schema: {}}, application/cloudevents+json: {schema: {$ref: '#/components/schemas/Object'}}}}
      responses:
        '200': {description: It is on the disk, content: {application/json: {schema: {type: object, required: [duplicate], additionalProperties: false, properties: {duplicate: {type: boolean}}}}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Remove a webhook and its secret
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
components:
  responses:
    Task: {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Task'}}}}
    Schedule: {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Schedule'}}}}
    TaskStream:
      description: >-
        Its calls, and its approvals and questions one at a time. It ends with done once the task has ended, or waits for
        nothing that the owner can answer or that is over within a minute; GET /tasks/{id} then says which.
        DELETE /calls/{correlation_id} cancels the task, and hanging up does not.
      headers:
        X-Task-ID: {schema: {type: string}}
        X-Correlation-ID: {schema: {type: string}}
      content: {text/event-stream: {schema: {$ref: '#/components/schemas/Event'}}}
  schemas:
    Workflow:
      type: object
      required: [id, agent, name]
      additionalProperties: false
      properties:
        id: {type: string, description: AGENT.NAME}
        agent: {type: string}
        name: {type: string}
        description: {type: string}
        inputs: {$ref: '#/components/schemas/Object', description: A JSON Schema}
        problem: {type: string, description: Why it cannot run}
    NewTask:
      type: object
      required: [workflow]
      additionalProperties: false
      properties:
        workflow: {type: string, description: "AGENT.NAME, or a NAME that only one agent has"}
        input: {$ref: '#/components/schemas/Object'}
        deliver: {type: string}
    Task:
      type: object
      required: [id, agent, workflow, status, started_at, conversation_id, origins, waiting]
      additionalProperties: false
      properties:
        id: {type: string}
        agent: {type: string}
        workflow: {type: string}
        schedule: {type: string}
        rehearsal: {type: boolean}
        status: {enum: [queued, running, waiting, done, failed, cancelled]}
        started_at: {$ref: '#/components/schemas/Time'}
        ended_at: {$ref: '#/components/schemas/Time'}
        conversation_id: {type: string, description: It is there once the task has begun}
        input: {$ref: '#/components/schemas/Object'}
        result: {}
        error: {type: string}
        origins: {$ref: '#/components/schemas/Strings'}
        waiting: {type: array, items: {$ref: '#/components/schemas/TaskWait'}}
        steps: {type: array, items: {$ref: '#/components/schemas/TaskStep'}}
    TaskWait:
      type: object
      required: [for, text]
      additionalProperties: false
      properties:
        step: {type: string}
        for: {enum: [approval, question, receipt, time, event, satchel], description: "satchel: a server, a claim or the end of a pause"}
        id: {type: string}
        until: {$ref: '#/components/schemas/Time'}
        text: {type: string}
    TaskStep:
      type: object
      required: [step, status, at]
      additionalProperties: false
      properties:
        step: {type: string, description: "Its name, after those of the steps and the numbers of the items that it is in, such as pay/3/send"}
        status: {enum: [started, waiting, done, failed, skipped, cancelled]}
        at: {$ref: '#/components/schemas/Time'}
        input: {}
        output: {}
        error: {type: string}
        receipt_id: {type: string}
        conversation_id: {type: string}
    NewSchedule:
      description: It has one of cron, rrule, at and event, and one of ask, remind and run.
      type: object
      required: [name]
      additionalProperties: false
      properties:
        name: {type: string}
        agent: {type: string}
        description: {type: string}
        cron: {type: string}
        rrule: {type: string}
        at: {type: string}
        event: {type: string}
        tz: {type: string}
        ask: {type: string}
        remind: {type: string}
        run: {type: string}
        input: {$ref: '#/components/schemas/Object'}
        missed: {enum: [skip, once, all]}
        overlap: {type: boolean}
        deliver: {type: string}
    Schedule:
      type: object
      required: [id, agent, name, status, when, does]
      additionalProperties: false
      properties:
        id: {type: string, description: AGENT.NAME}
        agent: {type: string}
        name: {type: string}
        status: {enum: ['on', 'off', paused, ended, broken]}
        when: {type: string}
        does: {type: string}
        next: {$ref: '#/components/schemas/Time'}
        note: {type: string, description: What keeps it from running as it should}
        description: {type: string}
        cron: {type: string}
        rrule: {type: string}
        at: {type: string}
        event: {type: string}
        tz: {type: string}
        ask: {type: string}
        remind: {type: string}
        run: {type: string}
        input: {$ref: '#/components/schemas/Object'}
        missed: {enum: [skip, once, all]}
        overlap: {type: boolean}
        deliver: {type: string}
        origins: {$ref: '#/components/schemas/Strings'}
        last: {$ref: '#/components/schemas/ScheduleLine'}
        authority:
          type: object
          required: [schedule, agent, tools, flows, spend, until]
          additionalProperties: false
          properties:
            schedule: {type: string}
            agent: {type: string}
            tools: {$ref: '#/components/schemas/Strings'}
            flows: {type: array, items: {$ref: '#/components/schemas/Flow'}}
            helpers:
              type: array
              description: The agents that its runs hand work to, and the tools that each may then use
              items:
                type: object
                required: [agent, actor_id, tools]
                additionalProperties: false
                properties: {agent: {type: string}, actor_id: {type: string}, tools: {$ref: '#/components/schemas/Strings'}}
            spend: {$ref: '#/components/schemas/Strings'}
            until: {$ref: '#/components/schemas/Time'}
    ScheduleLine:
      type: object
      required: [at, outcome]
      additionalProperties: false
      properties:
        at: {$ref: '#/components/schemas/Time'}
        outcome: {enum: [started, missed, overlapped, done, failed, cancelled, 'on', claimed]}
        due: {$ref: '#/components/schemas/Time', description: "The occurrence, or the last of count"}
        from: {$ref: '#/components/schemas/Time'}
        count: {type: integer}
        late: {type: boolean}
        event_id: {type: string}
        task_id: {type: string}
        through: {$ref: '#/components/schemas/Time'}
        doubted: {$ref: '#/components/schemas/Time'}
        failures: {type: integer}
    Webhook:
      type: object
      required: [name, path, created_at]
      additionalProperties: false
      properties:
        name: {type: string}
        path: {type: string}
        sender: {type: string}
        created_at: {$ref: '#/components/schemas/Time'}
        secret: {type: string}
