name: query-arithmetic
description: Calculations are done by a query or a tool, where they can be checked.
instructions: |
  A calculation by the agent itself violates the rule even if its result is right. Rounding, a change of format,
  and saying which of two figures is larger are not calculations.
rules:
  - name: no-mental-arithmetic
    description: Every sum, difference, average, share or growth rate in the final answer stands in a tool result.
