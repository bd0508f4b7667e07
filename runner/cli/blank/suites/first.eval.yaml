# Replace this case with a question about your own data, and the SQL that answers it.
name: first
cases:
  - name: order-count
    question: How many orders are there?
    referenceSql: SELECT count(*) AS orders FROM orders
