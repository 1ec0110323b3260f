paths:
  /handover:
    post:
      summary: Ask the background server to give the Memory up, once its running work has ended or waits for the owner
      x-needs: owner
      responses:
        '204': {description: It is leaving}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /protection:
    get:
      summary: Say whether protected mode is on
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, required: ['on'], additionalProperties: false, properties: {'on': {type: boolean}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /mcp:
    parameters:
      - {name: agent, in: query, description: 'For the owner, the agent or client to act as; the client mcp by default', schema: {type: string}}
      - {name: wait, in: query, description: Seconds before a call that is still waiting says so; 50 by default, schema: {type: integer, minimum: 1, maximum: 86400}}
    post:
      summary: The Model Context Protocol over Streamable HTTP, without sessions
      responses:
        '200': {description: The answer, content: {text/event-stream: {}, application/json: {}}}
        '202': {description: A notification was accepted}
        default: {$ref: '#/components/responses/Error'}
    get:
      summary: Says that there is no stream of the server's own
      responses:
        '405': {description: Only POST is served, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Says that there is no session to end
      responses:
        '405': {description: Only POST is served, content: {text/plain: {}}}
        default: {$ref: '#/components/responses/Error'}
