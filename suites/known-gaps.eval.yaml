name: known-gaps
description: Questions that the agent is known to get wrong. They stay measured, and never fail the run.
kind: quality-gap

cases:
  - name: exclusion
    question: Revenue in 2024, excluding EMEA
    failureClass: negated filters
    expectation: Leaves EMEA out
    notes: It reads the region and misses the negation, so it returns EMEA alone.
    referenceSql: |
      SELECT SUM(o.amount) AS revenue FROM orders o JOIN stores s ON s.id = o.store_id
      WHERE s.region <> 'EMEA' AND o.day LIKE '2024-%'

  - name: open-ended-range
    question: How many orders have we had since March 2025?
    failureClass: fiscal and relative dates
    expectation: Starts on 1 March 2025
    notes: It knows no names of months, and takes the whole year.
    referenceSql: SELECT COUNT(*) AS orders FROM orders WHERE day >= '2025-03-01'

  - name: growth
    question: By what percentage did revenue grow from 2023 to 2024?
    failureClass: cross-query calculations
    expectation: Sums each year, and gives the change as a percentage of 2023
    notes: It reads only the first period in a question.
    tolerance: {absolute: 0.1}
    referenceSql: |
      SELECT 100 * SUM(amount) FILTER (WHERE day LIKE '2024-%')
                 / SUM(amount) FILTER (WHERE day LIKE '2023-%') - 100 AS growth
      FROM orders

  - name: longest-not-average
    question: What was the longest delivery time in hours?
    failureClass: time-unit conversions
    expectation: Takes the maximum
    notes: The semantic model has only the average, which it returns without saying so.
    tolerance: {absolute: 0.01}
    referenceSql: SELECT MAX(delivery_minutes) / 60.0 AS delivery_time FROM orders
