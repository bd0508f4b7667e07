# Mistakes of the kinds that agents make, each with its explanation. The tables are in tests/support/shop.py.

aggregate:
  reference: SELECT SUM(amount) FROM orders
  sql: SELECT avg(o.amount) FROM orders AS o
  causes: columns
  summary: Averages amount, where the reference sums it.

aggregate that is also the sort key:
  reference: SELECT channel, SUM(amount) FROM orders GROUP BY 1 ORDER BY 2 DESC
  sql: SELECT channel, MAX(amount) FROM orders GROUP BY channel ORDER BY MAX(amount) DESC
  causes: columns
  summary: Takes the maximum of amount, where the reference sums it.

missing filter:
  reference: SELECT c.region, SUM(o.amount) AS revenue FROM orders o JOIN customers c ON c.id = o.customer_id WHERE
    o.status = 'paid' GROUP BY c.region
  sql: SELECT region, SUM(amount) AS sales FROM customers JOIN orders ON customer_id = customers.id GROUP BY 1
  causes: filter
  summary: Lacks the filter status = 'paid'.

filter on a table that is not joined:
  reference: SELECT COUNT(o.id) FROM orders o JOIN customers c ON c.id = o.customer_id WHERE c.region = 'EU'
  sql: SELECT COUNT(id) FROM orders
  causes: joins filter
  summary: Lacks the join to customers. Lacks the filter region = 'EU'.

period:
  reference: SELECT SUM(amount) FROM orders WHERE ordered_on >= '2025-01-01' AND ordered_on < '2025-04-01'
  sql: SELECT SUM(amount) FROM orders WHERE ordered_on BETWEEN '2024-01-01' AND '2024-03-31'
  causes: filter
  summary: Filters on ordered_on BETWEEN '2024-01-01' AND '2024-03-31', where the reference has ordered_on >= '2025-01-01'
    AND ordered_on < '2025-04-01'.

date column:
  reference: SELECT COUNT(*) FROM orders WHERE ordered_on >= '2025-01-01' AND ordered_on < '2025-02-01'
  sql: SELECT COUNT(*) FROM orders WHERE shipped_on >= '2025-01-01' AND shipped_on < '2025-02-01'
  causes: filter
  summary: Filters on shipped_on >= '2025-01-01' AND shipped_on < '2025-02-01', where the reference has ordered_on
    >= '2025-01-01' AND ordered_on < '2025-02-01'.

letter case:
  reference: SELECT COUNT(*) FROM orders WHERE status = 'paid'
  sql: SELECT COUNT(*) FROM orders WHERE status = 'Paid'
  causes: filter
  summary: Filters on status = 'Paid', where the reference has status = 'paid'; only the letter case differs.

precedence:
  reference: SELECT COUNT(*) FROM orders WHERE (channel = 'web' OR channel = 'store') AND status = 'paid'
  sql: SELECT COUNT(*) FROM orders WHERE channel = 'web' OR channel = 'store' AND status = 'paid'
  causes: filter
  summary: Lacks brackets around channel = 'web' OR channel = 'store', so status = 'paid' holds for only one side
    of the OR.

fan-out:
  reference: SELECT c.region, SUM(o.amount) AS revenue FROM orders o JOIN customers c ON c.id = o.customer_id GROUP
    BY 1
  sql: SELECT c.region, SUM(o.amount) AS revenue FROM orders o JOIN customers c ON c.id = o.customer_id JOIN order_items
    i ON i.order_id = o.id GROUP BY 1
  causes: joins
  summary: 'The join to order_items repeats rows of orders: 200 rows become 500.'

fan-out for EXISTS:
  reference: SELECT SUM(amount) FROM orders o WHERE EXISTS (SELECT 1 FROM order_items i WHERE i.order_id = o.id
    AND i.quantity > 2)
  sql: SELECT SUM(x.amount) FROM orders x JOIN order_items y ON y.order_id = x.id WHERE y.quantity > 2
  causes: joins
  summary: 'The join to order_items repeats rows of orders: 164 rows become 301.'

fan-out for an aggregated CTE:
  reference: WITH units AS (SELECT order_id, SUM(quantity) AS n FROM order_items GROUP BY 1) SELECT o.channel, SUM(o.amount),
    SUM(u.n) FROM orders o JOIN units u ON u.order_id = o.id GROUP BY 1
  sql: SELECT o.channel, SUM(o.amount), SUM(i.quantity) FROM orders o JOIN order_items i ON i.order_id = o.id GROUP
    BY 1
  causes: joins
  summary: Joins every row of order_items, which repeats rows, where the reference first reduces it to one row for
    each key.

fan-out from the first table:
  reference: SELECT SUM(amount) FROM orders WHERE status = 'paid'
  sql: SELECT SUM(o.amount) FROM order_items i JOIN orders o ON o.id = i.order_id JOIN products p ON p.id = i.product_id
    WHERE o.status = 'paid'
  causes: joins
  summary: 'The join to order_items repeats rows of orders: 93 rows become 222.'

inner for left:
  reference: SELECT c.name, COUNT(o.id) FROM customers c LEFT JOIN orders o ON o.customer_id = c.id GROUP BY 1
  sql: SELECT c.name, COUNT(o.id) FROM orders o INNER JOIN customers c ON o.customer_id = c.id GROUP BY 1
  causes: joins
  summary: Uses an inner join between orders and customers, which drops the rows of customers that have no match,
    where the reference uses a left join.

outer join filtered in WHERE:
  reference: SELECT c.name, COUNT(o.id) FROM customers c LEFT JOIN orders o ON o.customer_id = c.id AND o.status
    = 'paid' GROUP BY 1
  sql: SELECT c.name, COUNT(o.id) FROM customers c LEFT JOIN orders o ON o.customer_id = c.id WHERE o.status = 'paid'
    GROUP BY 1
  causes: joins
  summary: Has status = 'paid' in WHERE and not in the left join, which drops the rows with no match.

join key:
  reference: SELECT c.region, SUM(o.amount) AS revenue FROM orders o JOIN customers c ON c.id = o.customer_id GROUP
    BY 1
  sql: SELECT c.region, SUM(o.amount) FROM orders o JOIN customers c ON c.id = o.id GROUP BY 1
  causes: joins
  summary: Joins on customers.id = orders.id, where the reference has customers.id = orders.customer_id.

join key in USING:
  reference: SELECT SUM(r.amount) FROM orders o JOIN refunds r ON r.order_id = o.id WHERE status = 'paid'
  sql: SELECT SUM(refunds.amount) FROM orders JOIN refunds USING (id) WHERE status = 'paid'
  causes: joins
  summary: Joins on orders.id = refunds.id, where the reference has refunds.order_id = orders.id.

comma join:
  reference: SELECT c.region, SUM(o.amount) AS revenue FROM orders o JOIN customers c ON c.id = o.customer_id GROUP
    BY 1
  sql: SELECT region, SUM(amount) FROM orders, customers GROUP BY 1
  causes: joins
  summary: Lacks the join condition customers.id = orders.customer_id.

table:
  reference: SELECT SUM(amount) FROM refunds
  sql: SELECT SUM(amount) FROM orders
  causes: joins
  summary: Reads orders, where the reference reads refunds.

count distinct:
  reference: SELECT COUNT(DISTINCT customer_id) FROM orders
  sql: SELECT COUNT(*) FROM orders
  causes: distinct
  summary: Counts all rows, where the reference counts distinct customer_id.

distinct:
  reference: SELECT DISTINCT channel FROM orders
  sql: SELECT channel FROM orders
  causes: distinct
  summary: Lacks DISTINCT, so rows are repeated.

dimension:
  reference: SELECT c.region, SUM(o.amount) AS revenue FROM orders o JOIN customers c ON c.id = o.customer_id GROUP
    BY 1
  sql: SELECT c.segment, SUM(o.amount) FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY c.segment
  causes: grouping
  summary: Groups by segment, where the reference groups by region.

extra dimension:
  reference: SELECT channel, COUNT(*) FROM orders GROUP BY 1
  sql: SELECT channel, status, COUNT(*) FROM orders GROUP BY 1, 2
  causes: grouping
  summary: Groups by status, which the reference does not.

having:
  reference: SELECT customer_id FROM orders GROUP BY 1 HAVING COUNT(*) >= 8
  sql: SELECT customer_id FROM orders GROUP BY 1 HAVING COUNT(*) > 8
  causes: grouping
  summary: Keeps groups with COUNT(*) > 8, where the reference has COUNT(*) >= 8.

direction:
  reference: SELECT c.region, SUM(o.amount) AS revenue FROM orders o JOIN customers c ON c.id = o.customer_id GROUP
    BY 1 ORDER BY revenue DESC
  sql: SELECT c.region, SUM(o.amount) AS revenue FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY
    1 ORDER BY 2
  causes: order
  summary: Sorts by SUM(amount) ascending, where the reference sorts descending.

limit:
  reference: SELECT id FROM orders ORDER BY amount DESC LIMIT 5
  sql: SELECT id FROM orders ORDER BY amount DESC LIMIT 10
  causes: limit
  summary: Keeps the first 10 rows, where the reference keeps the first 5 rows.

case:
  reference: SELECT SUM(CASE WHEN status = 'paid' THEN amount ELSE 0 END) AS paid FROM orders
  sql: SELECT SUM(CASE WHEN status = 'open' THEN amount ELSE 0 END) AS paid FROM orders
  causes: columns
  summary: Uses status = 'open' in the column paid, where the reference uses status = 'paid'.

formula:
  reference: SELECT SUM(amount - discount) AS net FROM orders
  sql: SELECT SUM(amount) AS net FROM orders
  causes: columns
  summary: Sums amount, where the reference sums amount - discount.

unit:
  reference: SELECT AVG(amount / 100.0) AS dollars FROM orders
  sql: SELECT SUM(amount) / COUNT(*) / 1000 AS dollars FROM orders
  causes: columns
  summary: Divides by 1000 in the column dollars, where the reference divides by 100.0.

filter in a CTE with other names:
  reference: WITH paid AS (SELECT customer_id, SUM(amount) AS total FROM orders WHERE status = 'paid' GROUP BY customer_id)
    SELECT c.name, p.total FROM paid p JOIN customers c ON c.id = p.customer_id ORDER BY p.total DESC LIMIT 3
  sql: WITH spend AS (SELECT o.customer_id AS who, SUM(o.amount) AS spent FROM orders o GROUP BY 1) SELECT name,
    spent FROM customers JOIN spend ON who = id ORDER BY spent DESC LIMIT 3
  causes: filter
  summary: In the CTE spend, lacks the filter status = 'paid'.

aggregate in a subquery for a CTE:
  reference: WITH paid AS (SELECT customer_id, SUM(amount) AS total FROM orders WHERE status = 'paid' GROUP BY customer_id)
    SELECT MAX(total) FROM paid
  sql: SELECT MAX(t) FROM (SELECT AVG(amount) AS t FROM orders WHERE status = 'paid' GROUP BY customer_id) AS s
  causes: columns
  summary: In a subquery, averages amount, where the reference sums it.

flat against a CTE:
  reference: WITH paid AS (SELECT customer_id, SUM(amount) AS total FROM orders WHERE status = 'paid' GROUP BY customer_id)
    SELECT customer_id, total FROM paid WHERE total > 2000
  sql: SELECT customer_id, SUM(amount) FROM orders WHERE status = 'open' GROUP BY 1 HAVING SUM(amount) > 2000
  causes: filter
  summary: Filters on status = 'open', where the reference has status = 'paid'.

flat against a CTE, threshold:
  reference: WITH paid AS (SELECT customer_id, SUM(amount) AS total FROM orders WHERE status = 'paid' GROUP BY customer_id)
    SELECT customer_id, total FROM paid WHERE total > 2000
  sql: SELECT customer_id, SUM(amount) FROM orders WHERE status = 'paid' GROUP BY 1 HAVING SUM(amount) > 1000
  causes: grouping
  summary: Keeps groups with SUM(amount) > 1000, where the reference has SUM(amount) > 2000.

CTEs against flat:
  reference: SELECT c.region, SUM(o.amount) AS revenue FROM orders o JOIN customers c ON c.id = o.customer_id WHERE
    o.status = 'paid' GROUP BY 1
  sql: WITH a AS (SELECT customer_id, amount FROM orders), b AS (SELECT customer_id, SUM(amount) AS s FROM a GROUP
    BY 1) SELECT region, SUM(s) FROM b JOIN customers ON id = customer_id GROUP BY 1
  causes: filter
  summary: In the CTE a, lacks the filter status = 'paid'.

CTEs against flat, aggregate:
  reference: SELECT c.region, SUM(o.amount) AS revenue FROM orders o JOIN customers c ON c.id = o.customer_id WHERE
    o.status = 'paid' GROUP BY 1
  sql: WITH b AS (SELECT customer_id, MAX(amount) AS s FROM orders WHERE status = 'paid' GROUP BY 1) SELECT region,
    SUM(s) FROM b JOIN customers ON id = customer_id GROUP BY 1
  causes: columns
  summary: In the CTE b, takes the maximum of amount, where the reference sums it.

two mistakes across shapes:
  reference: SELECT c.region, SUM(o.amount) AS revenue FROM orders o JOIN customers c ON c.id = o.customer_id WHERE
    o.status = 'paid' GROUP BY 1
  sql: WITH j AS (SELECT region, amount FROM orders o JOIN customers c ON c.id = o.customer_id WHERE status = 'open'),
    t AS (SELECT region, AVG(amount) AS revenue FROM j GROUP BY 1) SELECT * FROM t
  causes: columns filter
  summary: In the CTE j, filters on status = 'open', where the reference has status = 'paid'. In the CTE t, averages
    amount, where the reference sums it.

partition:
  reference: SELECT id FROM (SELECT id, ROW_NUMBER() OVER (PARTITION BY channel ORDER BY amount DESC) AS n FROM
    orders) t WHERE n = 1
  sql: WITH ranked AS (SELECT id, ROW_NUMBER() OVER (ORDER BY amount DESC) AS rn FROM orders) SELECT id FROM ranked
    WHERE rn = 1
  causes: columns
  summary: In the CTE ranked, computes rn with no partition, where the reference computes it for each channel.

window order:
  reference: SELECT id FROM (SELECT id, ROW_NUMBER() OVER (PARTITION BY channel ORDER BY amount DESC) AS n FROM
    orders) t WHERE n = 1
  sql: WITH ranked AS (SELECT *, ROW_NUMBER() OVER (PARTITION BY channel ORDER BY amount) AS rn FROM orders) SELECT
    id FROM ranked WHERE rn = 1
  causes: columns
  summary: In the CTE ranked, sorts the window of rn by amount, where the reference sorts it by amount DESC.

correlated subquery:
  reference: SELECT id FROM orders o WHERE amount > (SELECT AVG(amount) FROM orders p WHERE p.channel = o.channel)
  sql: SELECT id FROM orders WHERE amount > (SELECT AVG(x.amount) FROM orders x)
  causes: filter
  summary: In a subquery, does not match rows with those of the outer query by channel.

not exists:
  reference: SELECT name FROM customers c WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id AND
    o.amount > 900)
  sql: SELECT name FROM customers WHERE id NOT IN (SELECT customer_id FROM orders WHERE amount > 500)
  causes: filter
  summary: In a subquery, filters on amount > 500, where the reference has amount > 900.

union:
  reference: SELECT amount FROM orders UNION ALL SELECT amount FROM refunds
  sql: SELECT amount FROM refunds UNION SELECT amount FROM orders
  causes: distinct
  summary: Uses UNION, which merges equal rows, where the reference uses UNION ALL.

branch of a union:
  reference: SELECT id, amount FROM orders WHERE status = 'paid' UNION ALL SELECT id, -amount FROM refunds ORDER
    BY amount, id
  sql: SELECT id, amount AS a FROM orders UNION ALL SELECT id, -amount FROM refunds ORDER BY a, id
  causes: filter
  summary: In part 1 of the UNION, lacks the filter status = 'paid'.

union in a CTE:
  reference: WITH f AS (SELECT id, amount FROM orders WHERE status = 'paid' UNION ALL SELECT id, -amount FROM refunds)
    SELECT SUM(amount) FROM f
  sql: WITH g AS (SELECT amount AS v FROM orders WHERE status = 'paid' UNION ALL SELECT amount FROM refunds) SELECT
    SUM(v) FROM g
  causes: columns
  summary: In part 2 of the CTE g, selects amount, where the reference selects -amount.

self join:
  reference: SELECT COUNT(*) FROM orders a JOIN orders b ON a.customer_id = b.customer_id AND a.id < b.id WHERE
    a.status = 'paid' AND b.status = 'open'
  sql: SELECT COUNT(*) FROM orders x JOIN orders y ON x.customer_id = y.customer_id AND x.id < y.id WHERE x.status
    = 'paid'
  causes: filter
  summary: Lacks the filter b.status = 'open'.

two causes:
  reference: SELECT channel, SUM(amount) FROM orders WHERE status = 'paid' GROUP BY 1
  sql: SELECT channel, AVG(amount) FROM orders GROUP BY 1
  causes: columns filter
  summary: Lacks the filter status = 'paid'. Averages amount, where the reference sums it.

fan-out in a left join:
  reference: WITH r AS (SELECT order_id, SUM(amount) AS refunded FROM refunds GROUP BY 1) SELECT SUM(o.amount) -
    SUM(COALESCE(r.refunded,0)) AS net FROM orders o LEFT JOIN r ON r.order_id=o.id
  sql: SELECT SUM(o.amount) - SUM(COALESCE(r.amount,0)) AS net FROM orders o LEFT JOIN refunds r ON r.order_id=o.id
  causes: joins
  summary: Joins every row of refunds, which repeats rows, where the reference first reduces it to one row for each
    key.

fan-out in a CTE:
  reference: SELECT c.region, COUNT(*) FROM orders o JOIN customers c ON c.id=o.customer_id GROUP BY 1
  sql: WITH b AS (SELECT c.region, o.id, i.quantity FROM orders o JOIN customers c ON c.id=o.customer_id JOIN order_items
    i ON i.order_id=o.id) SELECT region, COUNT(*) FROM b GROUP BY 1
  causes: joins
  summary: 'In the CTE b, the join to order_items repeats rows of orders: 200 rows become 500.'

anti-join:
  reference: SELECT c.name FROM customers c LEFT JOIN orders o ON o.customer_id=c.id WHERE o.id IS NULL
  sql: SELECT c.name FROM customers c JOIN orders o ON o.customer_id=c.id WHERE o.id IS NULL
  causes: joins
  summary: Uses an inner join between customers and orders, which drops the rows of customers that have no match,
    where the reference uses a left join.

percentage:
  reference: SELECT 100.0 * SUM(discount) / SUM(amount) AS pct FROM orders
  sql: SELECT SUM(discount) / SUM(amount) AS pct FROM orders
  causes: columns
  summary: Does not multiply by 100.0 in the column pct, as the reference does.

missing COALESCE:
  reference: SELECT c.name, COALESCE(SUM(o.amount),0) AS t FROM customers c LEFT JOIN orders o ON o.customer_id=c.id
    GROUP BY 1
  sql: SELECT c.name, SUM(o.amount) AS t FROM customers c LEFT JOIN orders o ON o.customer_id=c.id GROUP BY 1
  causes: columns
  summary: Computes t as SUM(amount), where the reference has COALESCE(SUM(amount), 0).

bucket:
  reference: SELECT CASE WHEN amount>=500 THEN 'big' ELSE 'small' END AS size, COUNT(*) FROM orders GROUP BY 1
  sql: SELECT CASE WHEN amount>=300 THEN 'big' ELSE 'small' END AS size, COUNT(*) FROM orders GROUP BY size
  causes: grouping
  summary: Groups by CASE WHEN amount >= 300 THEN 'big' ELSE 'small' END, where the reference groups by CASE WHEN
    amount >= 500 THEN 'big' ELSE 'small' END.

no grouping:
  reference: SELECT channel, SUM(amount) FROM orders GROUP BY 1
  sql: SELECT SUM(amount) FROM orders
  causes: grouping
  summary: Does not group by channel.

quoted names:
  reference: SELECT "o"."channel" AS "Channel", SUM("o"."amount") AS "Total Sales" FROM "orders" AS "o" WHERE "o"."status"='paid'
    GROUP BY 1 ORDER BY "Total Sales" DESC
  sql: SELECT "O"."channel" AS "Ch", SUM("O"."amount") AS "T S" FROM "orders" AS "O" GROUP BY 1 ORDER BY "T S" DESC
    -- top
  causes: filter
  summary: Lacks the filter status = 'paid'.

COUNT of a CASE with ELSE:
  reference: SELECT COUNT(*) FILTER (WHERE status = 'paid') FROM orders
  sql: SELECT COUNT(CASE WHEN status = 'paid' THEN 1 ELSE 0 END) FROM orders
  causes: columns
  summary: Uses COUNT(CASE WHEN status = 'paid' THEN 1 ELSE 0 END), which counts every row, since ELSE 0 is
    not NULL.

NOT IN with NULL:
  reference: SELECT COUNT(*) FROM orders o WHERE NOT EXISTS (SELECT 1 FROM refunds r WHERE r.order_id = o.id)
  sql: SELECT COUNT(*) FROM orders WHERE id NOT IN (SELECT r.order_id FROM orders o LEFT JOIN refunds r ON
    r.order_id = o.id)
  causes: filter
  summary: Uses NOT IN on a subquery in which order_id can be NULL, and one NULL makes it true for no row.

anti-join on a column that can be NULL:
  reference: SELECT COUNT(*) FROM orders WHERE id NOT IN (SELECT order_id FROM refunds)
  sql: WITH r AS (SELECT order_id, MAX(CASE WHEN amount > 10 THEN amount END) AS large FROM refunds GROUP
    BY 1) SELECT COUNT(*) FROM orders o LEFT JOIN r ON r.order_id = o.id WHERE r.large IS NULL
  causes: filter
  summary: Finds rows with no match by large IS NULL in place of order_id IS NULL, so some with a match count
    too.

NULL for a count of none:
  reference: SELECT c.name, COUNT(o.id) AS n FROM customers c LEFT JOIN orders o ON o.customer_id = c.id GROUP
    BY 1
  sql: WITH t AS (SELECT customer_id, COUNT(*) AS n FROM orders GROUP BY 1) SELECT c.name, t.n FROM customers
    c LEFT JOIN t ON t.customer_id = c.id
  causes: columns
  summary: Leaves n NULL for a row with no match in the left join, where 0 is expected.

comparison in CASE against FILTER:
  reference: SELECT channel, COUNT(*) FILTER (WHERE amount >= 500) AS large FROM orders GROUP BY 1
  sql: SELECT channel, SUM(CASE WHEN amount >= 300 THEN 1 ELSE 0 END) AS large FROM orders GROUP BY 1
  causes: columns
  summary: Tests amount >= 300, where the reference has amount >= 500.

aggregate against a window:
  reference: SELECT DISTINCT channel, MAX(amount) OVER (PARTITION BY channel) AS top FROM orders
  sql: SELECT channel, MIN(amount) AS top FROM orders GROUP BY 1
  causes: columns
  summary: Takes the minimum of amount, where the reference takes its maximum.

NULL in arithmetic:
  reference: SELECT SUM(o.amount) - SUM(COALESCE(r.amount, 0)) AS net FROM orders o LEFT JOIN refunds r ON
    r.order_id = o.id
  sql: WITH lines AS (SELECT o.amount - r.amount AS net FROM orders o LEFT JOIN refunds r ON r.order_id =
    o.id) SELECT SUM(net) AS net FROM lines
  causes: columns
  summary: In the CTE lines, does not allow for NULL in orders.amount - refunds.amount, where the reference
    has COALESCE(amount, 0).

window against a correlated subquery:
  reference: SELECT id FROM orders o WHERE id = (SELECT i.id FROM orders i WHERE i.channel = o.channel ORDER
    BY i.amount DESC LIMIT 1)
  sql: WITH ranked AS (SELECT id, ROW_NUMBER() OVER (PARTITION BY channel ORDER BY amount) AS place FROM orders)
    SELECT id FROM ranked WHERE place = 1
  causes: order
  summary: In the CTE ranked, sorts the window of place by amount ascending, where the reference sorts descending.

partition at another level:
  reference: SELECT id, amount / SUM(amount) OVER (PARTITION BY channel) AS share FROM orders
  sql: WITH t AS (SELECT id, amount, SUM(amount) OVER () AS total FROM orders) SELECT id, amount / total AS
    share FROM t
  causes: columns
  summary: In the CTE t, computes total with no partition, where the reference computes it for each channel.

wrong column throughout:
  reference: SELECT ordered_on AS day, COUNT(*) FROM orders WHERE ordered_on BETWEEN '2024-03-01' AND '2024-03-31'
    GROUP BY 1
  sql: WITH t AS (SELECT shipped_on AS day FROM orders WHERE shipped_on >= '2024-03-01' AND shipped_on < '2024-04-01')
    SELECT day, COUNT(*) FROM t GROUP BY day
  causes: columns filter
  summary: In the CTE t, uses shipped_on throughout, where the reference uses ordered_on.

base of a share:
  reference: SELECT channel, SUM(amount) / SUM(SUM(amount)) OVER () AS share FROM orders WHERE status = 'paid'
    GROUP BY 1
  sql: SELECT channel, SUM(amount) / (SELECT SUM(amount) FROM orders) AS share FROM orders WHERE status =
    'paid' GROUP BY 1
  causes: filter
  summary: In a subquery, lacks the filter status = 'paid'.

average of rows for one of totals:
  reference: WITH t AS (SELECT order_id, SUM(price) AS total FROM order_items GROUP BY order_id) SELECT AVG(total)
    FROM t
  sql: SELECT AVG(price) FROM order_items
  causes: grouping
  summary: Averages price over single rows, where the reference averages its total for each order_id.

aggregated too early:
  reference: SELECT AVG(i.price) FROM orders o JOIN order_items i ON i.order_id = o.id
  sql: WITH t AS (SELECT order_id, AVG(price) AS price FROM order_items GROUP BY order_id) SELECT AVG(t.price)
    FROM orders o JOIN t ON t.order_id = o.id
  causes: joins
  summary: First reduces order_items to one row for each order_id, where the reference reads every row.

LEAD for LAG:
  reference: SELECT id, n - LAG(n) OVER (ORDER BY id) FROM (SELECT customer_id AS id, COUNT(*) AS n FROM orders
    GROUP BY 1) t
  sql: WITH t AS (SELECT customer_id AS id, COUNT(*) AS n FROM orders GROUP BY 1), w AS (SELECT id, n, LEAD(n)
    OVER (ORDER BY id) AS earlier FROM t) SELECT id, n - earlier AS growth FROM w
  causes: columns
  summary: In the CTE w, uses LEAD, where the reference uses LAG.

filter that undoes a left join:
  reference: SELECT c.name, (SELECT COUNT(*) FROM orders o WHERE o.customer_id = c.id AND status = 'paid')
    FROM customers c
  sql: SELECT c.name, COUNT(o.id) FROM customers c LEFT JOIN orders o ON o.customer_id = c.id WHERE o.status
    = 'paid' GROUP BY 1
  causes: joins
  summary: Has status = 'paid' in WHERE and not in the left join, which drops the rows with no match.

direction of a window that the reference lacks:
  reference: SELECT o.customer_id, o.amount FROM orders o JOIN (SELECT customer_id, MAX(id) AS m FROM orders
    GROUP BY 1) l ON l.m = o.id
  sql: WITH r AS (SELECT customer_id, amount, ROW_NUMBER() OVER (PARTITION BY customer_id ORDER BY id) AS n
    FROM orders) SELECT customer_id, amount FROM r WHERE n = 1
  causes: order
  summary: In the CTE r, sorts a window by id ascending, and passes when it sorts descending.

UNION that the reference lacks:
  reference: SELECT SUM(discount) FROM orders WHERE status IN ('open', 'paid')
  sql: WITH t AS (SELECT discount FROM orders WHERE status = 'open' UNION SELECT discount FROM orders WHERE
    status = 'paid') SELECT SUM(discount) FROM t
  causes: distinct
  summary: In the CTE t, uses UNION, which merges equal rows, and passes with UNION ALL.

rank in place of LIMIT:
  reference: SELECT id FROM orders ORDER BY amount DESC, id LIMIT 5
  sql: WITH r AS (SELECT id, ROW_NUMBER() OVER (ORDER BY amount DESC, id) AS n FROM orders) SELECT id FROM
    r WHERE n <= 10 ORDER BY n
  causes: filter
  summary: Filters on n <= 10, and passes with n <= 5.

rows counted after a left join:
  reference: SELECT c.id, (SELECT COUNT(*) FROM orders o WHERE o.customer_id = c.id) FROM customers c
  sql: SELECT c.id, COUNT(*) FROM customers c LEFT JOIN orders o ON o.customer_id = c.id GROUP BY 1
  causes: columns
  summary: Uses COUNT(*) after the left join to orders, which gives 1 in place of 0 where there is no match.

count that only follows the join:
  reference: SELECT c.name, COUNT(o.id) FROM customers c LEFT JOIN orders o ON o.customer_id = c.id GROUP BY
    1
  sql: SELECT c.name, COUNT(*) FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY 1
  causes: joins
  summary: Uses an inner join between customers and orders, which drops the rows of customers that have no
    match, where the reference uses a left join.

comparison of two columns:
  reference: SELECT SUM(CASE WHEN product_id <= quantity THEN 1 ELSE 0 END) FROM order_items
  sql: SELECT COUNT(*) FILTER (WHERE product_id < quantity) FROM order_items
  causes: columns
  summary: Tests product_id < quantity, where the reference has product_id <= quantity.

term of a formula over CTEs:
  reference: SELECT id, (t - LAG(t) OVER (ORDER BY id)) / LAG(t) OVER (ORDER BY id) FROM (SELECT customer_id
    AS id, SUM(amount) AS t FROM orders GROUP BY 1) x
  sql: WITH a AS (SELECT customer_id, SUM(amount) AS sales FROM orders GROUP BY 1), b AS (SELECT customer_id,
    sales, LAG(sales) OVER (ORDER BY customer_id) AS earlier FROM a) SELECT customer_id, (sales - earlier)
    / NULLIF(sales, 0) AS growth FROM b
  causes: columns
  summary: Computes growth as (sales - earlier) / NULLIF(sales, 0), and passes with (sales - earlier) /
    NULLIF(earlier, 0).

two small mistakes in a CTE:
  reference: SELECT c.region, SUM(o.amount) FROM orders o JOIN customers c ON c.id = o.customer_id WHERE o.status
    = 'paid' GROUP BY 1
  sql: WITH t AS (SELECT customer_id, AVG(amount) AS sales FROM orders WHERE status <> 'open' GROUP BY 1) SELECT
    c.region, SUM(t.sales) FROM customers c JOIN t ON t.customer_id = c.id GROUP BY 1
  causes: columns filter
  summary: In the CTE t, filters on status <> 'open', where the reference has status = 'paid'. In the CTE t,
    averages amount, where the reference sums it.

filter between two readings of a table:
  reference: SELECT COUNT(*) FROM orders a JOIN orders b ON b.id = a.customer_id WHERE a.channel <> b.channel
  sql: SELECT COUNT(*) FROM orders x JOIN orders y ON y.id = x.customer_id
  causes: filter
  summary: Lacks the filter a.channel <> b.channel.

self-join the wrong way round:
  reference: SELECT a.channel, COUNT(*) FROM orders a JOIN orders b ON b.id = a.customer_id GROUP BY 1
  sql: SELECT x.channel, COUNT(*) FROM orders x JOIN orders y ON x.id = y.customer_id GROUP BY 1
  causes: joins
  summary: Joins orders to itself the wrong way round, on x.id = y.customer_id.

filter before a ranking:
  reference: SELECT COUNT(*) FROM orders WHERE status = 'open' AND id IN (SELECT MAX(id) FROM orders GROUP
    BY customer_id)
  sql: WITH r AS (SELECT ROW_NUMBER() OVER (PARTITION BY customer_id ORDER BY id DESC) AS n FROM orders WHERE
    status = 'open') SELECT COUNT(*) FROM r WHERE n = 1
  causes: filter
  summary: In the CTE r, filters on status = 'open' before the window is computed, and passes when it filters
    afterwards.

partition for a correlated subquery:
  reference: SELECT id FROM orders o WHERE amount > (SELECT AVG(amount) FROM orders t WHERE t.customer_id =
    o.customer_id)
  sql: WITH w AS (SELECT id, amount, AVG(amount) OVER () AS mean FROM orders) SELECT id FROM w WHERE amount
    > mean
  causes: columns
  summary: In the CTE w, computes mean with no partition, where the reference computes it for each customer_id.

CTE of parameters:
  reference: SELECT COUNT(*) FROM orders WHERE amount >= 100 AND amount < 200
  sql: WITH p AS (SELECT 300 AS low, 900 AS high) SELECT COUNT(*) FROM orders, p WHERE amount >= low AND amount
    < high
  causes: filter
  summary: Filters on amount >= 300 AND amount < 900, where the reference has amount >= 100 AND amount < 200.

two one-to-many joins:
  reference: SELECT o.id, (SELECT SUM(price) FROM order_items i WHERE i.order_id = o.id), (SELECT SUM(r.amount)
    FROM refunds r WHERE r.order_id = o.id) FROM orders o
  sql: SELECT o.id, SUM(i.price), SUM(r.amount) FROM orders o LEFT JOIN order_items i ON i.order_id = o.id
    LEFT JOIN refunds r ON r.order_id = o.id GROUP BY 1
  causes: joins
  summary: 'Takes SUM(amount) over the joined rows, where the reference takes it in a subquery of its own.
    The join to refunds repeats rows of orders: 518 rows become 534.'

only part of a condition:
  reference: SELECT COUNT(*) FROM orders WHERE amount >= 500
  sql: SELECT COUNT(*) FROM orders WHERE ABS(amount) >= 300
  causes: filter
  summary: Filters on ABS(amount) >= 300, and passes with ABS(amount) >= 500.

direction and LIMIT over a CTE:
  reference: SELECT c.name, AVG(o.amount) AS a FROM customers c JOIN orders o ON o.customer_id = c.id GROUP
    BY 1 ORDER BY a LIMIT 3
  sql: WITH t AS (SELECT customer_id, AVG(amount) AS mean FROM orders GROUP BY 1) SELECT c.name, t.mean FROM
    t JOIN customers c ON c.id = t.customer_id ORDER BY 2 DESC LIMIT 5
  causes: order limit
  summary: Keeps the first 5 rows, where the reference keeps the first 3 rows. Sorts by mean descending, where
    the reference sorts ascending.

inner join to a CTE of counts:
  reference: SELECT c.name, COUNT(o.id) FROM customers c LEFT JOIN orders o ON o.customer_id = c.id GROUP BY
    1
  sql: WITH t AS (SELECT customer_id, COUNT(*) AS n FROM orders GROUP BY 1) SELECT c.name, t.n FROM customers
    c JOIN t ON t.customer_id = c.id
  causes: joins
  summary: Uses an inner join between customers and t, which drops the rows of customers that have no match,
    where the reference uses a left join.

HAVING for a subquery that counts:
  reference: SELECT name FROM customers c WHERE (SELECT COUNT(*) FROM orders o WHERE o.customer_id = c.id)
    >= 7
  sql: SELECT c.name FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY 1 HAVING COUNT(*) > 7
  causes: grouping
  summary: Keeps groups with COUNT(*) > 7, and passes with COUNT(*) >= 7.

difference the wrong way round:
  reference: SELECT SUM(amount - discount) FROM orders
  sql: WITH t AS (SELECT discount - amount AS net FROM orders) SELECT SUM(net) FROM t
  causes: columns
  summary: In the CTE t, subtracts the wrong way round in discount - amount.

ROW_NUMBER where rows tie:
  reference: SELECT id FROM order_items i WHERE quantity = (SELECT MAX(quantity) FROM order_items x WHERE x.product_id
    = i.product_id)
  sql: WITH r AS (SELECT id, ROW_NUMBER() OVER (PARTITION BY product_id ORDER BY quantity DESC, id) AS n FROM
    order_items) SELECT id FROM r WHERE n = 1
  causes: columns
  summary: In the CTE r, uses ROW_NUMBER, which breaks ties in quantity, and passes with RANK, which keeps
    them.

filter before a running total:
  reference: SELECT * FROM (SELECT id, SUM(amount) OVER (ORDER BY id) AS total FROM orders) t WHERE id > 190
  sql: SELECT o.id, SUM(o.amount) OVER (ORDER BY o.id) AS total FROM orders o WHERE o.id > 190
  causes: filter
  summary: Filters on id > 190 before the window is computed, and passes when it filters afterwards.

filter in a CTE before a year to date:
  reference: SELECT * FROM (SELECT ordered_on, SUM(SUM(amount)) OVER (ORDER BY ordered_on) AS ytd FROM orders
    WHERE ordered_on >= '2025-01-01' GROUP BY ordered_on) t WHERE ordered_on >= '2025-07-01'
  sql: WITH d AS (SELECT ordered_on, SUM(amount) AS total FROM orders WHERE ordered_on >= '2025-07-01' GROUP BY 1)
    SELECT ordered_on, SUM(total) OVER (ORDER BY ordered_on) AS ytd FROM d
  causes: filter
  summary: In the CTE d, filters on ordered_on >= '2025-07-01' before the window is computed, where the reference
    computes it over ordered_on >= '2025-01-01'.

column that no CTE passes on:
  reference: SELECT name, region, COUNT(*) FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY 1, 2
  sql: WITH a AS (SELECT c.name, o.id FROM customers c JOIN orders o ON o.customer_id = c.id),
    b AS (SELECT name, COUNT(*) AS n FROM a GROUP BY name) SELECT name, n FROM b
  causes: columns
  summary: Lacks the column region.

wrong key of IN for a join:
  reference: SELECT SUM(amount) FROM orders o JOIN customers c ON c.id = o.customer_id WHERE region = 'EU'
  sql: SELECT SUM(amount) FROM orders WHERE id IN (SELECT id FROM customers WHERE region = 'EU')
  causes: filter
  summary: Uses IN to match customers.id with orders.id, where the reference matches it with orders.customer_id.

threshold on a count by CASE:
  reference: SELECT customer_id FROM orders WHERE status = 'paid' GROUP BY 1 HAVING COUNT(*) >= 4
  sql: SELECT customer_id FROM orders GROUP BY 1 HAVING SUM(CASE WHEN status = 'paid' THEN 1 ELSE 0 END) > 4
  causes: grouping
  summary: Keeps groups with SUM(CASE WHEN status = 'paid' THEN 1 ELSE 0 END) > 4, and passes with
    SUM(CASE WHEN status = 'paid' THEN 1 ELSE 0 END) >= 4.

join through the wrong table:
  reference: SELECT c.region, SUM(price) FROM order_items i JOIN orders o ON o.id = i.order_id
    JOIN customers c ON c.id = o.customer_id GROUP BY 1
  sql: SELECT c.region, SUM(price) FROM order_items i JOIN products p ON p.id = i.product_id
    JOIN customers c ON c.name = p.name GROUP BY 1
  causes: joins
  summary: Joins products, which the reference does not. Lacks the join to orders.
