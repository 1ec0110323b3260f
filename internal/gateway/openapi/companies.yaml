paths:
  /identity:
    get:
      summary: The two documents to publish
      x-needs: read system:identity
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Published'}}}}
        default: {$ref: '#/components/responses/Error'}
    put:
      summary: Say where they are published
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Identity'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Published'}}}}
        default: {$ref: '#/components/responses/Error'}
  /companies:
    get:
      summary: List the companies, without contacting them
      x-needs: read system:companies
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Company'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Verify a company and add it
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewCompany'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Company'}}}}
        '409': {$ref: '#/components/responses/Error'}
        '502': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /companies/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      summary: Verify a company again
      x-needs: read system:companies
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Company'}}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Sign out of a company and remove it
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, additionalProperties: false, properties: {warning: {type: string}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /companies/{name}/sign-in:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Sign in; a display event gives the link and code, and the outcome the scopes granted
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Scopes'}}}}
      responses:
        '200': {$ref: '#/components/responses/Call'}
        '502': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Sign out
      x-needs: owner
      responses:
        '204': {description: Done}
        '502': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}

components:
  schemas:
    Identity:
      type: object
      required: [client_id]
      additionalProperties: false
      properties:
        client_id: {type: string}
        client_name: {type: string}
    Published:
      type: object
      required: [metadata, jwks]
      additionalProperties: false
      properties:
        metadata: {$ref: '#/components/schemas/Object'}
        jwks: {$ref: '#/components/schemas/Object'}
    NewCompany:
      type: object
      required: [name, domain]
      additionalProperties: false
      properties:
        name: {type: string}
        domain: {type: string}
        allow_private: {type: boolean}
    Company:
      type: object
      required: [name, domain, organization, identifier, allow_private, added_at, signed_in, scopes]
      additionalProperties: false
      properties:
        name: {type: string}
        domain: {type: string}
        organization: {type: string}
        identifier: {type: string}
        allow_private: {type: boolean}
        added_at: {$ref: '#/components/schemas/Time'}
        acts_unasked: {$ref: '#/components/schemas/Strings'}
        signed_in: {type: boolean}
        scopes: {$ref: '#/components/schemas/Strings'}
        verified: {type: boolean}
        protocol_version: {type: string}
        operations: {type: boolean}
        can_sign_in: {type: boolean}
        tools: {$ref: '#/components/schemas/Strings'}
        unsupported: {$ref: '#/components/schemas/Strings'}
        problem: {type: string}
    Scopes:
      type: object
      additionalProperties: false
      properties:
        scopes: {$ref: '#/components/schemas/Strings'}
