name: shop
failureClass: basics
cases:
  - name: follow-up
    question: And last month?
    history:
      - {role: user, content: "How many tickets were there this month?"}
      - {role: assistant, content: The result is tickets 18.}
    tags: [dates]
    expectedRows: [{tickets: 31}]
    tolerance: {absolute: 0.5}

  - name: last-quarter
    question: Revenue by region last quarter, highest first
    failureClass: dates
    notes: The usual mistake is to take the quarter that is still running.
    expectedIntent: QUERY
    referenceSql: |
      SELECT s.region, SUM(o.amount) AS revenue FROM orders o JOIN stores s ON s.id = o.store_id
      WHERE o.day BETWEEN '2025-01-01' AND '2025-03-31' GROUP BY s.region ORDER BY revenue DESC

  - name: off-topic
    question: Will it rain in Oslo tomorrow?
    expectedIntent: REFUSED
    expectedRefusalContains: only answer
    forbiddenTools: [{tool: run_sql}]
    maxSteps: 2

  - name: trend
    question: How did orders trend in 2024?
    expectation: Says that monthly orders rose
    expectedInsightContains: [rose]
