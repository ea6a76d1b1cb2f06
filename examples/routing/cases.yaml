# Model-written cases for the tools in tools.json. From the repository's root:
#
#   toolcrib eval examples/routing/cases.yaml --tools examples/routing/tools.json
#
# Without a key, add: --script examples/routing/script.yaml

- prompt: Where is order ord_8a31?
  expect: get_order
  args: {order_id: ord_8a31}

- prompt: Compare ord_11f0 with ord_27c4.
  expect:
    - {tool: get_order, args: {order_id: ord_11f0}}
    - {tool: get_order, args: {order_id: ord_27c4}}

- name: A refund agreed earlier
  history:
    - user: The mug in ord_5d02 came broken. It cost $12.50.
    - assistant: I am sorry. Shall I refund the mug?
  prompt: Yes, please.
  expect: refund
  args: {order_id: ord_5d02, cents: 1250}

- prompt: How long do customers have to return a lamp?
  expect: search_docs
  match: {query: {pattern: "[Rr]eturn"}}

- prompt: Has anyone else reported a flickering lamp?
  expect: search_tickets

- prompt: What did we tell the customer who wrote in about customs fees?
  expect: search_tickets

- prompt: Find anything we have on gift cards.
  any_of: [search_docs, search_tickets]

- prompt: Thanks, that is all for today.
  expect: none

- prompt: Make this friendlier, "Your parcel is late."
  expect: none
