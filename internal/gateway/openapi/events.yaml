components:
  schemas:
    Event:
      oneOf:
        - {$ref: '#/components/schemas/TextDeltaEvent'}
        - {$ref: '#/components/schemas/ImportProgressEvent'}
        - {$ref: '#/components/schemas/ToolCallEvent'}
        - {$ref: '#/components/schemas/ToolResultEvent'}
        - {$ref: '#/components/schemas/ApprovalRequestEvent'}
        - {$ref: '#/components/schemas/ApprovalResultEvent'}
        - {$ref: '#/components/schemas/DisplayEvent'}
        - {$ref: '#/components/schemas/QuestionEvent'}
        - {$ref: '#/components/schemas/ContextNoticeEvent'}
        - {$ref: '#/components/schemas/FallbackEvent'}
        - {$ref: '#/components/schemas/OutcomeEvent'}
        - {$ref: '#/components/schemas/DoneEvent'}
        - {$ref: '#/components/schemas/ErrorEvent'}
    TextDeltaEvent:
      type: object
      required: [_event_type, content]
      additionalProperties: false
      properties:
        _event_type: {const: text-delta}
        content: {type: string}
    ImportProgressEvent:
      type: object
      required: [_event_type, stage, done, total]
      additionalProperties: false
      properties:
        _event_type: {const: import-progress}
        stage: {enum: [checking, importing]}
        done: {type: integer, description: Bytes read}
        total: {type: integer}
    ToolCallEvent:
      type: object
      required: [_event_type, id, source_id, name, arguments]
      additionalProperties: false
      properties:
        _event_type: {const: tool-call}
        id: {type: string}
        source_id: {type: string}
        name: {type: string}
        arguments: {$ref: '#/components/schemas/Object'}
    ToolResultEvent:
      type: object
      required: [_event_type, id]
      additionalProperties: false
      properties:
        _event_type: {const: tool-result}
        id: {type: string}
        output: {type: string}
        error: {type: string}
        error_code: {enum: [not_permitted, tool_error, auth_unavailable]}
    ApprovalRequestEvent:
      type: object
      required: [_event_type, request_id, tool_name, summary, status, created_at, expires_at]
      additionalProperties: false
      properties:
        _event_type: {const: approval-request}
        request_id: {type: string}
        tool_name: {type: string}
        summary: {type: string}
        status: {enum: [pending, approved, denied, cancelled, expired]}
        created_at: {$ref: '#/components/schemas/Time'}
        expires_at: {$ref: '#/components/schemas/Time'}
        tool_call_id: {type: string}
        actor_id: {type: string}
        correlation_id: {type: string}
    ApprovalResultEvent:
      type: object
      required: [_event_type, request_id, decision, decided_at]
      additionalProperties: false
      properties:
        _event_type: {const: approval-result}
        request_id: {type: string}
        decision: {enum: [approved, denied, cancelled, expired]}
        decided_at: {$ref: '#/components/schemas/Time'}
        actor_id: {type: string}
        decided_by: {type: string}
        reason: {type: string}
        correlation_id: {type: string}
    DisplayEvent:
      type: object
      required: [_event_type, kind, company, domain, link, code, scopes, expires_at]
      additionalProperties: false
      properties:
        _event_type: {const: display}
        kind: {const: sign-in}
        company: {type: string}
        domain: {type: string}
        account: {type: string}
        method: {enum: [device, direct]}
        link: {type: string}
        code: {type: string}
        scopes: {$ref: '#/components/schemas/Strings'}
        expires_at: {$ref: '#/components/schemas/Time'}
    QuestionEvent:
      $ref: '#/components/schemas/Question'
      required: [_event_type]
      properties:
        _event_type: {const: question}
    ContextNoticeEvent:
      type: object
      required: [_event_type, action, omitted_turn_count, message]
      additionalProperties: false
      properties:
        _event_type: {const: context_notice}
        action: {const: omitted}
        omitted_turn_count: {type: integer, minimum: 1}
        message: {type: string}
    FallbackEvent:
      type: object
      required: [_event_type, from, to, message]
      additionalProperties: false
      properties:
        _event_type: {const: fallback}
        from: {type: string}
        to: {type: string}
        message: {type: string}
    OutcomeEvent:
      type: object
      required: [_event_type, outcome, result]
      additionalProperties: false
      properties:
        _event_type: {const: outcome}
        outcome: {$ref: '#/components/schemas/Outcome'}
        result: {}
        receipt_id: {type: string}
    DoneEvent:
      type: object
      required: [_event_type, finish_reason]
      additionalProperties: false
      properties:
        _event_type: {const: done}
        finish_reason: {enum: [stop, tool_calls, max_tokens]}
        message_id: {type: string, description: "The reply's; only a task's stream ends without one"}
        usage: {$ref: '#/components/schemas/Usage'}
    ErrorEvent:
      type: object
      required: [_event_type, code, message]
      additionalProperties: false
      properties:
        _event_type: {const: error}
        code: {type: string}
        message: {type: string}
        capability: {type: string}
