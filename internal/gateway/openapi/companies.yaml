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
      summary: Sign in; a display event gives the link and code, and the outcome has account, scopes, withheld and suspended
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/SignInRequest'}}}}
      responses:
        '200': {$ref: '#/components/responses/Call'}
        '502': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Sign out
      parameters: [{name: account, in: query, description: Needed if there are several, schema: {type: string}}]
      x-needs: owner
      responses:
        '204': {description: Done}
        '502': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /identity/differences:
    get:
      summary: Fetch what is published, and say how it differs from what should be
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Difference'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /identity/rotation:
    post:
      summary: Take the next of the two steps that replace the key
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Published'}}}}
        default: {$ref: '#/components/responses/Error'}
  /identity/inspections:
    post:
      summary: Check anyone's identity, by its client ID
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Lookup'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/IdentityReport'}}}}
        default: {$ref: '#/components/responses/Error'}
  /agent.json:
    get:
      summary: The client metadata, if the identity is served
      security: []
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Object'}}}}
        default: {$ref: '#/components/responses/Error'}
  /jwks.json:
    get:
      summary: The public keys, if the identity is served
      security: []
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Object'}}}}
        default: {$ref: '#/components/responses/Error'}
  /companies/callback:
    parameters: [{name: state, in: query, required: true, schema: {type: string}}]
    get:
      summary: Where the owner's browser comes back from a Direct Sign-In
      security: []
      responses:
        '200': {description: How it ended, content: {text/plain: {schema: {type: string}}}}
        '303': {description: On to the company's page}
        '400': {description: It failed, content: {text/plain: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Error'}
  /company-inspections:
    post:
      summary: Verify a domain without adding it
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Lookup'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/CompanyInspection'}}}}
        default: {$ref: '#/components/responses/Error'}
  /companies/{name}/settings:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    put:
      summary: Replace its settings
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/CompanySettings'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Company'}}}}
        default: {$ref: '#/components/responses/Error'}
  /companies/{name}/reset:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Sign out of every account, and take a new User ID
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, additionalProperties: false, properties: {warning: {type: string}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /companies/{name}/standing-permissions:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Add a standing permission
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Instruction'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/StandingPermission'}}}}
        default: {$ref: '#/components/responses/Error'}
  /standing-permissions:
    get:
      summary: List the standing permissions
      x-needs: read system:companies
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/StandingPermission'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /standing-permissions/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Withdraw one
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /standing-permissions/{id}/resumption:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: End its suspension
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /companies/{name}/conversations:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Start a conversation in the owner's own words, and wait for the reply
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [text], additionalProperties: false, properties: {text: {type: string}, account: {type: string}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/CompanyConversation'}}}}
        default: {$ref: '#/components/responses/Error'}
  /company-conversations:
    get:
      summary: List the open conversations with companies and the last closed, with no entries
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/CompanyConversation'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /company-conversations/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      summary: One of them, whole
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/CompanyConversation'}}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Delete what is kept of a closed one
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /company-conversations/{id}/messages:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Send the owner's own words; the answer has the new entries
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, additionalProperties: false, properties: {text: {type: string}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/CompanyConversation'}}}}
        default: {$ref: '#/components/responses/Error'}
  /company-conversations/{id}/direct:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Start a Direct Conversation, which is the answer; the text may be empty if the company asked
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, additionalProperties: false, properties: {text: {type: string}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/CompanyConversation'}}}}
        default: {$ref: '#/components/responses/Error'}
  /company-conversations/{id}/refusal:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Decline the company's request for the owner
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/CompanyConversation'}}}}
        default: {$ref: '#/components/responses/Error'}
  /company-conversations/{id}/closing:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Close it
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/CompanyConversation'}}}}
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
        served: {type: boolean, description: "The Gateway publishes it, at /agent.json"}
    Published:
      type: object
      required: [metadata, jwks]
      additionalProperties: false
      properties:
        metadata: {$ref: '#/components/schemas/Object'}
        jwks: {$ref: '#/components/schemas/Object'}
        served: {type: boolean}
        next_key: {type: string, description: Set between the two steps of a rotation}
    NewCompany:
      type: object
      required: [name, domain]
      additionalProperties: false
      properties:
        name: {type: string}
        domain: {type: string}
        allow_private: {type: boolean}
        read_only: {type: boolean}
        allowed_scopes: {$ref: '#/components/schemas/Strings'}
        proposes: {$ref: '#/components/schemas/Strings'}
        share_locale: {type: string}
        share_time_zone: {type: string}
        share_availability: {type: boolean}
    Company:
      type: object
      required: [name, domain, organization, identifier, allow_private, added_at, signed_in, scopes, accounts, conversations]
      additionalProperties: false
      properties:
        name: {type: string}
        domain: {type: string}
        organization: {type: string}
        identifier: {type: string}
        allow_private: {type: boolean}
        read_only: {type: boolean}
        allowed_scopes: {$ref: '#/components/schemas/Strings'}
        proposes: {$ref: '#/components/schemas/Strings'}
        share_locale: {type: string}
        share_time_zone: {type: string}
        share_availability: {type: boolean}
        added_at: {$ref: '#/components/schemas/Time'}
        acts_unasked: {$ref: '#/components/schemas/Strings'}
        signed_in: {type: boolean}
        scopes: {$ref: '#/components/schemas/Strings'}
        accounts: {type: array, items: {type: object, required: [label, scopes], additionalProperties: false, properties: {label: {type: string}, scopes: {$ref: '#/components/schemas/Strings'}}}}
        interfaces: {$ref: '#/components/schemas/Strings'}
        shares_with: {$ref: '#/components/schemas/Strings'}
        conversations: {type: integer, description: How many are open}
        warnings: {$ref: '#/components/schemas/Strings'}
        sign_in_methods: {$ref: '#/components/schemas/Strings'}
        verified: {type: boolean}
        protocol_version: {type: string}
        operations: {type: boolean}
        can_sign_in: {type: boolean}
        tools: {$ref: '#/components/schemas/Strings'}
        unsupported: {$ref: '#/components/schemas/Strings'}
        problem: {type: string}
    SignInRequest:
      type: object
      additionalProperties: false
      properties:
        scopes: {$ref: '#/components/schemas/Strings'}
        account: {type: string}
        method: {enum: [device, direct]}
    CompanySettings:
      type: object
      additionalProperties: false
      properties:
        read_only: {type: boolean}
        allowed_scopes: {$ref: '#/components/schemas/Strings'}
        proposes: {$ref: '#/components/schemas/Strings'}
        share_locale: {type: string}
        share_time_zone: {type: string}
        share_availability: {type: boolean}
    Lookup:
      type: object
      required: [address]
      additionalProperties: false
      properties:
        address: {type: string}
        allow_private: {type: boolean}
    Difference:
      type: object
      required: [url, what]
      additionalProperties: false
      properties:
        url: {type: string}
        what: {type: string}
        fatal: {type: boolean, description: Companies will refuse the agent}
        operator: {type: boolean, description: The key for Web Bot Auth is missing}
        unreachable: {type: boolean, description: It could not be fetched from here}
    IdentityReport:
      type: object
      required: [keys, problems]
      additionalProperties: false
      properties:
        metadata: {$ref: '#/components/schemas/Object'}
        keys: {type: array, items: {type: object, required: [kid, algorithm], additionalProperties: false, properties: {kid: {type: string}, algorithm: {type: string}}}}
        problems: {type: array, items: {$ref: '#/components/schemas/Difference'}}
    CompanyInspection:
      description: All but domain and identifier is the company's own word
      type: object
      required: [domain, organization, identifier, protocol_version, sign_in_methods, scopes, interfaces, operations]
      additionalProperties: false
      properties:
        domain: {type: string}
        organization: {type: string}
        identifier: {type: string}
        protocol_version: {type: string}
        sign_in_methods: {$ref: '#/components/schemas/Strings'}
        no_sign_in: {type: string}
        scopes: {type: array, items: {type: object, required: [name, description, changes], additionalProperties: false, properties: {name: {type: string}, description: {type: string}, changes: {enum: [none, reversible, irreversible]}}}}
        interfaces: {type: array, items: {type: object, required: [type, url, description], additionalProperties: false, properties: {type: {enum: [openapi, mcp, agent]}, url: {type: string}, description: {type: string}}}}
        operations: {type: boolean}
        added_as: {$ref: '#/components/schemas/Strings'}
        unsupported: {$ref: '#/components/schemas/Strings'}
    Instruction:
      type: object
      required: [tool, terms, when, until, uses]
      additionalProperties: false
      properties:
        tool: {type: string}
        agent: {type: string}
        accounts: {$ref: '#/components/schemas/Strings'}
        terms: {$ref: '#/components/schemas/Strings', description: The keys that the terms may have}
        when: {type: string, description: CEL over terms and args}
        until: {$ref: '#/components/schemas/Time'}
        uses: {type: integer}
    StandingPermission:
      type: object
      required: [id, company, tool, agent, accounts, terms, when, until, uses, used, state]
      additionalProperties: false
      properties:
        id: {type: string}
        company: {type: string}
        tool: {type: string}
        agent: {type: string}
        accounts: {$ref: '#/components/schemas/Strings'}
        terms: {$ref: '#/components/schemas/Strings', description: The keys that the terms may have}
        when: {type: string, description: CEL over terms and args}
        until: {$ref: '#/components/schemas/Time'}
        uses: {type: integer}
        actor_id: {type: string}
        sign_ins: {type: array, items: {$ref: '#/components/schemas/Account'}}
        declined: {type: boolean}
        used: {$ref: '#/components/schemas/Strings', description: The receipt of each use}
        state: {type: string, description: "active, or why not"}
        note: {type: string}
    CompanyConversation:
      type: object
      required: [id, company, domain, closed, responder, started_at]
      additionalProperties: false
      properties:
        id: {type: string}
        company: {type: string}
        domain: {type: string}
        account: {type: string}
        direct: {type: boolean}
        parent: {type: string}
        closed: {type: boolean}
        ended: {type: string, description: Why satchel gave it up}
        responder: {enum: [agent, person]}
        waiting_for_person: {type: boolean}
        working: {type: boolean}
        asks_for_owner: {type: boolean}
        started_at: {$ref: '#/components/schemas/Time'}
        entries: {type: array, items: {$ref: '#/components/schemas/CompanyEntry'}}
        problem: {type: string, description: Why there may be news that is not here}
    CompanyEntry:
      description: A message, or a note of another event. What is from the company is outside content.
      type: object
      required: [from]
      additionalProperties: false
      properties:
        at: {$ref: '#/components/schemas/Time'}
        from: {enum: [company, agent, owner]}
        author: {enum: [agent, person]}
        name: {type: string}
        text: {type: string}
        data: {}
        links: {type: array, items: {type: object, required: [url, domain], additionalProperties: false, properties: {url: {type: string}, title: {type: string}, domain: {type: string}}}}
        operation: {$ref: '#/components/schemas/Object'}
        declined: {$ref: '#/components/schemas/Object'}
        scopes: {type: string}
        note: {type: string, description: satchel's own words}
