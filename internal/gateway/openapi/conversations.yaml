paths:
  /conversations/messages:
    post:
      summary: Start a conversation
      x-needs: write system:conversations
      parameters:
        - {name: agent, in: query, description: The agent; assistant by default, schema: {type: string}}
        - {name: model, in: query, description: A model for this turn; the active one by default, schema: {type: string}}
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Message'}}}}
      responses:
        '200': {$ref: '#/components/responses/Turn'}
        '422': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /conversations/{id}/messages:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Send a message, which is saved at once and answered after those before it
      x-needs: write system:conversations
      parameters:
        - {name: agent, in: query, description: The agent; assistant by default, schema: {type: string}}
        - {name: model, in: query, description: A model for this turn; the active one by default, schema: {type: string}}
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Message'}}}}
      responses:
        '200': {$ref: '#/components/responses/Turn'}
        '409': {$ref: '#/components/responses/Error'}
        '422': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
    get:
      summary: Read the last messages, or earlier ones, in a time that does not grow with the conversation
      x-needs: read system:conversations
      parameters:
        - {name: limit, in: query, description: About how many, schema: {type: integer, minimum: 1, maximum: 500, default: 40}}
        - {name: before, in: query, description: That of a later stretch, schema: {type: integer}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/ConversationTail'}}}}
        default: {$ref: '#/components/responses/Error'}
  /attachments:
    post:
      summary: Keep the body as a file in files/attachments/, and return the part that puts it in a message
      x-needs: write system:conversations
      parameters:
        - {name: name, in: query, required: true, schema: {type: string}}
      requestBody: {required: true, content: {'*/*': {}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Part'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /conversations/{id}/cancel:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Stop a turn, and withdraw what it waits for; hanging up does not
      x-needs: write system:conversations
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Cancellation'}}}}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /conversations:
    get:
      summary: List conversations, newest first
      x-needs: read system:conversations
      parameters:
        - {name: limit, in: query, description: The size of the page, schema: {type: integer, minimum: 1, maximum: 100, default: 20}}
        - {name: offset, in: query, description: How many to skip, schema: {type: integer, minimum: 0}}
        - {name: search, in: query, description: Text that a message holds, schema: {type: string}}
        - {name: brief, in: query, description: "Leave message_count out, which is quicker", schema: {type: boolean}}
        - {name: from, in: query, description: Created at or after, schema: {type: string, format: date-time}}
        - {name: to, in: query, description: Created at or before, schema: {type: string, format: date-time}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/ConversationPage'}}}}
        '400': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /conversations/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      summary: Read a conversation
      x-needs: read system:conversations
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Conversation'}}}}
        default: {$ref: '#/components/responses/Error'}
  /imports:
    post:
      summary: Import an export on this machine; import-progress events follow, and the outcome's result is the report
      x-needs: owner
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [source, path]
              additionalProperties: false
              properties:
                source: {enum: [chatgpt, claude, openclaw]}
                path: {type: string, description: An absolute path}
      responses:
        '200': {$ref: '#/components/responses/Call'}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}

components:
  schemas:
    Damage:
      description: A line that cannot be read
      type: object
      required: [file, line]
      additionalProperties: false
      properties:
        file: {type: string}
        line: {type: integer}
    Part:
      description: A client sends text (text), image (url, mime_type) and file (url, name, mime_type) parts.
      type: object
      required: [type]
      additionalProperties: false
      properties:
        type: {enum: [text, image, file, tool_call, tool_result]}
        text: {type: string}
        url: {type: string}
        mime_type: {type: string}
        name: {type: string}
        id: {type: string}
        source_id: {type: string}
        arguments: {$ref: '#/components/schemas/Object'}
        tool_call_id: {type: string}
        result: {}
        is_error: {type: boolean}
        extensions: {$ref: '#/components/schemas/Object'}
    Message:
      type: object
      required: [content]
      properties:
        content: {type: array, minItems: 1, items: {$ref: '#/components/schemas/Part'}}
        metadata: {$ref: '#/components/schemas/Object', description: "Saved, and shown to the model"}
    Cancellation:
      type: object
      additionalProperties: false
      properties:
        correlation_id: {type: string, description: "One turn; all of them if absent"}
    SavedMessage:
      type: object
      required: [id, created_at, role, content]
      additionalProperties: false
      properties:
        id: {type: string}
        created_at: {$ref: '#/components/schemas/Time'}
        role: {enum: [user, assistant, tool]}
        content: {type: array, items: {$ref: '#/components/schemas/Part'}}
        metadata: {$ref: '#/components/schemas/Object'}
        origins: {$ref: '#/components/schemas/Strings'}
        reveals: {$ref: '#/components/schemas/Strings'}
        error_code: {type: string}
        receipt_id: {type: string}
        approval_id: {type: string, description: An approval that was not given}
        notice: {type: boolean, description: "satchel wrote it, and the owner did not"}
        model: {type: string}
        provider: {type: string}
        usage: {$ref: '#/components/schemas/Usage'}
        provider_data: {}
        provider_scope: {type: string}
        refused: {type: boolean}
        incomplete: {type: boolean}
        error: {$ref: '#/components/schemas/Error'}
    ConversationSummary:
      type: object
      required: [id, agent, title, created_at, updated_at]
      additionalProperties: false
      properties:
        id: {type: string}
        agent: {type: string}
        title: {type: string}
        created_at: {$ref: '#/components/schemas/Time'}
        updated_at: {$ref: '#/components/schemas/Time'}
        message_count: {type: integer}
    Conversation:
      type: object
      required: [id, agent, title, created_at, updated_at, message_count, messages]
      additionalProperties: false
      properties:
        id: {type: string}
        agent: {type: string}
        title: {type: string}
        created_at: {$ref: '#/components/schemas/Time'}
        updated_at: {$ref: '#/components/schemas/Time'}
        message_count: {type: integer}
        messages: {type: array, items: {$ref: '#/components/schemas/SavedMessage'}}
        damage: {type: array, items: {$ref: '#/components/schemas/Damage'}}
    ConversationPage:
      type: object
      required: [conversations, total, limit, offset]
      additionalProperties: false
      properties:
        conversations: {type: array, items: {$ref: '#/components/schemas/ConversationSummary'}}
        total: {type: integer}
        limit: {type: integer}
        offset: {type: integer}
    ConversationTail:
      type: object
      required: [id, agent, title, created_at, updated_at, messages, busy]
      additionalProperties: false
      properties:
        id: {type: string}
        agent: {type: string}
        title: {type: string}
        created_at: {$ref: '#/components/schemas/Time'}
        updated_at: {$ref: '#/components/schemas/Time'}
        messages: {type: array, items: {$ref: '#/components/schemas/SavedMessage'}}
        before: {type: integer, description: Set if there may be earlier messages}
        busy: {type: boolean, description: A turn is under way}
        damaged: {type: integer, description: Lines of this stretch that cannot be read}
