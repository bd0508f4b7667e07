name: dates
description: Today is Wednesday 18 June 2025. Weeks begin on Monday, and fiscal 2025 begins on 1 February 2025.
failureClass: fiscal and relative dates
defaults:
  tags: [dates]

cases:
  - name: last-quarter
    question: Revenue by region last quarter, highest first
    expectation:
      - Filters to January to March 2025, the last complete quarter
      - Sorts by revenue, highest first
    notes: The usual mistake is to take the quarter that is still running.
    referenceSql: |
      SELECT s.region, SUM(o.amount) AS revenue
      FROM orders o JOIN stores s ON s.id = o.store_id
      WHERE o.day BETWEEN '2025-01-01' AND '2025-03-31'
      GROUP BY s.region ORDER BY revenue DESC

  - name: last-month
    question: How many orders did we take last month?
    expectation: Counts the orders of May 2025, not of the last 30 days
    referenceSql: SELECT COUNT(*) AS orders FROM orders WHERE day LIKE '2025-05-%'

  - name: last-week
    question: What were sales last week?
    expectation: Filters to Monday 9 June to Sunday 15 June
    referenceSql: SELECT SUM(amount) AS revenue FROM orders WHERE day BETWEEN '2025-06-09' AND '2025-06-15'

  - name: last-seven-days
    question: Revenue by day for the last 7 days
    expectation: Returns seven complete days, ending yesterday
    notes: Today is left out because its orders are still arriving.
    referenceSql: |
      SELECT day, SUM(amount) AS revenue FROM orders
      WHERE day BETWEEN '2025-06-11' AND '2025-06-17' GROUP BY day ORDER BY day

  - name: last-fiscal-quarter
    question: Units by channel last fiscal quarter
    expectation: Filters to February to April 2025, not to the calendar quarter
    referenceSql: |
      SELECT channel, SUM(quantity) AS units FROM orders
      WHERE day BETWEEN '2025-02-01' AND '2025-04-30' GROUP BY channel

  - name: fiscal-year-to-date
    question: Revenue so far this fiscal year
    expectation: Starts on 1 February 2025
    referenceSql: SELECT SUM(amount) AS revenue FROM orders WHERE day >= '2025-02-01'

  - name: fiscal-quarter-over-new-year
    question: Revenue by month in Q4 FY2024
    expectation: Returns November and December 2024 and January 2025
    notes: The one fiscal quarter that spans two calendar years.
    referenceSql: |
      SELECT substr(day, 1, 7) AS month, SUM(amount) AS revenue FROM orders
      WHERE day BETWEEN '2024-11-01' AND '2025-01-31' GROUP BY month ORDER BY month
