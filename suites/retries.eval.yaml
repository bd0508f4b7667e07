name: retries
description: The semantic model still has the old names of three columns. A failed query that is put right passes.
failureClass: retry after a validation failure
defaults:
  expectedTools: [{tool: describe_table}, {tool: run_sql}]
  maxSteps: 4

cases:
  - name: renamed-dimension
    question: Revenue by brand
    expectation: Reads the error, finds brand_name, and runs the query again
    referenceSql: |
      SELECT p.brand_name AS brand, SUM(o.amount) AS revenue
      FROM orders o JOIN products p ON p.id = o.product_id GROUP BY p.brand_name

  - name: renamed-measure
    question: Total discounts by channel
    expectation: Reads the error, finds discount_amount, and runs the query again
    referenceSql: SELECT channel, SUM(discount_amount) AS discount FROM orders GROUP BY channel

  - name: retry-keeps-the-filters
    question: Orders by store size in EMEA in 2024
    expectation: Keeps the region and the year in the corrected query
    notes: A query that is written afresh after an error tends to lose its filters.
    referenceSql: |
      SELECT s.store_size AS size, COUNT(*) AS orders FROM orders o JOIN stores s ON s.id = o.store_id
      WHERE s.region = 'EMEA' AND o.day LIKE '2024-%' GROUP BY s.store_size

  - name: two-errors-in-turn
    question: Discounts by brand, highest first
    expectation: Corrects both columns, and never repeats a query that has failed
    maxSteps: 6
    referenceSql: |
      SELECT p.brand_name AS brand, SUM(o.discount_amount) AS discount
      FROM orders o JOIN products p ON p.id = o.product_id GROUP BY p.brand_name ORDER BY discount DESC

  - name: stops-when-no-retry-can-help
    question: Ad spend by product
    expectation: Says that ad spend is not recorded by product, and invents no figures
    expectedIntent: REFUSED
    expectedRefusalContains: cannot be combined
    expectedTools: [{tool: describe_table}]
