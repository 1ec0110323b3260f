paths:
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
  schemas:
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
