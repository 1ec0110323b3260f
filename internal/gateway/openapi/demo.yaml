paths:
  /demo:
    get:
      summary: In `satchel demo --web`, what the shop knows, and the traffic with secrets redacted
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Demo'}}}}
        default: {$ref: '#/components/responses/Error'}
  /demo/sign-in:
    post:
      summary: Answer the demo shop's sign-in page as its customer
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [link, allow], properties: {link: {type: string}, allow: {type: boolean}}}}}}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}

components:
  schemas:
    Demo:
      type: object
      required: [errand, operations, exchanges, traffic]
      additionalProperties: false
      properties:
        errand: {type: string}
        workflow: {type: string, description: "What carries the errand out, unless a model does"}
        client_id: {type: string}
        user_id: {type: string}
        operations:
          type: array
          items: {type: object, required: [summary, account, state], properties: {summary: {type: string}, account: {type: string}, state: {type: string}}}
        exchanges: {type: array, items: {$ref: '#/components/schemas/Object'}}
        traffic:
          type: array
          items:
            type: object
            required: [method, path, status, headers]
            properties: {method: {type: string}, path: {type: string}, status: {type: integer}, headers: {$ref: '#/components/schemas/Object'}, request: {}, answer: {}}
