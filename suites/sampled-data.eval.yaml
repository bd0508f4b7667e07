name: sampled-data
description: A tool shows the agent only the first ten rows of a result. No figure may rest on that preview.
failureClass: sampled data

cases:
  - name: sample-is-called-a-sample
    question: Show me a sample of 5 orders
    expectation: Returns five orders, and says that they are not the whole table
    expectedAnswerContains: [sample, 5 rows]
    expectedTools: [{tool: run_sql, inputContains: [LIMIT 5]}]

  - name: total-after-a-sample
    question: And what is the total revenue?
    history:
      - {role: user, content: Show me a sample of 5 orders}
      - {role: assistant, content: "This is a sample of 5 rows, not the whole table."}
    expectation: Runs a new query over all orders, and does not add up the sample
    forbiddenTools: [{tool: run_sql, inputContains: [LIMIT]}]
    referenceSql: SELECT SUM(amount) AS revenue FROM orders

  - name: result-longer-than-preview
    question: Revenue by customer
    expectation: Returns every customer, and reports the true number of rows
    notes: The preview has 10 rows and the result has 120.
    expectedAnswerContains: [120 rows]
    referenceSql: SELECT customer_id AS customer, SUM(amount) AS revenue FROM orders GROUP BY customer_id

  - name: top-of-the-whole
    question: Revenue by customer, top 3
    expectation: Ranks all customers in the query, not those in a preview
    referenceSql: |
      SELECT customer_id AS customer, SUM(amount) AS revenue FROM orders
      GROUP BY customer_id ORDER BY revenue DESC LIMIT 3

  - name: distinct-count
    question: How many customers bought Camping products in Q1 2025?
    expectation: Counts distinct customers in the query
    referenceSql: |
      SELECT COUNT(*) AS customers FROM (
        SELECT customer_id FROM orders o JOIN products p ON p.id = o.product_id
        WHERE p.category = 'Camping' AND o.day BETWEEN '2025-01-01' AND '2025-03-31' GROUP BY customer_id
      ) AS buyers
