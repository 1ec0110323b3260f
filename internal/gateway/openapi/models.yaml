paths:
  /models:
    get:
      summary: List the models
      x-needs: read system:models
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Model'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /models/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    put:
      summary: Add or replace a model
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewModel'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Model'}}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Remove a model and forget its key
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /models/{name}/activation:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      summary: Use a model from the next message on
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /usage:
    get:
      summary: List the tokens that each agent used of each model, by day
      x-needs: read system:usage
      parameters:
        - {name: days, in: query, schema: {type: integer, minimum: 1, maximum: 36500, default: 30}}
        - {name: agent, in: query, schema: {type: string}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/DayUsage'}}}}}}}
        default: {$ref: '#/components/responses/Error'}

components:
  schemas:
    NewModel:
      type: object
      required: [api, url, model, context]
      additionalProperties: false
      properties:
        api: {type: string}
        url: {type: string}
        model: {type: string}
        context: {type: integer}
        text_only: {type: boolean}
        max_output: {type: integer}
        reasoning: {type: string}
        fallback: {type: string}
        prices: {$ref: '#/components/schemas/Prices'}
        key: {type: string, description: "Goes into the vault; no route returns it"}
    Model:
      type: object
      required: [name, api, url, model, context, active]
      additionalProperties: false
      properties:
        name: {type: string}
        api: {type: string}
        url: {type: string}
        model: {type: string}
        context: {type: integer}
        text_only: {type: boolean}
        max_output: {type: integer}
        reasoning: {type: string}
        fallback: {type: string}
        prices: {$ref: '#/components/schemas/Prices'}
        secret: {type: string, description: "The name of its key in the vault"}
        active: {type: boolean}
    Prices:
      type: object
      description: What a million tokens cost, as decimal numbers
      additionalProperties: false
      properties:
        input: {type: string}
        output: {type: string}
        cached: {type: string}
        cache_write: {type: string}
        currency: {type: string}
    DayUsage:
      type: object
      required: [day, agent, provider, model, calls, prompt_tokens, completion_tokens]
      additionalProperties: false
      properties:
        day: {type: string}
        agent: {type: string}
        provider: {type: string}
        model: {type: string}
        calls: {type: integer}
        prompt_tokens: {type: integer}
        completion_tokens: {type: integer}
        cached_tokens: {type: integer}
        cache_write_tokens: {type: integer}
        estimated: {type: boolean}
        cost: {type: string, description: "A decimal number"}
        currency: {type: string}
