paths:
  /inbox:
    get:
      summary: Everything that waits for the owner
      x-needs: read system:inbox
      parameters:
        - {name: after, in: query, description: "A version; the answer waits up to 25 seconds for the inbox to differ from it", schema: {type: string}}
        - {name: notices, in: query, description: How many of the newest notices to give, schema: {type: integer, minimum: 50, default: 50}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Inbox'}}}}
        default: {$ref: '#/components/responses/Error'}
  /inbox/notices/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Dismiss a notice
      x-needs: approve system:inbox
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /inbox/questions/{id}/answer:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Answer a server's question; fields that are left out take their defaults
      x-needs: approve system:inbox
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [action], additionalProperties: false, properties: {action: {enum: [accept, decline, cancel]}, content: {$ref: '#/components/schemas/Object'}}}}}}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /approvals:
    get:
      summary: List the approvals that wait
      x-needs: read system:inbox
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Approval'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /approvals/{request_id}:
    parameters: [{name: request_id, in: path, required: true, schema: {type: string}}]
    get:
      summary: Read an approval, with exactly what would be sent
      x-needs: read system:inbox
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Approval'}}}}
        default: {$ref: '#/components/responses/Error'}
  /approvals/{request_id}/decision:
    parameters: [{name: request_id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Decide an approval, once; the same decision again returns the first record
      x-needs: approve system:inbox
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Decision'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/DecisionRecord'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /receipts:
    get:
      summary: List the newest receipts, and every unknown one
      x-needs: read system:receipts
      parameters:
        - {name: limit, in: query, description: How many, schema: {type: integer, minimum: 1, default: 100}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Receipt'}}}}}}}
        '400': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /receipts/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      summary: Read a receipt
      x-needs: read system:receipts
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Receipt'}}}}
        default: {$ref: '#/components/responses/Error'}
  /receipts/{id}/resolution:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Record what became of an unknown action
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Resolution'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Receipt'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /approvals/{request_id}/remembering:
    parameters: [{name: request_id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Stop the reasons of a pending approval from asking again
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Remembering'}}}}
      responses:
        '204': {description: Done}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /receipts/{id}/refund:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Record money that has come back
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Refund'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Charge'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}

components:
  schemas:
    Operation:
      description: Terms that a company proposed. All but domain and account is its own text.
      type: object
      required: [company, domain, operation_id, revision, terms, expires_at]
      additionalProperties: false
      properties:
        company: {type: string, description: "The name that it gives itself"}
        domain: {type: string, description: "Verified"}
        account: {type: string}
        operation_id: {type: string}
        revision: {type: string}
        summary: {type: string}
        terms: {$ref: '#/components/schemas/Object'}
        expires_at: {$ref: '#/components/schemas/Time'}
        changes:
          description: How the terms differ from the revision before
          type: array
          items: {type: object, required: [path], additionalProperties: false, properties: {path: {type: string, description: A JSON Pointer}, before: {}, after: {}}}
        standing: {type: string, description: "In a receipt, the standing permission that approved it"}
    Account:
      type: object
      required: [label]
      additionalProperties: false
      properties:
        label: {type: string, description: "Empty when signed out"}
        sign_in: {type: string, description: "Differs after each sign-in"}
    Approval:
      type: object
      required: [request_id, tool_name, summary, status, created_at, expires_at, actor_name, arguments, receipt_id]
      additionalProperties: false
      properties:
        request_id: {type: string}
        problem: {type: string, description: "Why its terms cannot be approved"}
        tool_name: {type: string}
        summary: {type: string}
        status: {enum: [pending, approved, denied, cancelled, expired]}
        created_at: {$ref: '#/components/schemas/Time'}
        expires_at: {$ref: '#/components/schemas/Time'}
        tool_call_id: {type: string}
        actor_id: {type: string}
        correlation_id: {type: string}
        actor_name: {type: string}
        callers: {$ref: '#/components/schemas/Strings'}
        tool_digest: {type: string}
        account: {$ref: '#/components/schemas/Account'}
        amount: {$ref: '#/components/schemas/Amount'}
        flows: {type: array, items: {$ref: '#/components/schemas/Flow'}}
        flow_scope: {type: string}
        grantable: {type: boolean}
        arguments: {$ref: '#/components/schemas/Object'}
        reasons: {$ref: '#/components/schemas/Strings'}
        operation: {$ref: '#/components/schemas/Operation'}
        destination: {type: string}
        conversation_id: {type: string}
        origins: {$ref: '#/components/schemas/Strings'}
        receipt_id: {type: string, description: "The ID that its receipt will have"}
        task_id: {type: string, description: "The task that waits for it"}
        decision: {$ref: '#/components/schemas/DecisionRecord'}
    Decision:
      type: object
      required: [decision]
      additionalProperties: false
      properties:
        decision: {enum: [approved, denied, cancelled]}
        reason: {type: string, maxLength: 1000}
    DecisionRecord:
      type: object
      required: [request_id, decision, decided_at]
      additionalProperties: false
      properties:
        request_id: {type: string}
        decision: {enum: [approved, denied, cancelled, expired]}
        decided_at: {$ref: '#/components/schemas/Time'}
        actor_id: {type: string}
        decided_by: {type: string}
        reason: {type: string}
        correlation_id: {type: string}
    Display:
      description: For the owner alone. No model sees it, and it is not saved.
      type: object
      required: [kind, company, domain, link, code, scopes, expires_at]
      additionalProperties: false
      properties:
        kind: {const: sign-in}
        company: {type: string}
        domain: {type: string}
        account: {type: string, description: "The owner's label for it"}
        method: {enum: [device, direct], description: "Direct has no code"}
        link: {type: string}
        code: {type: string}
        scopes: {$ref: '#/components/schemas/Strings'}
        expires_at: {$ref: '#/components/schemas/Time'}
    Notice:
      type: object
      required: [id, created_at, text]
      additionalProperties: false
      properties:
        id: {type: string}
        created_at: {$ref: '#/components/schemas/Time'}
        text: {type: string}
        outcome: {$ref: '#/components/schemas/Outcome'}
        correlation_id: {type: string}
        task_id: {type: string}
        about: {type: string, description: "The approval, question or receipt that the task waits for"}
    Inbox:
      type: object
      required: [version, approvals, sign_ins, questions, unknown_receipts, notices]
      additionalProperties: false
      properties:
        version: {type: string}
        approvals: {type: array, items: {$ref: '#/components/schemas/Approval'}}
        approved: {type: array, description: Not sent yet, items: {$ref: '#/components/schemas/Approval'}}
        sign_ins: {type: array, items: {$ref: '#/components/schemas/Display'}}
        questions: {type: array, items: {$ref: '#/components/schemas/Question'}}
        unknown_receipts: {type: array, items: {$ref: '#/components/schemas/Receipt'}}
        notices: {type: array, items: {$ref: '#/components/schemas/Notice'}}
        more_notices: {type: boolean, description: There are earlier notices}
        warnings: {$ref: '#/components/schemas/Strings'}
    Receipt:
      type: object
      required: [id, tool, outcome, started_at]
      additionalProperties: false
      properties:
        id: {type: string}
        tool: {type: string}
        outcome: {$ref: '#/components/schemas/Outcome'}
        actor_id: {type: string}
        destination: {type: string}
        conversation_id: {type: string}
        correlation_id: {type: string}
        task_id: {type: string}
        started_at: {$ref: '#/components/schemas/Time'}
        arguments: {$ref: '#/components/schemas/Object'}
        account: {$ref: '#/components/schemas/Account'}
        approval_id: {type: string}
        operation: {$ref: '#/components/schemas/Operation'}
        approval: {$ref: '#/components/schemas/Object', description: "What the company was sent"}
        repeatable: {type: boolean, description: "The other side acts once however often it is sent"}
        finished_at: {$ref: '#/components/schemas/Time'}
        result: {}
        resolved_by: {type: string}
        callers: {$ref: '#/components/schemas/Strings'}
        charge: {$ref: '#/components/schemas/Charge'}
        late: {type: boolean, description: It ended after the work that asked for it}
        damage: {type: string}
    Resolution:
      type: object
      required: [done]
      additionalProperties: false
      properties:
        done: {type: boolean}
    Remembering:
      type: object
      required: [scope]
      additionalProperties: false
      properties:
        scope: {enum: [conversation, always]}
    Refund:
      type: object
      additionalProperties: false
      properties:
        amount: {$ref: '#/components/schemas/Amount'}
