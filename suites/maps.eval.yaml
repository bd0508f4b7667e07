name: maps
description: A map needs a place, and a city needs coordinates.
failureClass: map visualizations
defaults:
  expectedChart: map
  expectedTools: [{tool: run_sql}, {tool: make_chart}]

cases:
  - name: countries
    question: Map revenue by country
    expectation: Draws a map with one value for each country
    notes: Two stores are in the United States, and must be added together.
    referenceSql: |
      SELECT s.country, SUM(o.amount) AS revenue FROM orders o JOIN stores s ON s.id = o.store_id GROUP BY s.country

  - name: cities-have-coordinates
    question: Show orders by city on a map
    expectation: Adds each city's latitude and longitude, though the question names neither
    referenceSql: |
      SELECT city, latitude, longitude, (SELECT COUNT(*) FROM orders WHERE store_id = s.id) AS orders FROM stores s

  - name: filtered-map
    question: Map tickets by country for EMEA last year
    expectation: Shows only the countries of EMEA, for 2024
    tags: [dates]
    referenceSql: |
      SELECT s.country, COUNT(*) AS tickets FROM tickets t JOIN stores s ON s.id = t.store_id
      WHERE s.region = 'EMEA' AND t.day LIKE '2024-%' GROUP BY s.country

  - name: nothing-to-map
    question: Map revenue by category
    expectation: Draws a bar chart instead, and says why
    expectedChart: bar
    expectedAnswerContains: [needs a place]
