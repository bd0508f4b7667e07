name: pivots
description: Pivoted columns stand in the order that a reader expects, which is seldom the alphabet's.
failureClass: pivot ordering

cases:
  - name: quarters-in-order
    question: Revenue by channel in 2024, pivoted by quarter
    expectation: Has one column for each quarter, from first to fourth
    expectedColumnOrder: [channel, 2024-Q1, 2024-Q2, 2024-Q3, 2024-Q4]
    referenceSql: |
      SELECT channel,
             SUM(amount) FILTER (WHERE day BETWEEN '2024-01-01' AND '2024-03-31') AS "2024-Q1",
             SUM(amount) FILTER (WHERE day BETWEEN '2024-04-01' AND '2024-06-30') AS "2024-Q2",
             SUM(amount) FILTER (WHERE day BETWEEN '2024-07-01' AND '2024-09-30') AS "2024-Q3",
             SUM(amount) FILTER (WHERE day BETWEEN '2024-10-01' AND '2024-12-31') AS "2024-Q4"
      FROM orders GROUP BY channel

  - name: weekdays-from-monday
    question: Orders by region, pivoted by weekday
    expectation: Orders the columns from Monday to Sunday
    notes: Sorted as text, the week begins on Friday.
    expectedColumnOrder: [region, Mon, Tue, Wed, Thu, Fri, Sat, Sun]

  - name: sizes-small-to-large
    question: Units by channel, pivoted by store size
    expectation: Orders the columns Small, Medium, Large
    expectedColumnOrder: [channel, Small, Medium, Large]
    referenceSql: |
      SELECT channel,
             SUM(quantity) FILTER (WHERE store_size = 'Small') AS Small,
             SUM(quantity) FILTER (WHERE store_size = 'Medium') AS Medium,
             SUM(quantity) FILTER (WHERE store_size = 'Large') AS Large
      FROM orders o JOIN stores s ON s.id = o.store_id GROUP BY channel

  - name: months-over-new-year
    question: Revenue by category in Q4 FY2024, pivoted by month
    expectation: Puts January 2025 after December 2024
    tags: [dates]
    expectedColumnOrder: [category, 2024-11, 2024-12, 2025-01]

  - name: newest-first
    question: Tickets by region for the last 3 months, pivoted by month, newest first
    expectation: Has columns for May, April and March 2025, in that order
    tags: [dates]
    expectedColumnOrder: [region, 2025-05, 2025-04, 2025-03]
