# Tools for Claude. "toolcrib tools" lists them, "toolcrib call" runs one,
# "toolcrib run" hands them to Claude and "toolcrib serve" to any MCP client.
# "toolcrib schema" prints a JSON Schema of this file, for your editor.

tools:
  - name: get_time
    description: >-
      Returns the current date and time on the user's computer, with the offset
      from UTC. Use it when an answer depends on today's date or the time of day.
      Do not use it to convert between time zones.
    effect: read
    command: [date, "+%Y-%m-%dT%H:%M:%S%z"]

  - name: save_note
    description: >-
      Appends one note to the file notes.jsonl, and returns what was saved. Use it
      when the user asks to write something down. It cannot read, change or delete
      earlier notes.
    effect: write
    ask: true # each call waits for a person
    input_schema:
      type: object
      properties:
        text:
          type: string
          description: The note in full, e.g. "Renew the certificate on Friday."
      required: [text]
    # There is no shell. The input arrives as JSON on stdin, and stdout is the result.
    command: [tee, -a, notes.jsonl]

  # - name: get_order
  #   description: Looks up one order by its id. Use it when…
  #   effect: read
  #   input_schema:
  #     type: object
  #     properties:
  #       order_id: {type: string, description: "Order id, e.g. ord_8a31."}
  #     required: [order_id]
  #   http:
  #     url: ${ORDERS_URL}/orders/{order_id}
  #     headers: {Authorization: "Bearer ${ORDERS_TOKEN}"}

# mcpServers:
#   files:
#     command: npx
#     args: [-y, "@modelcontextprotocol/server-filesystem", ./docs]

# policy:
#   - {tool: save_note, when: 'input.text contains "password"', then: deny}
