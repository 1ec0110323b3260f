name: Example Outfitters
description: Answers about your orders, delivery and returns

# The agent answers once it has a model. Its tools and handoffs work without one.
# model:
#   api: openai
#   url: http://localhost:11434/v1
#   model: MODEL_ID
#   context: 32000
#   key_env: DESK_MODEL_KEY

scopes:
  orders:read:
    description: See your orders
  orders:return:
    description: Ask to return an order, once you approve the terms

tools:
  policy:
    description: The shop's policy on delivery and returns
    page: policy.md
    public: true

  orders:
    description: The customer's orders, with their status
    table: orders.csv
    scope: orders:read
    account: Email
    columns: [Order ID, Item, Total, Status, Ordered, Delivered]
    parameters:
      order_id: Only the order with this number

  return_order:
    description: Ask to return a delivered order
    request: true
    scope: orders:return
    parameters:
      order_id: The order's number
      reason: Why it is coming back

operations:
  - tool: return_order
    lookup: orders
    when: {status: delivered}
    terms: [item, total]
    summary: "Return {item} from order {order_id}, for a refund of {total} once we have it back. Your reason: {reason}"
    user_only: true

excluded_tasks:
  - task: Change the address of an order
    instructions: Ask for a person here, before the order has left.
