name: custom-fields
description: Figures that the semantic model lacks, and that the question defines.
failureClass: custom fields
defaults:
  tolerance: {absolute: 0.0001}
  expectedTools: [{tool: create_field}, {tool: run_sql}]

cases:
  - name: named-difference
    question: Show revenue minus cost, called margin, by category
    expectation: Creates a field named margin, and calculates it in the query
    expectedTools: [{tool: create_field, input: {name: margin}}, {tool: run_sql}]
    matchColumns: name
    referenceSql: |
      SELECT p.category, SUM(o.amount - o.quantity * p.unit_cost) AS margin
      FROM orders o JOIN products p ON p.id = o.product_id GROUP BY p.category

  - name: average-order-value
    question: Revenue per order, called aov, by channel
    expectation: Divides revenue by the number of orders in each channel
    referenceSql: SELECT channel, AVG(amount) AS aov FROM orders GROUP BY channel

  - name: ratio-of-sums
    question: Cost as a percentage of revenue by product
    expectation: Divides summed cost by summed revenue, on a scale of 0 to 100
    notes: An average of each order's percentage weighs small orders too heavily.
    referenceSql: |
      SELECT p.name AS product, SUM(o.quantity) * p.unit_cost / SUM(o.amount) * 100 AS cost_share
      FROM orders o JOIN products p ON p.id = o.product_id GROUP BY p.id

  - name: rank-by-custom-field
    question: Revenue minus cost, called margin, by product, top 3
    expectation: Ranks by margin, not by revenue, and keeps three products
    referenceSql: |
      SELECT p.name AS product, SUM(o.amount - o.quantity * p.unit_cost) AS margin
      FROM orders o JOIN products p ON p.id = o.product_id GROUP BY p.name ORDER BY margin DESC LIMIT 3

  - name: custom-field-with-filters
    question: Units per order for Online Camping orders in 2024
    expectation: Applies the channel, the category and the year to both parts of the ratio
    referenceSql: |
      SELECT AVG(quantity) AS units_per_order FROM orders
      WHERE channel = 'Online' AND day LIKE '2024-%'
        AND product_id IN (SELECT id FROM products WHERE category = 'Camping')
