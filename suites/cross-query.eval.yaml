name: cross-query
description: Calculations over tables that share only a store and a day. Joining their rows multiplies both sides.
failureClass: cross-query calculations
defaults:
  tolerance: {absolute: 0.0001}    # ratios are shown to four places

cases:
  - name: two-tables-side-by-side
    question: Revenue and ad spend by region in 2024
    expectation: Sums orders and ad spend separately before joining them on region
    notes: A direct join counts each order once for every month of ad spend.
    referenceSql: |
      SELECT region, SUM(revenue) AS revenue, SUM(spend) AS ad_spend
      FROM (SELECT store_id, day, amount AS revenue, 0 AS spend FROM orders
            UNION ALL SELECT store_id, day, 0, amount FROM ad_spend) AS facts
      JOIN stores s ON s.id = facts.store_id
      WHERE day LIKE '2024-%' GROUP BY region

  - name: ratio-of-totals
    question: What was revenue per ad spend in 2024?
    expectation: Divides total revenue by total ad spend, both for 2024
    referenceSql: |
      SELECT (SELECT SUM(amount) FROM orders WHERE day LIKE '2024-%')
           / (SELECT SUM(amount) FROM ad_spend WHERE day LIKE '2024-%') AS revenue_per_ad_spend

  - name: ratio-of-counts
    question: Tickets per order by city, highest first
    expectation:
      - Counts tickets and orders separately for each city
      - Sorts by the ratio, highest first
    notes: Dividing one count by another gives 0 everywhere unless one is made a decimal.
    referenceSql: |
      SELECT city, CAST((SELECT COUNT(*) FROM tickets WHERE store_id = s.id) AS REAL)
                 / (SELECT COUNT(*) FROM orders WHERE store_id = s.id) AS tickets_per_order
      FROM stores s ORDER BY tickets_per_order DESC

  - name: filter-reaches-both-tables
    question: Revenue minus ad spend in Germany last quarter
    expectation: Applies the country and the dates to both orders and ad spend
    tags: [dates]
    referenceSql: |
      SELECT SUM(amount) AS revenue_minus_ad_spend
      FROM (SELECT store_id, day, amount FROM orders UNION ALL SELECT store_id, day, -amount FROM ad_spend) AS facts
      WHERE store_id IN (SELECT id FROM stores WHERE country = 'Germany')
        AND day BETWEEN '2025-01-01' AND '2025-03-31'

  - name: three-tables
    question: Orders, tickets and ad spend by city
    expectation: Gives one row for each city, with all three figures
    referenceSql: |
      SELECT city,
             (SELECT COUNT(*) FROM orders WHERE store_id = s.id) AS orders,
             (SELECT COUNT(*) FROM tickets WHERE store_id = s.id) AS tickets,
             (SELECT SUM(amount) FROM ad_spend WHERE store_id = s.id) AS ad_spend
      FROM stores s
