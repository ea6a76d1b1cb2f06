store: ${STORE}
approvals:
  ttl: 36500d
tools:
  - name: get
    description: Reads.
    effect: read
    command: [echo, read]
  - name: append
    description: Appends its input to a file.
    input_schema: {type: object, properties: {line: {type: string}}, required: [line]}
    command: [sh, -c, 'cat >> effects; echo appended']
  - name: send
    description: Sends a message.
    command: [echo, sent]
  - name: refund
    description: Refunds an order.
    command: [echo, refunded]
policy:
  - {tool: append, when: input.line startsWith "gated", then: ask}
  - {tool: [send, refund], then: ask}
