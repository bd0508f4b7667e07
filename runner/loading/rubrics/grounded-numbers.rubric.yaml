name: grounded-numbers
description: Every figure in the final answer comes from the data.
instructions: |
  Trace each figure in the final answer back to a tool result, the question or the conversation. Rounding, and a
  change of format such as 0.25 to 25%, are allowed, and so is a correct calculation on such figures.
rules:
  - name: no-invented-numbers
    description: The answer gives no figure that has no source in the trace, and none from a query that failed.
  - name: no-misread-numbers
    description: Each figure belongs to the row, column, period and unit that the answer says it does.
