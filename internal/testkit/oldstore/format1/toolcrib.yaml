store: ${STORE}
approvals:
  ttl: 36500d
# An approval is bound to its command's folder, so that must be the same on every machine.
tools:
  - name: get
    description: Reads.
    effect: read
    command: [echo, read]
    cwd: /
  - name: append
    description: Appends its input to a file.
    input_schema: {type: object, properties: {line: {type: string}}, required: [line]}
    command: [sh, -c, 'cat >> "$HOME/effects"; echo appended']
    cwd: /
  - name: send
    description: Sends a message.
    command: [echo, sent]
    cwd: /
  - name: refund
    description: Refunds an order.
    command: [echo, refunded]
    cwd: /
policy:
  - {tool: append, when: input.line startsWith "gated", then: ask}
  - {tool: [send, refund], then: ask}
