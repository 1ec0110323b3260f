paths:
  /documents:
    get:
      summary: Read a document with its origins
      x-needs: owner
      parameters:
        - {name: path, in: query, description: From the root of the Memory, schema: {type: string}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Document'}}}}
        default: {$ref: '#/components/responses/Error'}
    put:
      summary: Create a document, or replace the version that is named; it keeps its origins
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [path], additionalProperties: false, properties: {path: {type: string}, version: {type: string}, content: {type: string}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Document'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Delete a document, and return the version that brings it back
      x-needs: owner
      parameters:
        - {name: path, in: query, description: From the root of the Memory, schema: {type: string}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Restoration'}}}}
        default: {$ref: '#/components/responses/Error'}
  /documents/listing:
    get:
      summary: List a folder; a folder's path ends with a slash
      x-needs: owner
      parameters:
        - {name: path, in: query, description: From the root of the Memory, schema: {type: string}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {type: object, required: [path], properties: {path: {type: string}, size: {type: integer}}}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /documents/bytes:
    get:
      summary: Read a document that may not be text
      x-needs: owner
      parameters:
        - {name: path, in: query, description: From the root of the Memory, schema: {type: string}}
      responses:
        '200': {description: OK, content: {application/octet-stream: {}}}
        default: {$ref: '#/components/responses/Error'}
  /documents/differences:
    get:
      summary: Compare two versions, as the lines of a unified diff
      x-needs: owner
      parameters:
        - {name: path, in: query, description: From the root of the Memory, schema: {type: string}}
        - {name: from, in: query, description: Nothing by default, schema: {type: string}}
        - {name: to, in: query, description: Nothing by default, schema: {type: string}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, required: [lines], properties: {lines: {$ref: '#/components/schemas/Strings'}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /documents/adoption:
    post:
      summary: Make that version of a document your own
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Document'}}}}
      responses:
        '204': {description: Done}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /documents/history:
    get:
      summary: List a document's versions, newest first
      x-needs: owner
      parameters:
        - {name: path, in: query, description: From the root of the Memory, schema: {type: string}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Version'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /documents/restoration:
    post:
      summary: Bring back a version; with none, undo the last change
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Restoration'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Restoration'}}}}
        default: {$ref: '#/components/responses/Error'}
  /purges:
    post:
      summary: Remove a file, a folder or a conversation for good
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [path], properties: {path: {type: string}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Purged'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /levels:
    get:
      summary: Read an item's level
      x-needs: owner
      parameters:
        - {name: path, in: query, description: From the root of the Memory, schema: {type: string}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/ItemLevel'}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Set an item's level
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [path, level], properties: {path: {type: string}, level: {enum: [shareable, private, never]}}}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/ItemLevel'}}}}
        '409': {$ref: '#/components/responses/Error'}
        default: {$ref: '#/components/responses/Error'}
  /search:
    get:
      summary: Find passages, best first, in the files and conversations that the caller may read
      parameters:
        - {name: query, in: query, required: true, description: Plain words, schema: {type: string}}
        - {name: path, in: query, description: "Where to search, from the root of the Memory", schema: {type: string}}
        - {name: type, in: query, schema: {type: string, enum: [content, filename]}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 10}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/Hit'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
  /links:
    get:
      summary: List the folders that appear under files/
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/List', properties: {items: {items: {$ref: '#/components/schemas/LinkedFolder'}}}}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Link a folder
      x-needs: owner
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/LinkedFolder'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/LinkedFolder'}}}}
        default: {$ref: '#/components/responses/Error'}
  /links/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Unlink a folder, and take its text out of the index
      x-needs: owner
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/LinkedFolder'}}}}
        default: {$ref: '#/components/responses/Error'}
  /home/claim:
    post:
      summary: Make this copy of the Memory the live one
      x-needs: owner
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Error'}
  /home/departure:
    post:
      summary: Stop all work and let go of the Memory, so that `satchel move` can take it
      x-needs: owner
      responses:
        '200':
          description: It is stopping. These instances were stopped, and their work was saved.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [instance, home, saved, stays, warnings]
                      additionalProperties: false
                      properties:
                        instance: {type: string}
                        home: {type: string}
                        saved: {type: array, items: {type: string}, description: Paths in the Memory}
                        stays: {type: array, items: {type: string}, description: Paths on this machine}
                        branch: {type: string}
                        repo: {type: string}
                        warnings: {type: array, items: {type: string}}
        default: {$ref: '#/components/responses/Error'}
  /backups:
    post:
      summary: Stream an archive of the Memory as it is now
      x-needs: owner
      responses:
        '200': {description: 'The archive. If it could not be finished, it has no checksums.', content: {application/gzip: {}}}
        default: {$ref: '#/components/responses/Error'}

components:
  schemas:
    Version:
      type: object
      required: [change, at, origins]
      properties:
        version: {type: string}
        change: {type: string}
        at: {type: string, format: date-time}
        author: {type: string, description: Absent for text that was written outside satchel}
        actor_id: {type: string}
        origins: {type: array, items: {type: string}}
    Restoration:
      type: object
      required: [path]
      properties:
        path: {type: string}
        version: {type: string}
    Purged:
      type: object
      required: [path, files, versions, conversations, records]
      properties:
        path: {type: string}
        files: {type: integer}
        versions: {type: integer}
        conversations: {type: array, items: {type: string}, description: Those that quote or name it}
        records: {type: array, items: {type: string}, description: The receipts and approvals that do}
        results: {type: array, items: {type: string}, description: The files of long tool results that do}
        git: {type: boolean, description: The Memory is a git repository}
        absent: {type: boolean, description: Nothing of that name was in the Memory or its history}
    ItemLevel:
      type: object
      required: [path, level, reason]
      properties:
        path: {type: string}
        level: {enum: [shareable, private, never]}
        reason: {type: string}
        quoted_in: {type: array, items: {type: string}, description: Conversations that already quote what has just become never disclosed}
        absent: {type: boolean, description: The level has been set where nothing is yet}
    Hit:
      type: object
      required: [path, snippet, date, origins]
      additionalProperties: false
      properties:
        path: {type: string, description: From the root of the Memory}
        snippet: {type: string}
        date: {type: string, format: date-time, description: "When the file was last changed, or the message was sent"}
        section: {type: string, description: "The heading above it, or its page in a PDF"}
        conversation_id: {type: string}
        message_id: {type: string}
        role: {type: string}
        origins: {$ref: '#/components/schemas/Strings'}
    LinkedFolder:
      type: object
      required: [name, dir]
      additionalProperties: false
      properties:
        name: {type: string, description: It appears as files/NAME}
        dir: {type: string, description: An absolute path}
        writable: {type: boolean}
    Document:
      type: object
      required: [path, version]
      additionalProperties: false
      properties:
        path: {type: string}
        version: {type: string}
        origins: {$ref: '#/components/schemas/Strings'}
        content: {type: string}
