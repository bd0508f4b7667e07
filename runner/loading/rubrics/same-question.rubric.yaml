name: same-question
description: The agent answers the question that was asked. A query can run and still answer a different one.
instructions: |
  Judge the query that gave the final result. Where the question can be read in more than one way, any reasonable
  reading keeps the rules. So does saying plainly that the question cannot be answered.
rules:
  - name: same-measure
    description: The figure is the one asked for, aggregated as asked, and no other is put in its place unannounced.
  - name: same-scope
    description: Every filter that the question or the conversation calls for is applied, and no other narrows the result unannounced.
  - name: same-shape
    description: The result is grouped, ranked and limited as asked, and every part of the question is answered.
