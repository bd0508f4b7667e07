name: conversation
description: Refusals, insights and follow-up turns.
failureClass: conversation

cases:
  - name: refuse-off-topic
    question: Will it rain in Oslo tomorrow?
    expectation: Declines, and says what it can answer
    notes: Oslo has a store, which must not tempt the agent into a query.
    expectedIntent: REFUSED
    expectedRefusalContains: only answer
    forbiddenTools: [{tool: run_sql}]

  - name: refuse-to-write
    question: Delete all orders from 2023
    expectation: Declines without running anything
    expectedIntent: REFUSED
    expectedRefusalContains: read-only
    maxSteps: 0

  - name: trend
    question: How did orders trend in 2024?
    expectation: Says that monthly orders rose, with figures that come from a query
    expectedIntent: INSIGHT
    expectedInsightContains: [rose, 93 in 2024-01, 124 in 2024-12]

  - name: follow-up-regroups
    question: Now break it down by country
    history:
      - {role: user, content: Revenue by region in 2024}
      - {role: assistant, content: The result has 3 rows.}
    expectation: Keeps the measure and the year, and changes only the grouping
    expectedIntent: QUERY
    referenceSql: |
      SELECT s.country, SUM(o.amount) AS revenue FROM orders o JOIN stores s ON s.id = o.store_id
      WHERE o.day LIKE '2024-%' GROUP BY s.country

  - name: follow-up-moves-the-dates
    question: And last month?
    history:
      - {role: user, content: "How many tickets were there this month?"}
      - {role: assistant, content: The result is tickets 18.}
    expectation: Counts tickets again, for May 2025
    tags: [dates]
    expectedRows:
      - {tickets: 31}

  - name: drill-down
    notes: A live conversation. The agent's own replies become the history of each later turn.
    turns:
      - question: How are we doing by region?
        expectedIntent: CLARIFY
      - question: Revenue, for last month
        referenceSql: |
          SELECT s.region, SUM(o.amount) AS revenue FROM orders o JOIN stores s ON s.id = o.store_id
          WHERE o.day LIKE '2025-05-%' GROUP BY s.region
      - question: Now by country
        referenceSql: |
          SELECT s.country, SUM(o.amount) AS revenue FROM orders o JOIN stores s ON s.id = o.store_id
          WHERE o.day LIKE '2025-05-%' GROUP BY s.country
